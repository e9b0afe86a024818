"""SHAP values from fitted models."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import xgboost

from benchmarks.datasets import Split
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import (
    COLUMN_WISE,
    DEFAULT,
    PLAIN,
    SETTINGS,
    XGBOOST,
    count_leaves,
    fit_ours,
    fit_peer,
)
from benchmarks.speed.rows import Row, speedup, timed
from benchmarks.speed.timing import fastest

TRAINING_ROWS, SINGLE_ROWS = 100_000, 5
LEAVES_AND_ROWS = ((20, 2000), (255, 200))
LOSSES = {
    "binary1m": [PLAIN],
    "letter15k": [PLAIN, DEFAULT, "vector-logit"],
    "continuous100k": ["squared-error"],
}


def explain(bench: Bench) -> Iterator[Row]:
    """Explanations

    The time is that of one call of `explain`, beside the faster of LightGBM's `pred_contrib` and XGBoost's
    `pred_contribs`, whose `DMatrix` is built before the clock starts. Models are trained on at most 100,000
    rows. The class numbers of continuous100k serve as a target for regression.
    """
    for name, whole in bench.splits(*LOSSES):
        split = whole._replace(X=whole.X[:TRAINING_ROWS], y=whole.y[:TRAINING_ROWS])
        for n_leaves, n_rows in LEAVES_AND_ROWS:
            yield from _compare(bench, f"{name}, {n_leaves} leaves", split, LOSSES[name], n_leaves, n_rows)


def _compare(
    bench: Bench, data: str, split: Split, losses: list[str], n_leaves: int, n_rows: int
) -> Iterator[Row]:
    if losses == ["squared-error"]:
        split = split._replace(y=split.y.astype(float))
    models = {
        peer: fit_peer(peer, split, bench.rounds, max_leaf_nodes=n_leaves) for peer in (COLUMN_WISE, XGBOOST)
    }
    for loss in losses:
        models[loss] = fit_ours(split, bench.rounds, loss, max_leaf_nodes=n_leaves)
    notes = {contender: f"{count_leaves(model):,} leaves in all" for contender, model in models.items()}
    batch = np.ascontiguousarray(split.X_test[:n_rows])
    for work, inputs in ((f"{len(batch):,} rows", [batch]), ("one row", list(batch[:SINGLE_ROWS, None]))):
        calls = {}
        for contender, model in models.items():
            _prepare(contender, model, batch[:1])()  # a first call may compile or cache the model
            calls[contender] = partial(_call_each, [_prepare(contender, model, X) for X in inputs])
        timings = {contender: timing.per(len(inputs)) for contender, timing in bench.race(calls).items()}
        peer = fastest([timings[COLUMN_WISE], timings[XGBOOST]])
        yield timed(peer, data=f"{data}, {work}", note=notes[peer.name])
        for loss in losses:
            yield speedup(timings[loss], peer)._replace(note=notes[loss])


def _prepare(contender: str, model: Any, X: np.ndarray) -> Callable[[], Any]:
    if contender == COLUMN_WISE:
        return partial(model.booster_.predict, X, pred_contrib=True, num_threads=SETTINGS["n_jobs"])
    if contender == XGBOOST:
        return partial(model.get_booster().predict, xgboost.DMatrix(X), pred_contribs=True)
    return partial(model.explain, X)


def _call_each(calls: list[Callable[[], Any]]) -> None:
    for call in calls:
        call()
