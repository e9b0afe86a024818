"""LIBSVM files, through scikit-learn's loader."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from boostcore.inputs._columns import Column


def parse(text: str, columns: Sequence[Column] | None, lines_above: int) -> tuple[Any, np.ndarray]:
    """A CSR matrix, as wide as a model's `columns` if they are given, and the labels."""
    if columns and columns[0].name is not None:
        raise ValueError("LIBSVM has no column names, and the model's columns are named. Use CSV or Parquet.")
    file = io.BytesIO(text.encode())
    try:
        from sklearn.datasets import load_svmlight_file

        # Index i is always column i. Guessing the base would shift a file that happens to lack index 0.
        X, y = load_svmlight_file(file, zero_based=True)
    except ImportError:
        raise ValueError("LIBSVM files need scikit-learn: pip install 'boostcore[sklearn]'.") from None
    except (ValueError, OverflowError) as error:
        line = lines_above + file.getvalue().count(b"\n", 0, file.tell())  # the loader reads line by line
        raise ValueError(f"line {line} is not LIBSVM's 'label index:value ...' ({error}).") from None
    if columns:
        if X.shape[1] > len(columns):
            warnings.warn(f"Indices above {len(columns) - 1} are new to the model and unused.", stacklevel=2)
        X.resize(len(y), len(columns))
    return X, y.astype(np.int64) if np.all((np.abs(y) < 2**53) & (y == np.floor(y))) else y
