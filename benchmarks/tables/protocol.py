"""The tables, their folds and the measures of a prediction. README.md describes the files."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks import datasets
from benchmarks.datasets import Folder, Split

TASKS = MULTI_CLASS, BINARY, REGRESSION = "multi-class", "binary", "regression"
LARGE_SETS = ("letter15k", "covertype70k", "poker25k", "binary1m")
# Not looked at while the tuning rules were made.
HELD_BACK = (
    "cells",
    "churn",
    "contraceptive",
    "hotel-rates",
    "libras",
    "pima",
    "segment",
    "vehicle",
    "wine-quality",
)
FOLDS = 3
ROWS_FOR_ONE_FOLD = 3000
MAX_TEST_ROWS = 50_000
LEAST_PROBABILITY = 1e-15


def table_names(folder: Folder) -> list[str]:
    return sorted(path.stem for path in Path(folder, "tables").glob("*.parquet")) if folder else []


def load_folds(name: str, folder: Folder) -> list[Split]:
    """The target is floats for regression, and class numbers otherwise."""
    if name in LARGE_SETS:
        X, y, X_test, y_test = datasets.load(name, folder)
        return [Split(X, y, X_test[:MAX_TEST_ROWS], y_test[:MAX_TEST_ROWS])]
    X, y = _read(Path(folder, "tables", f"{name}.parquet"))
    splitter = KFold(FOLDS) if task_of(y) == REGRESSION else StratifiedKFold(FOLDS)
    folds = [Split(X.iloc[train], y[train], X.iloc[test], y[test]) for train, test in splitter.split(X, y)]
    return folds if len(y) < ROWS_FOR_ONE_FOLD else folds[:1]


def task_of(y: np.ndarray) -> str:
    return REGRESSION if y.dtype == float else MULTI_CLASS if y.max() > 1 else BINARY


def category_columns(X: pd.DataFrame | np.ndarray) -> list[str]:
    return list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []


def score(y: np.ndarray, predicted: np.ndarray) -> tuple[float, float | None]:
    """The RMSE of values and no error rate, or the log loss and error rate of probabilities."""
    if task_of(y) == REGRESSION:
        return float(np.sqrt(np.square(predicted - y).mean())), None
    of_true_class = predicted[np.arange(len(y)), y].astype(float).clip(LEAST_PROBABILITY)
    return float(-np.log(of_true_class).mean()), float((predicted.argmax(axis=1) != y).mean())


def _read(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_parquet(path)
    y = frame.pop("target").to_numpy()
    if y.dtype != float:
        y = np.unique(y.astype(str), return_inverse=True)[1]
    # LightGBM and XGBoost refuse some characters in the names of columns.
    columns = {
        f"c{position}": column if pd.api.types.is_numeric_dtype(column) else column.astype("category")
        for position, (_, column) in enumerate(frame.items())
    }
    return pd.DataFrame(columns), y
