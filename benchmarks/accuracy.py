"""Accuracy of the defaults beside LightGBM's, and of one randomised setting beside published figures."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold

import boostcore
from benchmarks.command import chosen, describe, make_parser, names_from, positive, print_table
from benchmarks.datasets import Folder, MissingData, census_income, load_each, soybean, take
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

FRAMES = {"census-income": census_income, "soybean": soybean}
PUBLISHED_SETS = ("letter2k", "letter4k", "mnist10k")
SELECTION_SETS = ("letter2k", "mnist10k")  # half of letter4k's training rows are test rows of letter2k
SELECTION_ROWS = 2000  # of each
FOLDS = 5


def cross_validate(fit: Callable[[Any, Any], Any], X: Any, y: np.ndarray, repeats: int) -> np.ndarray:
    """Each fold's error in percent and log loss. Every call draws the same folds."""
    measures = []
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=0)
    for train, test in folds.split(y, y):
        model = fit(take(X, train), y[train])
        probabilities = model.predict_proba(take(X, test))
        error = 100 * np.mean(model.classes_[probabilities.argmax(axis=1)] != y[test])
        measures.append((error, log_loss(y[test], probabilities, labels=model.classes_)))
    return np.array(measures)


def standard_error(differences: np.ndarray) -> float:
    """Of the folds' mean. The second term allows for the training rows that folds share."""
    return float(differences.std(ddof=1)) * math.sqrt(1 / len(differences) + 1 / (FOLDS - 1))


def compare_defaults(name: str, X: Any, y: np.ndarray, rounds: int, repeats: int) -> Iterator[list[str]]:
    rounds = min(rounds, 100)  # both libraries' default
    ours = cross_validate(partial(boostcore.train, n_estimators=rounds, verbose=False), X, y, repeats)
    theirs = cross_validate(LGBMClassifier(n_estimators=rounds, verbose=-1).fit, X, y, repeats)
    for measure, our, their in zip(("error, %", "log loss"), ours.T, theirs.T, strict=True):
        difference, noise = (our - their).mean(), standard_error(our - their)
        verdict = "within noise" if abs(difference) <= 2 * noise else "better" if difference < 0 else "worse"
        yield [
            name,
            measure,
            f"{our.mean():.4f}",
            f"{their.mean():.4f}",
            f"{difference:+.4f} ± {noise:.4f}",
            verdict,
        ]


def report_defaults(names: list[str], folder: Folder, rounds: int, repeats: int) -> None:
    rows: list[list[str]] = []
    for name in names:
        try:
            rows += compare_defaults(name, *FRAMES[name](folder), rounds, repeats)
        except MissingData as error:
            print(f"{name}: skipped, {error}")
    print_table(["Set", "Measure", "boostcore", "LightGBM", "Difference", "Ours is"], rows)
    print(
        f"Default settings, {repeats} x {FOLDS} stratified folds. ± is the standard error of the paired "
        "difference, corrected for overlapping training rows; noise is twice that.\n"
    )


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
        errors = [cross_validate(fit, X, y, repeats)[:, 0].mean() for X, y in training_rows.values()]
        geometric_mean = math.prod(errors) ** (1 / len(errors))
        return [f"`{describe(candidate)}`", *(f"{error:.2f}" for error in (*errors, geometric_mean))]

    print_table(["Setting", *training_rows, "Geometric mean"], map(row, CANDIDATES))
    print(f"Error in percent over {repeats} x {FOLDS} folds of the training rows; at most {rounds:,} rounds.")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser(__doc__, rounds=10_000)
    parser.add_argument(
        "--sets", type=names_from([*FRAMES, *PUBLISHED_SETS]), help="such as soybean,letter2k"
    )
    parser.add_argument("--repeats", type=positive, help="of the folds (default: 3, or 1 with --select)")
    parser.add_argument("--select", action="store_true", help="cross-validate the candidate settings instead")
    options = parser.parse_args(arguments)
    if options.select:
        if not (names := chosen(SELECTION_SETS, options.sets)):
            parser.error(f"--select uses only {' and '.join(SELECTION_SETS)}")
        report_selection(names, options.data, options.rounds, options.repeats or 1)
        return
    if names := chosen(FRAMES, options.sets):
        report_defaults(names, options.data, options.rounds, options.repeats or 3)
    if names := chosen(PUBLISHED_SETS, options.sets):
        report_setting(names, options.data, options.rounds)


if __name__ == "__main__":
    main()
