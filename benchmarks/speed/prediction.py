"""Probabilities from fitted models."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.datasets import Split
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import PEERS, PLAIN, THREADS, fit_ours, fit_peer, note_small_trees
from benchmarks.speed.rows import Row, speedup, timed
from benchmarks.speed.timing import fastest

Predict = Callable[[np.ndarray], Any]
BATCH_ROWS, SINGLE_ROWS = 20_000, 100


def predict(bench: Bench) -> Iterator[Row]:
    """Prediction

    The time is that of one call of `predict_proba`, on test rows in row-major order. Each peer uses its
    quickest call: LightGBM's `Booster.predict`, XGBoost's `inplace_predict` or scikit-learn's
    `predict_proba`.
    """
    for name, split in bench.splits("letter15k", "mnist10k", "covertype70k", "continuous100k"):
        models = _models(bench, name, split)
        predictors = {contender: _quickest_call(contender, model) for contender, model in models.items()}
        batch = np.ascontiguousarray(split.X_test[:BATCH_ROWS])
        singles = list(batch[:SINGLE_ROWS, None])
        for work, inputs in ((f"{len(batch):,} rows", [batch]), ("one row", singles)):
            for call in predictors.values():
                call(singles[0])  # a first call may compile or cache the model
            calls = {
                contender: partial(_predict_each, call, inputs) for contender, call in predictors.items()
            }
            ours, *peers = (timing.per(len(inputs)) for timing in bench.race(calls).values())
            peer = fastest(peers)
            note = note_small_trees(peer.name, models[peer.name], split, bench.rounds)
            yield timed(peer, data=f"{name}, {work}", note=note)
            yield speedup(ours, peer)


def _models(bench: Bench, name: str, split: Split) -> dict[str, Any]:
    """Ours, then one for each library, from an earlier section where there is one."""
    earlier = {
        contender: timing.result for (data_set, contender), timing in bench.fits.items() if data_set == name
    }
    models = {PLAIN: earlier[PLAIN] if PLAIN in earlier else fit_ours(split, bench.rounds)}
    by_library = {PEERS[peer][0]: peer for peer in sorted(PEERS, key=earlier.__contains__)}
    for peer in by_library.values():
        models[peer] = earlier[peer] if peer in earlier else fit_peer(peer, split, bench.rounds)
    return models


def _quickest_call(contender: str, model: Any) -> Predict:
    library = PEERS[contender][0] if contender in PEERS else None
    if library == "lightgbm":
        return partial(model.booster_.predict, num_threads=THREADS)
    return model.get_booster().inplace_predict if library == "xgboost" else model.predict_proba


def _predict_each(call: Predict, inputs: list[np.ndarray]) -> None:
    for X in inputs:
        call(X)
