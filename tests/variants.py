"""Data for the tests that compare a loss with a plain transcription of its algorithm."""

import numpy as np


def make_data(n_classes, n_rows=150):
    """X, noisy labels, and weights with mean 1."""
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(n_rows, 4))
    y = (X @ rng.normal(size=(4, n_classes)) + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    weights = rng.uniform(0.5, 2, n_rows)
    return X, y, weights / weights.mean()
