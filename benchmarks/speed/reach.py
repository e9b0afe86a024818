"""The time that it takes to be as accurate as LightGBM ever gets."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from benchmarks.command import describe
from benchmarks.datasets import Split
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import LIGHTGBMS, fit_ours, fit_peer, unfitted_peer
from benchmarks.speed.rows import Result, against, describe_error, verdict
from benchmarks.speed.timing import fastest
from boostcore import Progress

SETTING: dict[str, Any] = {"loss": "gentleboost-c", "learning_rate": 1.0, "max_features": 0.5}
PATIENCE = 200  # rounds without a better test error, after which either side's search ends
TARGET = 8


def reach(bench: Bench) -> Iterator[Result]:
    """Time to reach LightGBM's best test error

    An untimed fit finds the round at which LightGBM makes its fewest test errors. Another finds the first
    round at which boostcore makes no more errors than that. Each search goes on for up to ten times the
    usual rounds, or until 200 rounds bring no improvement. Fits of the lengths found are then timed.
    """
    bench.notes.append(f"boostcore has `{describe(SETTING)}` on every set.")
    for name, split in bench.splits("letter15k", "mnist10k", "covertype70k"):
        peer = fastest(bench.screen(name, split, bench.rounds, LIGHTGBMS).values()).name
        their_curve = lightgbm_errors(peer, split, 10 * bench.rounds)
        goal, their_rounds = int(their_curve.min()), int(their_curve.argmin()) + 1
        curve = our_errors(split, 10 * bench.rounds, goal, SETTING)
        rounds = int(curve.argmin()) + 1
        calls = {
            f"{name}, {rounds} rounds": partial(fit_ours, split, rounds, **SETTING),
            f"{peer}, {their_rounds} rounds": partial(fit_peer, peer, split, their_rounds),
        }
        ours, theirs = bench.race(calls).values()
        result = against(ours, theirs, TARGET)._replace(
            error=describe_error(ours.result, split), its_error=describe_error(theirs.result, split)
        )
        if curve.min() > goal:
            result = result._replace(speedup="", target=verdict(TARGET, False), note="Never as accurate")
        yield result


def lightgbm_errors(peer: str, split: Split, rounds: int) -> np.ndarray:
    """The test errors after each round."""
    settings = unfitted_peer(peer, rounds).get_params()
    settings |= {"objective": "multiclass", "num_class": split.n_classes, "metric": "multi_error"}
    for name in ("n_estimators", "class_weight", "importance_type"):  # only the estimator knows these
        del settings[name]
    rows, curves = lightgbm.Dataset(split.X, split.y), dict[str, Any]()
    test_rows = rows.create_valid(split.X_test, split.y_test)
    callbacks: Any = [lightgbm.record_evaluation(curves), lightgbm.early_stopping(PATIENCE, verbose=False)]
    lightgbm.train(settings, rows, rounds, [test_rows], ["test"], callbacks=callbacks)
    return np.rint(np.array(curves["test"]["multi_error"]) * len(split.y_test))


def our_errors(split: Split, rounds: int, goal: int, settings: dict[str, Any]) -> np.ndarray:
    """The test errors after each round, up to the first that reaches the goal."""
    errors: list[int] = []

    def is_done(progress: Progress) -> bool:
        errors.append(round(progress.record["eval_error"] * len(split.y_test)))
        return errors[-1] <= goal or len(errors) - errors.index(min(errors)) > PATIENCE

    fit_ours(split, rounds, eval_set=(split.X_test, split.y_test), callbacks=[is_done], **settings)
    return np.array(errors)
