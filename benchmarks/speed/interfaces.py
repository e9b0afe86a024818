"""What each way into boostcore adds to the work that it wraps."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import boostcore
from benchmarks.datasets import Split
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import DEFAULT, PLAIN, SETTINGS, fit_ours
from benchmarks.speed.rows import Row, relative_times, timed
from boostcore._cli.main import main as command_line
from boostcore.files import read_batches, read_training
from boostcore.sklearn import BoostClassifier

Call = Callable[[], Any]
LARGE_FILE_COPIES = 40


class Case(NamedTuple):
    interface: str
    call: Call
    wrapped: str
    wrapped_call: Call
    read: Call | None = None  # the part of `call` that is not counted


def interfaces(bench: Bench) -> Iterator[Row]:
    """Interfaces

    Each pair of rows shows some work done directly, and then through a more convenient interface. The loss
    is robust-logit. The command line runs inside the benchmark's process, so its imports are left out, and
    the median time to read its file is subtracted.
    """
    for name, split in bench.splits("letter15k"):
        model = fit_ours(split, bench.rounds)
        with tempfile.TemporaryDirectory() as folder:
            cases = [*_in_memory(split, model, bench.rounds), *_on_files(split, model, bench.rounds, folder)]
            for case in cases:
                calls = {case.interface: case.call, case.wrapped: case.wrapped_call}
                timings = bench.race(calls | ({"read": case.read} if case.read else {}))
                ours, base = timings[case.interface], timings[case.wrapped]
                if case.read:
                    ours.runs = [run - timings["read"].seconds for run in ours.runs]
                yield from relative_times(name, base, ours)


def importing(bench: Bench) -> Iterator[Row]:
    """Import

    The time is that of a new interpreter that imports one module. Importing boostcore imports NumPy too.
    """
    calls = {
        f"`import {module}`": partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)
        for module in ("numpy", "boostcore")
    }
    return map(timed, bench.race(calls).values())


def _in_memory(split: Split, model: boostcore.Model, rounds: int) -> Iterator[Case]:
    train, predict = partial(fit_ours, split, rounds), partial(model.predict_proba, split.X_test)
    estimator = BoostClassifier(loss=PLAIN, n_estimators=rounds, verbose=False, **SETTINGS)
    estimator.fit(split.X, split.y)
    yield Case("the estimator's `fit`", partial(estimator.fit, split.X, split.y), "`train`", train)
    yield Case(
        "the estimator's `predict_proba`",
        partial(estimator.predict_proba, split.X_test),
        "the model's `predict_proba`",
        predict,
    )

    train_on_frame = partial(fit_ours, split._replace(X=_frame(split.X)), rounds)
    predict_frame = partial(train_on_frame().predict_proba, _frame(split.X_test))
    yield Case("`train` on a frame", train_on_frame, "`train` on an array", train)
    yield Case("`predict_proba` on a frame", predict_frame, "`predict_proba` on an array", predict)

    named, row = train_on_frame(), split.X_test[:1]
    on_record = partial(named.predict_proba, _frame(row).to_dict("records")[0])
    yield Case(
        "`predict_proba` on a dict",
        on_record,
        "the same on one row of an array",
        partial(named.predict_proba, row),
    )

    def train_and_predict(*losses: str) -> None:
        for loss in losses:
            train(loss).predict_proba(split.X_test)

    test_set = (split.X_test, split.y_test)
    evaluate = partial(train, eval_set=test_set)
    yield Case(
        "`train` with `eval_set`", evaluate, "training and one prediction", partial(train_and_predict, PLAIN)
    )

    losses = [PLAIN, DEFAULT]
    settings: dict[str, Any] = SETTINGS | {"test_set": test_set, "n_estimators": rounds, "verbose": False}
    compare = partial(boostcore.compare, split.X, split.y, losses, **settings)
    yield Case(
        "`compare` of two losses",
        compare,
        "training and prediction for two losses",
        partial(train_and_predict, *losses),
    )

    def predict_and_copy() -> None:
        scores = model.decision_function(split.X_test)
        _drain(scores.copy(order="K") for _ in range(model.n_rounds - 1))

    def staged() -> None:
        _drain(model.staged_decision_function(split.X_test))

    yield Case(
        "`staged_decision_function`",
        staged,
        "one prediction, and a copy of the scores for each round",
        predict_and_copy,
    )


def _on_files(split: Split, model: boostcore.Model, rounds: int, folder: str) -> Iterator[Case]:
    saved, table = Path(folder, "model"), Path(folder, "train.csv")
    _frame(split.X).assign(label=split.y).to_csv(table, index=False)
    train = partial(fit_ours, split, rounds)

    def train_save_load() -> None:
        train().save(saved)
        boostcore.load(saved)

    yield Case("train, save and load", train_save_load, "`train`", train)

    options = [f"--{name}={value}" for name, value in (SETTINGS | {"n_estimators": rounds}).items()]
    command = partial(
        _run_command, "train", table, "--target=label", f"--output={saved}", f"--loss={PLAIN}", *options
    )
    read = partial(read_training, table, "label")
    command()
    yield Case("`boostcore train`", command, "train and save", lambda: train().save(saved), read)
    yield _predict_command(saved, np.tile(split.X_test, (LARGE_FILE_COPIES, 1)), Path(folder, "test.csv"))


def _predict_command(saved: Path, X: np.ndarray, table: Path) -> Case:
    _frame(X).to_csv(table, index=False)
    columns = boostcore.load(saved).schema.columns

    def load_and_predict() -> None:
        loaded = boostcore.load(saved)
        loaded.n_jobs = SETTINGS["n_jobs"]
        loaded.predict(X)

    return Case(
        f"`boostcore predict`, {len(X):,} rows",
        partial(_run_command, "predict", saved, table, f"--n-jobs={SETTINGS['n_jobs']}"),
        "load and predict",
        load_and_predict,
        lambda: _drain(read_batches(table, columns)),
    )


def _run_command(*arguments: Any) -> None:
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        if command_line(list(map(str, arguments))) != 0:
            raise RuntimeError(f"boostcore {arguments[0]} failed")


def _frame(X: Any) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def _drain(results: Iterable[Any]) -> None:
    for _ in results:
        pass
