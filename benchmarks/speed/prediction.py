"""Probabilities from fitted models."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import Split
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import (
    COLUMN_WISE,
    SETTINGS,
    XGBOOST,
    count_leaves,
    fit_ours,
    fit_peer,
    is_installed,
    note_sizes,
)
from benchmarks.speed.rows import Result, against
from benchmarks.speed.timing import fastest

Predict = Callable[[np.ndarray], Any]
TRAINING_ROWS, BATCH_ROWS, SINGLE_ROWS = 100_000, 20_000, 100
VECTOR = "vector-logit"
# For each set: the leaves, the percentage of the usual rounds, and our loss if it is not the plain one.
MODELS: dict[str, list[tuple[int, int, str | None]]] = {
    "binary1m": [(20, 100, None), (255, 50, None), (1023, 20, None), (4095, 20, None)],
    "covertype70k": [(20, 100, None), (255, 10, None), (255, 50, VECTOR)],
    "mnist10k": [(20, 20, None)],
    "letter15k": [(20, 100, VECTOR)],
}
COMPILED = Path("build", "lleaves")  # lleaves takes minutes over some models, so its code is kept
MOST_INLINED_LEAVES = 16_000  # lleaves takes 7 ms a leaf to inline, which saves up to a fifth of its time


def predict(bench: Bench) -> Iterator[Result]:
    """Prediction

    The time is that of one call of `predict_proba`, on test rows in row-major order. Models are trained on
    at most 100,000 rows. The peers are LightGBM's `Booster.predict`, XGBoost's `inplace_predict`, and oneDAL
    and lleaves with LightGBM's model, which they convert or compile before the clock starts. Vector leaves
    also meet XGBoost's own, and are compared with as many rounds of the other peers. lleaves inlines its
    trees only in models of up to 16,000 leaves, since it would take many minutes over the larger ones.
    """
    bench.notes += [f"Skipped: {name} is not installed." for name in CONVERTERS if not is_installed(name)]
    for name, whole in bench.splits(*MODELS):
        split = whole._replace(X=whole.X[:TRAINING_ROWS], y=whole.y[:TRAINING_ROWS])
        batch = np.ascontiguousarray(split.X_test[:BATCH_ROWS])
        for n_leaves, percent, loss in MODELS[name]:
            rounds = bench.share_of_rounds(percent)
            ours = fit_ours(split, rounds, loss, max_leaf_nodes=n_leaves, l2_regularization=1)
            peers = _peers(split, rounds, n_leaves, loss == VECTOR)
            work = f"{name}, {rounds} rounds of {n_leaves:,} {'vector ' * (loss == VECTOR)}leaves"
            yield _compare(bench, f"{work}, {len(batch):,} rows", ours, peers, [batch], target=4)
            yield _compare(bench, f"{work}, one row", ours, peers, list(batch[:SINGLE_ROWS, None]), target=2)


def _compare(
    bench: Bench,
    work: str,
    model: Any,
    peers: dict[str, tuple[Any, Predict]],
    inputs: list[np.ndarray],
    target: float,
) -> Result:
    predictors = {work: model.predict_proba} | {peer: call for peer, (_, call) in peers.items()}
    for call in predictors.values():
        call(inputs[0][:1])  # a first call may compile or cache the model
    calls = {contender: partial(_predict_each, call, inputs) for contender, call in predictors.items()}
    ours, *theirs = (timing.per(len(inputs)) for timing in bench.race(calls).values())
    peer = fastest(theirs)
    return against(ours, peer, target)._replace(note=note_sizes(model, peers[peer.name][0]))


def _peers(split: Split, rounds: int, n_leaves: int, vector_leaves: bool) -> dict[str, tuple[Any, Predict]]:
    """Each peer's model, and its quickest call."""
    fit = partial(fit_peer, split=split, rounds=rounds, max_leaf_nodes=n_leaves, l2_regularization=1)
    lightgbm, xgboost = fit(COLUMN_WISE), fit(XGBOOST)
    peers = {
        "LightGBM": (lightgbm, partial(lightgbm.booster_.predict, num_threads=SETTINGS["n_jobs"])),
        "XGBoost": (xgboost, xgboost.get_booster().inplace_predict),
    }
    if vector_leaves:
        xgboost = fit(XGBOOST, multi_strategy="multi_output_tree")
        peers["XGBoost, vector leaves"] = (xgboost, xgboost.get_booster().inplace_predict)
    for module, (peer, convert) in CONVERTERS.items():
        if is_installed(module):
            peers[peer] = (lightgbm, convert(lightgbm))
    return peers


def _onedal(fitted: Any) -> Predict:
    import daal4py

    daal4py.daalinit(SETTINGS["n_jobs"])
    return daal4py.mb.convert_model(fitted.booster_).predict_proba


def _lleaves(fitted: Any) -> Predict:
    import lleaves

    text, n_leaves = fitted.booster_.model_to_string(), count_leaves(fitted) or 0
    COMPILED.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.txt").write_text(text)
        model = lleaves.Model(str(Path(folder, "model.txt")))
        cache = COMPILED / hashlib.sha256(text.encode()).hexdigest()
        model.compile(cache=str(cache), finline=n_leaves <= MOST_INLINED_LEAVES)
    # It starts new threads in each call, which its manual advises against for one row.
    return lambda X: model.predict(X, n_jobs=1 if len(X) == 1 else SETTINGS["n_jobs"])


CONVERTERS = {"daal4py": ("oneDAL", _onedal), "lleaves": ("lleaves", _lleaves)}


def _predict_each(call: Predict, inputs: list[np.ndarray]) -> None:
    for X in inputs:
        call(X)
