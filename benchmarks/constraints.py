"""Print what constraints cost in training time, and the test loss beside LightGBM's with the same ones."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import boostcore
from benchmarks import generated
from benchmarks.command import describe_machine, make_parser, positive, print_table
from benchmarks.datasets import Folder, Split
from benchmarks.objectives import SETTINGS
from benchmarks.speed.timing import race
from benchmarks.tables import protocol
from boostcore.comparison._peers import make_peer

FEWEST_ROWS = 4000  # of a real table
METHODS = ("basic", "advanced")  # LightGBM's default way to be monotone, and its slowest


def load_sets(folder: Folder, n_rows: int) -> Iterator[tuple[str, Split]]:
    X, y = generated.continuous(2 * n_rows, 20, 2)
    yield "generated", Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])
    for name in protocol.table_names(folder):
        split = protocol.load_folds(name, folder)[0]
        if (
            protocol.task_of(split.y) != protocol.MULTI_CLASS
            and len(split.y) + len(split.y_test) >= FEWEST_ROWS
        ):
            yield name, split


def choose_directions(split: Split) -> list[int]:
    """The half of the number columns that follow the training targets most closely keep to their trend."""
    frame = pd.DataFrame(split.X)
    trends = (
        frame.select_dtypes("number").corrwith(pd.Series(split.y, frame.index), method="spearman").fillna(0)
    )
    strongest = trends[trends.abs().nlargest((len(trends) + 1) // 2).index]
    return np.sign(strongest).reindex(frame.columns, fill_value=0).astype(int).tolist()


def measure(name: str, split: Split, rounds: int, repeats: int) -> list[str]:
    is_regression, columns = protocol.task_of(split.y) == protocol.REGRESSION, list(range(split.X.shape[1]))
    directions, sets = choose_directions(split), [columns[::2], columns[1::2]]
    loss = "squared-error" if is_regression else "robust-logit"
    ours = partial(boostcore.train, split.X, split.y, loss, n_estimators=rounds, verbose=False, **SETTINGS)
    calls = {
        "free": ours,
        "monotone": partial(ours, monotonic_cst=directions),
        "sets": partial(ours, interaction_cst=sets),
    }
    free, monotone, in_sets = race(calls, repeats, {}).values()

    def test_loss(model: Any) -> float:
        predict = model.predict if is_regression else model.predict_proba
        return protocol.score(split.y_test, predict(split.X_test))[0]

    def over_lightgbm(model: boostcore.Model, **constraints: Any) -> str:
        peer = make_peer(
            "lightgbm", n_estimators=rounds, regression=is_regression, reg_lambda=1, **SETTINGS, **constraints
        )
        return f"{test_loss(model) / test_loss(peer.fit(split.X, split.y)):.3f}"

    return [
        name,
        over_lightgbm(free.result),
        f"{monotone.seconds / free.seconds:.2f}",
        *(
            over_lightgbm(
                monotone.result, monotone_constraints=directions, monotone_constraints_method=method
            )
            for method in METHODS
        ),
        f"{in_sets.seconds / free.seconds:.2f}",
        over_lightgbm(in_sets.result, interaction_constraints=sets),
    ]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser(__doc__, rounds=100)
    parser.add_argument("--rows", type=positive, default=100_000, help="generated (default: 100000)")
    parser.add_argument("--repeats", type=positive, default=3, help="of each fit, at least (default: 3)")
    options = parser.parse_args(arguments)
    print(describe_machine(["LightGBM"]))
    header = [
        "Data",
        "Free: loss",
        "Monotone: time",
        "loss",
        "loss, to advanced",
        "Interactions: time",
        "loss",
    ]
    sets = load_sets(options.data, options.rows)
    print_table(header, (measure(name, split, options.rounds, options.repeats) for name, split in sets))
    return 0


if __name__ == "__main__":
    sys.exit(main())
