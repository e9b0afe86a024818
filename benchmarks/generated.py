"""Seeded synthetic data. Each function returns X and y for the number of rows asked."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

Rows = tuple[Any, np.ndarray]


def continuous(n_rows: int, n_features: int, n_classes: int) -> Rows:
    """Normal features, so every value is distinct: the hardest case for an exact split search."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, _network_labels(X, n_classes, rng)


def sparse(n_rows: int, n_features: int = 20_000, density: float = 0.002) -> Rows:
    """Like weighted word counts: column frequencies fall off as a power, and common columns set the class."""
    rng = np.random.default_rng(1)
    frequencies = np.arange(10, n_features + 10) ** -0.7
    per_row = round(n_features * density)
    columns = rng.choice(n_features, n_rows * per_row, p=frequencies / frequencies.sum()).astype(np.int32)
    rows = np.arange(n_rows, dtype=np.int32).repeat(per_row)
    X = scipy.sparse.csr_matrix((rng.exponential(size=len(rows)), (rows, columns)), (n_rows, n_features))
    informative = X[:, :200].sign()
    scores = informative @ rng.normal(scale=3, size=(informative.shape[1], 3))
    return X[:, rng.permutation(n_features)].sorted_indices(), _draw_classes(scores, rng)


def clusters(n_rows: int, n_features: int, n_classes: int) -> Rows:
    """One normal cloud for each class, all equally likely."""
    rng = np.random.default_rng(2)
    centres, y = rng.normal(size=(n_classes, n_features)), rng.integers(n_classes, size=n_rows)
    return centres[y] + rng.normal(size=(n_rows, n_features)), y


def wide(n_rows: int) -> Rows:
    """3,000 dense features, of which one in 200 matters."""
    rng = np.random.default_rng(3)
    X = rng.normal(size=(n_rows, 3000))
    return X, _network_labels(X[:, ::200], 4, rng)


def heavy_tails(n_rows: int) -> Rows:
    """12 float32 features with heavy tails, a fifth of the cells missing, and 3 classes."""
    rng = np.random.default_rng(4)
    X = rng.standard_t(1.5, size=(n_rows, 12)).astype(np.float32)
    y = _network_labels(np.arcsinh(X), 3, rng)
    X[rng.random(X.shape) < 0.2] = np.nan
    return X, y


def counts(n_rows: int) -> Rows:
    """40 counts and 80 flags, with 15 classes whose sizes fall off geometrically."""
    rng = np.random.default_rng(5)
    shares = 0.7 ** np.arange(15)
    y = rng.choice(15, n_rows, p=shares / shares.sum())
    rates = np.geomspace(0.2, 100, 40) * rng.lognormal(sigma=0.15, size=(15, 40))
    chances = np.geomspace(0.005, 0.3, 80) * rng.lognormal(sigma=0.3, size=(15, 80))
    tallies = rng.poisson(rates[y] * rng.gamma(4, 0.25, size=(n_rows, 40)))
    return np.hstack([tallies, rng.random((n_rows, 80)) < chances[y]]).astype(np.float64), y


def categories(n_rows: int) -> Rows:
    """A frame of 20 numbers and 10 category columns of 5 to 2,000 unevenly used levels, with 5 classes."""
    rng = np.random.default_rng(6)
    numbers = rng.lognormal(size=(n_rows, 20)).round(2)
    frame = pd.DataFrame(numbers).add_prefix("number")
    scores = np.log1p(numbers[:, :8]) @ rng.normal(size=(8, 5))
    scores -= scores.mean(axis=0)
    for n_levels in np.geomspace(5, 2000, 10).round().astype(int):
        codes = (n_levels * rng.random(n_rows) ** 3).astype(int)
        frame[f"levels{n_levels}"] = pd.Categorical.from_codes(codes, [f"v{i}" for i in range(n_levels)])
        scores += rng.normal(scale=0.7, size=(n_levels, 5))[codes]
    return frame, _draw_classes(scores, rng)


def survey(n_rows: int) -> Rows:
    """40 related answers from 1 to 5, a tenth of them missing, and 2 classes of which one is rare."""
    rng = np.random.default_rng(7)
    traits = rng.normal(size=(n_rows, 6))
    X = (3 + traits @ rng.normal(scale=0.4, size=(6, 40)) + rng.normal(size=(n_rows, 40))).round().clip(1, 5)
    X[rng.random(X.shape) < 0.1] = np.nan
    risk = traits[:, 0] * traits[:, 1] + traits[:, 2] - 3
    return X, _draw_classes(np.column_stack([np.zeros(n_rows), risk]), rng)


def spectra(n_rows: int) -> Rows:
    """float32 curves of 200 points, so that neighbouring features are nearly equal, with 6 classes."""
    rng = np.random.default_rng(8)
    X = rng.normal(size=(n_rows, 200)).cumsum(axis=1).astype(np.float32)
    return X, _network_labels(np.diff(X[:, ::20]) / 4, 6, rng)


def ledger(n_rows: int) -> Rows:
    """In order of time: a clock, 8 drifting levels and 15 amounts that are often zero, with 4 classes."""
    rng = np.random.default_rng(9)
    levels = rng.normal(size=(n_rows, 8)).cumsum(axis=0) / np.sqrt(n_rows)
    amounts = rng.lognormal(size=(n_rows, 15)).round(2) * (
        rng.random((n_rows, 15)) < np.linspace(0.05, 0.9, 15)
    )
    y = _network_labels(np.hstack([levels, np.log1p(amounts)]), 4, rng)
    return np.column_stack([np.arange(n_rows), levels, amounts]), y


def _network_labels(X: np.ndarray, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    """Classes drawn from a random network with one hidden layer."""
    n_features = X.shape[1]
    hidden = np.tanh(X @ rng.normal(size=(n_features, 32)) * (2 / np.sqrt(n_features)))
    return _draw_classes(hidden @ rng.normal(size=(32, n_classes)), rng)


def _draw_classes(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's class, with the softmax of its scores as the probabilities."""
    return np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
