"""The test errors of one randomised setting beside published figures."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

import boostcore
from benchmarks.command import chosen, describe, make_parser, names_from, positive, print_table
from benchmarks.datasets import Folder, load_each, take
from benchmarks.published import AOSO, ERRORS

# The one setting for all of PUBLISHED_SETS. Choose it with --select, never by their test errors.
SETTING: dict[str, Any] = {
    "loss": "abc-logit",
    "splitter": "random",
    "max_features": 0.3,
    "min_samples_leaf": 2,
    "l2_regularization": 0,
}
CANDIDATES: list[dict[str, Any]] = [
    {"loss": "abc-logit", **settings, "l2_regularization": 0}
    for settings in (
        {},
        {"max_features": 0.3, "min_samples_leaf": 5},
        {"splitter": "random", "min_samples_leaf": 5},
        {"splitter": "random", "max_features": 0.3, "min_samples_leaf": 5},
        {"splitter": "random", "max_features": 0.1, "min_samples_leaf": 5},
        {"splitter": "random", "max_features": 0.3, "min_samples_leaf": 2},
    )
]

PUBLISHED_SETS = ("letter2k", "letter4k", "mnist10k")
SELECTION_SETS = ("letter2k", "mnist10k")  # half of letter4k's training rows are test rows of letter2k
SELECTION_ROWS = 2000  # of each
FOLDS = 5


def cross_validate(fit: Callable[[Any, Any], Any], X: Any, y: np.ndarray, repeats: int) -> float:
    """The folds' mean error in percent. Every call draws the same folds."""
    errors = []
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=0)
    for train, test in folds.split(y, y):
        model = fit(take(X, train), y[train])
        errors.append(np.mean(model.predict(take(X, test)) != y[test]))
    return 100 * float(np.mean(errors))


def report_setting(names: list[str], folder: Folder, rounds: int) -> None:
    rows = []
    for name, split in load_each(names, folder):
        model = boostcore.train(split.X, split.y, n_estimators=rounds, **SETTING)
        errors = (model.predict(split.X_test) != split.y_test).sum()
        print(f"{name}: {errors} errors; {model.stop_reason}", flush=True)
        rows.append([name, errors, model.n_rounds, ERRORS[name]["abc-logit"], ERRORS[name][AOSO]])
    print_table(["Split", "Test errors", "Rounds", "abc-logit, published", f"{AOSO}, published"], rows)
    print(f"With `{describe(SETTING)}` and at most {rounds:,} rounds.")


def report_selection(names: list[str], folder: Folder, rounds: int, repeats: int) -> None:
    training_rows = {
        name: (split.X[:SELECTION_ROWS], split.y[:SELECTION_ROWS]) for name, split in load_each(names, folder)
    }
    if not training_rows:
        return

    def row(candidate: dict[str, Any]) -> list[str]:
        fit = partial(boostcore.train, n_estimators=rounds, verbose=False, **candidate)
        errors = [cross_validate(fit, X, y, repeats) for X, y in training_rows.values()]
        geometric_mean = math.prod(errors) ** (1 / len(errors))
        return [f"`{describe(candidate)}`", *(f"{error:.2f}" for error in (*errors, geometric_mean))]

    print_table(["Setting", *training_rows, "Geometric mean"], map(row, CANDIDATES))
    print(f"Error in percent over {repeats} x {FOLDS} folds of the training rows; at most {rounds:,} rounds.")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser(__doc__, rounds=10_000)
    parser.add_argument("--sets", type=names_from(PUBLISHED_SETS), help="such as letter2k,mnist10k")
    parser.add_argument("--repeats", type=positive, default=1, help="of the folds of --select (default: 1)")
    parser.add_argument("--select", action="store_true", help="cross-validate the candidate settings instead")
    options = parser.parse_args(arguments)
    if options.select:
        if not (names := chosen(SELECTION_SETS, options.sets)):
            parser.error(f"--select uses only {' and '.join(SELECTION_SETS)}")
        report_selection(names, options.data, options.rounds, options.repeats)
    else:
        report_setting(chosen(PUBLISHED_SETS, options.sets), options.data, options.rounds)


if __name__ == "__main__":
    main()
