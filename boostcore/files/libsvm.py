"""LIBSVM files, through scikit-learn's loader."""

import io
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, Any

import numpy as np

from boostcore.files.columns import ModelColumn
from boostcore.files.options import CELLS_PER_BATCH


def read_training(file: IO[bytes]) -> tuple[Any, np.ndarray]:
    X, y = _load(file)
    if not len(y):
        raise ValueError("the file is empty.")
    whole = np.all((np.abs(y) < 2**53) & (y == np.floor(y)))
    return X, y.astype(np.int64) if whole else y


def read_batches(file: IO[bytes], columns: Sequence[ModelColumn]) -> Iterator[Any]:
    if any(column.name is not None for column in columns):
        raise ValueError("LIBSVM has no column names, and the model's columns are named. Use CSV or Parquet.")
    lines = io.TextIOWrapper(file, "latin-1")
    while batch := "".join(islice(lines, CELLS_PER_BATCH // 100)):
        X, _ = _load(io.BytesIO(batch.encode("latin-1")))
        if X.shape[1] > len(columns):
            warnings.warn(f"Indices above {len(columns) - 1} are new to the model and unused.", stacklevel=2)
        X.resize(X.shape[0], len(columns))
        if X.shape[0]:
            yield X


def _load(file: IO[bytes]) -> tuple[Any, np.ndarray]:
    try:
        from sklearn.datasets import load_svmlight_file
    except ImportError:
        raise ValueError("LIBSVM files need scikit-learn: pip install 'boostcore[sklearn]'.") from None
    try:
        # Index i is always column i. Guessing the base would shift a file that happens to lack index 0.
        return load_svmlight_file(file, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"a line is not LIBSVM's 'label index:value ...' ({error}).") from None
