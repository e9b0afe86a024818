"""Other boosting libraries, with their own defaults or set to grow trees like ours."""

import importlib.util
from typing import Any

# Each peer's name, and the module that provides it.
PEERS = {"lightgbm": "lightgbm", "xgboost": "xgboost", "catboost": "catboost", "scikit-learn": "sklearn"}


def installed_peers() -> list[str]:
    return [name for name, module in PEERS.items() if importlib.util.find_spec(module)]


def default_peer(name: str, n_jobs: int | None, regression: bool, random_state: int = 0) -> Any:
    """An unfitted scikit-learn-style estimator with its library's defaults, which prints and writes nothing.

    All but CatBoost take pandas category columns as categories. XGBoost needs the labels 0 to K - 1.
    scikit-learn has no `n_jobs`: limit its threads with `threadpoolctl.threadpool_limits`.
    """
    return _construct(name, n_jobs, regression, {"random_state": random_state})


def make_peer(
    name: str,
    *,
    n_estimators: int,
    learning_rate: float,
    max_leaf_nodes: int,
    min_samples_leaf: int,
    n_jobs: int | None,
    regression: bool = False,
    **overrides: Any,
) -> Any:
    """As `default_peer`, but set to grow trees like ours. `overrides` are spelled as the peer spells them.

    XGBoost has no least number of rows in a leaf: it keeps its own least hessian, which suits it better
    than none.
    """
    matched: dict[str, dict[str, Any]] = {
        "lightgbm": {
            "n_estimators": n_estimators,
            "num_leaves": max_leaf_nodes,
            "min_child_samples": min_samples_leaf,
        },
        "xgboost": {
            "n_estimators": n_estimators,
            "tree_method": "hist",
            "grow_policy": "lossguide",
            "max_leaves": max_leaf_nodes,
            "max_depth": 0,
        },
        "catboost": {
            "n_estimators": n_estimators,
            "grow_policy": "Lossguide",
            "max_leaves": max_leaf_nodes,
            "max_depth": max_leaf_nodes,  # it has no value for "any depth"
            "min_child_samples": min_samples_leaf,
            "bootstrap_type": "No",  # alone among the peers, it draws rows by default
        },
        "scikit-learn": {
            "max_iter": n_estimators,
            "max_leaf_nodes": max_leaf_nodes,
            "min_samples_leaf": min_samples_leaf,
            "early_stopping": False,
        },
    }
    settings = {"learning_rate": learning_rate, "random_state": 0} | matched.get(name, {}) | overrides
    return _construct(name, n_jobs, regression, settings)


def _construct(name: str, n_jobs: int | None, regression: bool, settings: dict[str, Any]) -> Any:
    estimator: Any
    housekeeping: dict[str, Any] = {}
    if name == "lightgbm":
        import lightgbm

        estimator = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
        housekeeping = {"n_jobs": n_jobs, "verbose": -1}
    elif name == "xgboost":
        import xgboost

        estimator = xgboost.XGBRegressor if regression else xgboost.XGBClassifier
        housekeeping = {"n_jobs": n_jobs, "enable_categorical": True}
    elif name == "catboost":
        import catboost

        estimator = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        housekeeping = {"thread_count": n_jobs, "logging_level": "Silent", "allow_writing_files": False}
    elif name == "scikit-learn":
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        estimator = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    else:
        raise ValueError(f"no peer is named {name!r}; choose from {', '.join(PEERS)}")
    return estimator(**housekeeping | settings)
