"""The benchmarks' training and test splits, by name. README.md describes the files that they read."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import generated, poker
from benchmarks.generated import Rows
from boostcore.datasets import load_letter

Folder = str | Path | None
CENSUS_NUMBER_COLUMNS = (0, 5, 16, 17, 18, 30, 39)
CENSUS_SURVEY_WEIGHT, CENSUS_LABEL = 24, 41


class Split(NamedTuple):
    """X is an array, a pandas frame or a sparse matrix; labels run from 0."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @property
    def n_classes(self) -> int:
        return len(np.unique(self.y))


class MissingData(FileNotFoundError):
    """The data folder lacks a file, so whatever needs it is skipped."""


def load(name: str, folder: Folder = None) -> Split:
    """X, y, X_test and y_test. Letter and the generated sets need no folder."""
    return SPLITS[name](folder)


def load_each(
    names: Iterable[str], folder: Folder, report: Callable[[str], None] = print
) -> Iterator[tuple[str, Split]]:
    """The splits that can be loaded, one at a time. `report` gets a line for each that cannot."""
    for name in names:
        try:
            split = load(name, folder)
        except MissingData as error:
            report(f"{name}: skipped, {error}")
        else:
            yield name, split


def take(X: Any, rows: Any) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def census_income(folder: Folder) -> Rows:
    """The whole table. Its survey weight is left out, as the set's documentation asks."""
    path = _find(folder, "census-income.csv.gz")
    frame = pd.read_csv(path, header=None, skipinitialspace=True, na_values="?", keep_default_na=False)
    y = _number_labels(frame.pop(CENSUS_LABEL))
    del frame[CENSUS_SURVEY_WEIGHT]
    types = {column: "category" for column in frame if column not in CENSUS_NUMBER_COLUMNS}
    return frame.astype(types).add_prefix("column"), y


def soybean(folder: Folder) -> Rows:
    """The whole table, with every column as a category."""
    frame = pd.read_csv(_find(folder, "soybean.csv"), dtype="category")
    y = _number_labels(frame.pop("Class"))
    return frame, y


def _find(folder: Folder, file_name: str) -> Path:
    if folder is None or not Path(folder, file_name).is_file():
        raise MissingData(f"it needs {file_name} in the --data folder")
    return Path(folder, file_name)


def _number_labels(labels: Any) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)


def _archive(stem: str, folder: Folder) -> Rows:
    with np.load(_find(folder, f"{stem}.npz")) as archive:
        return archive["X"].astype(np.float64), _number_labels(archive["y"])


def _letter(folder: Folder) -> Rows:
    X, letters = load_letter()
    return X, _number_labels(letters)


def _cut(read: Callable[[Folder], Rows], n_train: int, folder: Folder) -> Split:
    """Train on the first rows, or on the last ones if `n_train` is negative, and test on the rest."""
    X, y = read(folder)
    head, tail = slice(n_train), slice(n_train, None)
    train, test = (head, tail) if n_train > 0 else (tail, head)
    return Split(take(X, train), y[train], take(X, test), y[test])


def _generate(make: Callable[..., Rows], n_train: int, *shape: int, n_test: int = 20_000) -> Any:
    return partial(_cut, lambda folder: make(n_train + n_test, *shape), n_train)


def _soybean(folder: Folder) -> Split:
    X, y = soybean(folder)
    held_out = np.arange(len(y)) % 4 == 0  # the file is in runs of one class
    return Split(X[~held_out], y[~held_out], X[held_out], y[held_out])


def _poker(n_dealt: int, folder: Folder) -> Split:
    published = _archive("poker", folder)[0].astype(np.uint8)
    train, test = np.vstack([published, poker.deal(n_dealt, seed=1)]), poker.deal(500_000, seed=2)
    return Split(poker.features(train), poker.classify(train), poker.features(test), poker.classify(test))


SPLITS: dict[str, Callable[[Folder], Split]] = {
    "letter2k": partial(_cut, _letter, -2000),
    "letter4k": partial(_cut, _letter, -4000),
    "letter15k": partial(_cut, _letter, 15_000),
    "satimage": partial(_cut, partial(_archive, "satimage"), 4435),
    "mnist10k": partial(_cut, partial(_archive, "mnist"), -10_000),
    "covertype70k": partial(_cut, partial(_archive, "covertype"), 70_000),
    "patches": partial(_cut, partial(_archive, "patches"), 2000),
    "poker25k": partial(_poker, 0),
    "poker100k": partial(_poker, 75_000),
    "poker525k": partial(_poker, 500_000),
    "census-income": partial(_cut, census_income, 80_000),
    "soybean": _soybean,
    "continuous100k": _generate(generated.continuous, 100_000, 50, 10),
    "binary1m": _generate(generated.continuous, 1_000_000, 28, 2),
    "sparse100k": _generate(generated.sparse, 100_000),
    "classes200": _generate(generated.clusters, 10_000, 20, 200, n_test=5000),
    "rows500": _generate(generated.continuous, 500, 20, 5, n_test=5000),
    # Imitations of other kinds of table.
    "wide2k": _generate(generated.wide, 2000, n_test=2000),
    "heavy-tails300k": _generate(generated.heavy_tails, 300_000),
    "counts60k": _generate(generated.counts, 60_000),
    "categories40k": _generate(generated.categories, 40_000),
    "survey200k": _generate(generated.survey, 200_000),
    "spectra20k": _generate(generated.spectra, 20_000),
    "ledger150k": _generate(generated.ledger, 150_000),
}
