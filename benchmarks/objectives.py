"""Print the test loss and training time of the losses for values and labels beside the peers'."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn import metrics

import boostcore
from benchmarks.command import chosen, describe_machine, make_parser, names_from, positive, print_table
from benchmarks.datasets import Folder, Split
from benchmarks.speed.timing import race
from benchmarks.tables import protocol
from boostcore.comparison._peers import make_peer

SETTINGS: dict[str, Any] = {"max_leaf_nodes": 20, "learning_rate": 0.1, "min_samples_leaf": 10, "n_jobs": 2}
LEVELS, POWER = [0.1, 0.5, 0.9], 1.5
FEWEST_ROWS = 8000  # of a real table


class Objective(NamedTuple):
    measure: Callable[[np.ndarray, np.ndarray], float]
    loss_params: dict[str, Any]
    lightgbm: list[dict[str, Any]]  # it needs a model for each quantile, as it does for each column of y
    xgboost: dict[str, Any] | None


def list_objectives(delta: float) -> dict[str, Objective]:
    def pinball(y: np.ndarray, predicted: np.ndarray) -> float:
        return np.mean(
            [metrics.mean_pinball_loss(y, p, alpha=a) for p, a in zip(predicted.T, LEVELS, strict=True)]
        )

    def deviance(power: float) -> Callable[[np.ndarray, np.ndarray], float]:
        return partial(metrics.mean_tweedie_deviance, power=power)

    def named(ours: dict[str, Any], lightgbm: str, xgboost: str, **own: Any) -> tuple[Any, Any, Any]:
        return ours, [{"objective": lightgbm, **own}], {"objective": xgboost, **own}

    return {
        "absolute-error": Objective(metrics.mean_absolute_error, *named({}, "l1", "reg:absoluteerror")),
        # XGBoost has only a smooth stand-in for this loss.
        "huber": Objective(
            lambda y, p: special.huber(delta, y - p).mean(),
            {"delta": delta},
            [{"objective": "huber", "alpha": delta}],
            None,
        ),
        "quantile": Objective(
            pinball,
            {"quantiles": LEVELS},
            [{"objective": "quantile", "alpha": level} for level in LEVELS],
            {"objective": "reg:quantileerror", "quantile_alpha": LEVELS},
        ),
        "poisson": Objective(deviance(1), *named({}, "poisson", "count:poisson")),
        "gamma": Objective(deviance(2), *named({}, "gamma", "reg:gamma")),
        "tweedie": Objective(
            deviance(POWER), *named({"power": POWER}, "tweedie", "reg:tweedie", tweedie_variance_power=POWER)
        ),
        "multilabel": Objective(
            lambda y, p: metrics.log_loss(y.ravel(), p.ravel()), *named({}, "binary", "binary:logistic")
        ),
        "squared-error": Objective(metrics.mean_squared_error, *named({}, "l2", "reg:squarederror")),
    }


def generate(loss: str, n_rows: int) -> Split:
    """20 normal features. A small random network gives each target's mean, and the noise suits the loss."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * n_rows, 20))
    signals = np.tanh(X @ (rng.normal(size=(20, 12)) * (rng.random((20, 12)) < 0.15))) @ rng.normal(
        size=(12, 5)
    )
    signals /= signals.std(axis=0)
    signal = signals[:, 0]
    y = {
        "poisson": lambda: rng.poisson(np.exp(signal)),
        "gamma": lambda: rng.gamma(2, np.exp(signal)),
        "tweedie": lambda: rng.gamma(rng.poisson(np.exp(signal / 2)), np.exp(signal / 2)),
        "multilabel": lambda: 1 * (2 * signals + rng.logistic(size=signals.shape) > 1),
        "squared-error": lambda: signals + rng.normal(size=signals.shape) / 2,
    }.get(loss, lambda: signal + rng.standard_t(3, len(X)) * np.exp(signals[:, 1] / 3) / 3)()
    return Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def real_tables(folder: Folder) -> dict[str, Split]:
    first_folds = {name: protocol.load_folds(name, folder)[0] for name in protocol.table_names(folder)}
    return {
        name: split
        for name, split in first_folds.items()
        if protocol.task_of(split.y) == protocol.REGRESSION
        and len(split.y) + len(split.y_test) >= FEWEST_ROWS
    }


def takes(loss: str, split: Split) -> bool:
    least = min(split.y.min(), split.y_test.min())
    return {"gamma": least > 0, "poisson": least >= 0, "tweedie": least >= 0}.get(
        loss, loss not in ("multilabel", "squared-error")
    )


def compare_one(loss: str, data: str, split: Split, rounds: int, repeats: int) -> list[str]:
    objective = list_objectives(float(np.median(np.abs(split.y - np.median(split.y)))))[loss]
    peer = partial(make_peer, n_estimators=rounds, regression=True, reg_lambda=1, **SETTINGS)

    def lightgbm(**layout: bool) -> list[Any]:
        columns = split.y.reshape(len(split.y), -1).T
        return [
            peer("lightgbm", **own, **layout).fit(split.X, y) for own in objective.lightgbm for y in columns
        ]

    ours = partial(boostcore.train, split.X, split.y, loss, loss_params=objective.loss_params, verbose=False)
    calls = {
        "boostcore": lambda: [ours(n_estimators=rounds, l2_regularization=1, **SETTINGS)],
        "LightGBM": partial(lightgbm, force_row_wise=True),
        "LightGBM by columns": partial(lightgbm, force_col_wise=True),
    }
    if objective.xgboost:
        calls["XGBoost"] = lambda: [peer("xgboost", **objective.xgboost).fit(split.X, split.y)]
    timings, losses = race(calls, repeats, {}), {}
    for name, timing in timings.items():
        method = "predict_proba" if (name, loss) == ("boostcore", "multilabel") else "predict"
        predicted = np.column_stack([getattr(model, method)(split.X_test) for model in timing.result])
        losses[name] = f"{objective.measure(split.y_test, predicted.squeeze().astype(float)):#.4g}"
    seconds = timings.pop("boostcore").seconds
    speed = min(timing.seconds for timing in timings.values()) / seconds
    shown = (losses.get(name, "") for name in ("boostcore", "LightGBM", "XGBoost"))
    return [f"`{loss}`", data, *shown, f"{seconds:.3f}", f"{speed:.2f}"]


def cover(tables: dict[str, Split]) -> Iterator[list[str]]:
    for name, split in tables.items():
        model = boostcore.train(
            split.X, split.y, "quantile", loss_params={"quantiles": [0.1, 0.9]}, verbose=False
        )
        low, high = model.predict(split.X_test).T
        shares = (split.y_test < low, (low <= split.y_test) & (split.y_test <= high), split.y_test > high)
        yield [name, *(f"{share.mean():.1%}" for share in shares)]


def main(arguments: Sequence[str] | None = None) -> int:
    parser, losses = make_parser(__doc__, rounds=100), list(list_objectives(1))
    parser.add_argument(
        "--only", type=names_from(losses), metavar="LOSSES", help=f"some of {','.join(losses)}"
    )
    parser.add_argument(
        "--rows", type=positive, default=100_000, help="generated, to train on (default: 100000)"
    )
    parser.add_argument("--repeats", type=positive, default=3, help="of each fit, at least (default: 3)")
    options = parser.parse_args(arguments)
    print(describe_machine())
    tables, losses = real_tables(options.data), chosen(losses, options.only)
    rows = (
        compare_one(loss, name, split, options.rounds, options.repeats)
        for loss in losses
        for name, split in ({"generated": generate(loss, options.rows)} | tables).items()
        if name == "generated" or takes(loss, split)
    )
    print_table(["Loss", "Data", "Test loss", "LightGBM's", "XGBoost's", "Seconds", "Speed"], rows)
    if tables and "quantile" in losses:
        print_table(["Table", "Below the 10% quantile", "Between", "Above the 90% quantile"], cover(tables))
    return 0


if __name__ == "__main__":
    sys.exit(main())
