"""Probabilities from fitted models."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.datasets import Split
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import PEERS, PLAIN, THREADS, fit_ours, fit_peer, note_small_trees
from benchmarks.speed.rows import Row, speedup
from benchmarks.speed.timing import fastest

Predict = Callable[[np.ndarray], Any]
BATCH_ROWS, SINGLE_ROWS = 20_000, 100


def predict(bench: Bench) -> Iterator[Row]:
    """Prediction

    `predict_proba` of robust-logit on test rows in row-major order, against each library's quickest call:
    LightGBM's `Booster.predict`, XGBoost's `inplace_predict` and scikit-learn's `predict_proba`. The ratio
    is the fastest peer's time over ours.
    """
    for name, split in bench.splits("letter15k", "mnist10k", "covertype70k", "continuous100k"):
        models = _models(bench, name, split)
        predictors = {contender: _quickest_call(contender, model) for contender, model in models.items()}
        batch = np.ascontiguousarray(split.X_test[:BATCH_ROWS])
        singles = list(batch[:SINGLE_ROWS, None])
        for work, inputs, target in ((f"{len(batch):,} rows", [batch], 5), ("one row", singles, 2)):
            for call in predictors.values():
                call(singles[0])  # a first call may compile or cache the model
            calls = {
                contender: partial(_predict_each, call, inputs) for contender, call in predictors.items()
            }
            ours, *peers = (timing.per(len(inputs)) for timing in bench.race(calls).values())
            peer = fastest(peers)
            note = note_small_trees(peer.name, models[peer.name], split, bench.rounds)
            yield speedup(f"{name}, {work}", ours, peer, target, note.removeprefix("; "))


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
