"""Measure one library on one table. This is what a worker runs."""

import time
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Folder, Split
from benchmarks.tables import protocol
from benchmarks.tables.libraries import fit, module_of, prepare
from benchmarks.tables.protocol import BINARY, MULTI_CLASS, REGRESSION
from benchmarks.tables.results import Result

WARM_UP_ROWS = 200


def measure(table: str, library: str, folder: Folder) -> Result:
    folds = protocol.load_folds(table, folder)
    task = protocol.task_of(folds[0].y)
    predictions, seconds = [], []
    import_module(module_of(library))  # the limit reaches only the thread pools that are loaded
    with threadpool_limits(1):
        warm_up(library, task)
        for fold in folds:
            X, X_test = prepare(library, fold.X), prepare(library, fold.X_test)
            start = time.process_time()
            model = fit(library, X, fold.y)
            seconds.append(time.process_time() - start)
            predictions.append(model.predict(X_test) if task == REGRESSION else model.predict_proba(X_test))
    y_test = np.concatenate([fold.y_test for fold in folds])
    loss, error_rate = protocol.score(y_test, np.concatenate(predictions))
    return Result(table, task, library, loss, error_rate, float(np.mean(seconds)))


@cache
def warm_up(library: str, task: str) -> None:
    """Finish the imports and the compilation that a first fit would pay for."""
    if library == "chimeraboost":
        import_module(library).warmup()  # also reaches the kernels that only large tables use
    values = np.random.default_rng(0).normal(size=WARM_UP_ROWS)
    X = pd.DataFrame({"number": values, "sign": pd.Categorical(np.where(values > 0, "plus", "minus"))})
    y = {REGRESSION: values, BINARY: np.digitize(values, [0]), MULTI_CLASS: np.digitize(values, [-0.5, 0.5])}
    fit(library, prepare(library, X), y[task])


def guess_cost(library: str, folds: list[Split]) -> float:
    """A rough guess in no unit, good only for starting long fits early."""
    X, y = folds[0][:2]
    n_scores = folds[0].n_classes if protocol.task_of(y) == MULTI_CLASS else 1
    cost = len(folds) * len(y) * n_scores
    if library == "catboost":  # it grows the most trees, and searches combinations of categories
        return 20 * cost * (X.shape[1] + 20 * n_scores * len(protocol.category_columns(X)))
    return cost * X.shape[1] * (10 if library == "thorough" else 1)
