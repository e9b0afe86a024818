"""Our fits and the peers', with matched trees and threads."""

import importlib.util
import math
import re
import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import boostcore
from benchmarks.datasets import Split
from benchmarks.speed.timing import Seconds
from boostcore.comparison._peers import make_peer

SETTINGS: dict[str, Any] = {
    "max_leaf_nodes": 20,
    "learning_rate": 0.1,
    "min_samples_leaf": 10,
    "l2_regularization": 0,  # LightGBM's and scikit-learn's default
    "n_jobs": 2,
}
PLAIN, DEFAULT = "robust-logit", "abc-logit"


class Peer(NamedTuple):
    module: str
    own: dict[str, Any]  # settings beyond the matched ones
    is_matched: bool = True  # it grows trees like ours, from unrounded gradients


ROW_WISE, COLUMN_WISE, XGBOOST = "LightGBM row-wise", "LightGBM column-wise", "XGBoost hist"
LIGHTGBMS = (ROW_WISE, COLUMN_WISE)
PEERS = {
    ROW_WISE: Peer("lightgbm", {"force_row_wise": True}),
    COLUMN_WISE: Peer("lightgbm", {"force_col_wise": True}),
    f"{ROW_WISE}, quantized": Peer("lightgbm", {"force_row_wise": True, "use_quantized_grad": True}, False),
    f"{COLUMN_WISE}, quantized": Peer(
        "lightgbm", {"force_col_wise": True, "use_quantized_grad": True}, False
    ),
    "oneDAL": Peer("daal4py", {}, False),
    XGBOOST: Peer("xgboost", {}),
    "scikit-learn": Peer("sklearn", {}),
    # Its own symmetric trees are its quickest. One Newton step a leaf is what the others take.
    "CatBoost": Peer("catboost", {"grow_policy": "SymmetricTree", "leaf_estimation_iterations": 1}, False),
}


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def is_regression(split: Split) -> bool:
    return split.y.dtype == float


def fit_ours(split: Split, rounds: int, loss: Any = None, **settings: Any) -> boostcore.Model:
    loss = loss or ("squared-error" if is_regression(split) else PLAIN)
    return boostcore.train(split.X, split.y, loss, n_estimators=rounds, verbose=False, **SETTINGS | settings)


def unfitted_peer(name: str, rounds: int, regression: bool = False, **overrides: Any) -> Any:
    """`overrides` replace `SETTINGS`, or else are spelled as the peer spells them."""
    module, own, _ = PEERS[name]
    settings = SETTINGS | own | overrides
    if module == "sklearn":
        return make_peer("scikit-learn", n_estimators=rounds, regression=regression, **settings)
    settings["reg_lambda"] = settings.pop("l2_regularization")
    depth = round(math.log2(settings["max_leaf_nodes"]))
    if module == "daal4py":
        from daal4py.sklearn.ensemble import GBTDAALClassifier, GBTDAALRegressor

        return (GBTDAALRegressor if regression else GBTDAALClassifier)(
            max_iterations=rounds,
            max_tree_depth=depth,
            shrinkage=settings["learning_rate"],
            reg_lambda=settings["reg_lambda"],
            min_observations_in_leaf_node=settings["min_samples_leaf"],
            random_state=0,
            n_jobs=settings["n_jobs"],
        )
    if module == "catboost":
        settings |= {"max_depth": depth, "max_leaves": None, "min_child_samples": None}
    return make_peer(module, n_estimators=rounds, regression=regression, **settings)


def fit_peer(name: str, split: Split, rounds: int, **overrides: Any) -> Any:
    return unfitted_peer(name, rounds, is_regression(split), **overrides).fit(split.X, split.y)


def as_taken_by(name: str, split: Split) -> Split:
    """oneDAL has no categories and CatBoost's are slow, so those two get the levels' numbers."""
    if PEERS[name].module not in ("daal4py", "catboost") or not isinstance(split.X, pd.DataFrame):
        return split

    def numbered(frame: pd.DataFrame) -> np.ndarray:
        codes = {column: frame[column].cat.codes for column in frame.select_dtypes("category")}
        return np.ascontiguousarray(frame.assign(**codes).to_numpy(float, na_value=np.nan))

    return split._replace(X=numbered(split.X), X_test=numbered(split.X_test))


def time_round(split: Split, rounds: int, loss: Any, per_tree: bool = False, **settings: Any) -> Seconds:
    """The mean time of a round or a tree. The clock starts after one round, which leaves out the presort."""
    ends: list[float] = []
    model = fit_ours(
        split, rounds + 1, loss, callbacks=[lambda _: ends.append(time.perf_counter())], **settings
    )
    per_round = (ends[-1] - ends[0]) / (len(ends) - 1)
    return Seconds(per_round * model.n_rounds / model.n_trees if per_tree else per_round)


def count_leaves(model: Any) -> int | None:
    """Of all its trees, or None for a peer that grows to a depth."""
    if isinstance(model, boostcore.Model):
        return len(model.forest.leaf_weights)
    if hasattr(model, "booster_"):
        return sum(map(int, re.findall(r"^num_leaves=(\d+)", model.booster_.model_to_string(), re.MULTILINE)))
    if hasattr(model, "get_booster"):
        sizes = re.findall(rb'"num_nodes":"(\d+)"', model.get_booster().save_raw("json"))
        return sum(int(n_nodes) // 2 + 1 for n_nodes in sizes)
    if hasattr(model, "_predictors"):
        return sum(tree.get_n_leaf_nodes() for trees in model._predictors for tree in trees)
    return None


def note_sizes(ours: Any, theirs: Any) -> str:
    """A contender that diverges or stops splitting does less work than it was given, so the table says so."""
    our_leaves, their_leaves = count_leaves(ours), count_leaves(theirs)
    if not our_leaves or not their_leaves or 0.9 <= their_leaves / our_leaves <= 1.1:
        return ""
    return f"It has {their_leaves:,} leaves to our {our_leaves:,}"
