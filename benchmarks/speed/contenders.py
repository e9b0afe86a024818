"""Our fits and the peers', with matched trees and threads."""

import re
import time
from typing import Any

import boostcore
from benchmarks.datasets import Split
from benchmarks.speed.timing import Seconds
from boostcore.comparison._peers import make_peer

THREADS = 2
_MATCHED: dict[str, Any] = {
    "max_leaf_nodes": 20,
    "learning_rate": 0.1,
    "min_samples_leaf": 10,
    "n_jobs": THREADS,
}
SETTINGS = _MATCHED | {"l2_regularization": 0}  # LightGBM's and scikit-learn's default
PLAIN, DEFAULT = "robust-logit", "abc-logit"

# Each peer's library, and its settings beyond the matched ones.
PEERS: dict[str, tuple[str, dict[str, Any]]] = {
    "LightGBM row-wise": ("lightgbm", {"force_row_wise": True}),
    "LightGBM column-wise": ("lightgbm", {"force_col_wise": True}),
    "XGBoost hist": ("xgboost", {}),
    "scikit-learn": ("scikit-learn", {}),
}
LIGHTGBMS = tuple(name for name, (library, _) in PEERS.items() if library == "lightgbm")


def fit_ours(split: Split, rounds: int, loss: Any = PLAIN, **settings: Any) -> boostcore.Model:
    return boostcore.train(split.X, split.y, loss, n_estimators=rounds, verbose=False, **SETTINGS | settings)


def unfitted_peer(name: str, rounds: int, **overrides: Any) -> Any:
    library, own = PEERS[name]
    if "l2_regularization" in overrides and library != "scikit-learn":
        overrides["reg_lambda"] = overrides.pop("l2_regularization")
    return make_peer(library, n_estimators=rounds, **_MATCHED | own | overrides)


def fit_peer(name: str, split: Split, rounds: int, **overrides: Any) -> Any:
    return unfitted_peer(name, rounds, **overrides).fit(split.X, split.y)


def time_round(split: Split, rounds: int, loss: Any, per_tree: bool = False, **settings: Any) -> Seconds:
    """The mean time of a round or a tree. The clock starts after one round, which leaves out the presort."""
    ends: list[float] = []
    model = fit_ours(
        split, rounds + 1, loss, callbacks=[lambda _: ends.append(time.perf_counter())], **settings
    )
    per_round = (ends[-1] - ends[0]) / (len(ends) - 1)
    return Seconds(per_round * model.n_rounds / model.n_trees if per_tree else per_round)


def count_leaves(name: str, peer: Any) -> int:
    library = PEERS[name][0]
    if library == "lightgbm":
        return sum(map(int, re.findall(r"^num_leaves=(\d+)", peer.booster_.model_to_string(), re.MULTILINE)))
    if library == "xgboost":
        return sum(tree.count("leaf=") for tree in peer.get_booster().get_dump())
    return sum(tree.get_n_leaf_nodes() for trees in peer._predictors for tree in trees)


def note_small_trees(name: str, peer: Any, split: Split, rounds: int) -> str:
    """A peer that diverges or stops splitting does less work than it was given, so the table says so."""
    leaves = count_leaves(name, peer) / (rounds * (split.n_classes if split.n_classes > 2 else 1))
    return f"Its trees average {leaves:.1f} leaves" if leaves < 0.9 * SETTINGS["max_leaf_nodes"] else ""
