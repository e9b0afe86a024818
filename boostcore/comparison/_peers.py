"""Other boosting libraries, set to grow trees like ours. Everything else keeps the library's default."""

import importlib.util
from typing import Any

# Each peer's name, and the module that provides it.
PEERS = {"lightgbm": "lightgbm", "xgboost": "xgboost", "catboost": "catboost", "scikit-learn": "sklearn"}


def installed_peers() -> list[str]:
    return [name for name, module in PEERS.items() if importlib.util.find_spec(module)]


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
    """An unfitted scikit-learn-style estimator. `overrides` are spelled as the peer spells them.

    All but CatBoost take pandas category columns as categories. XGBoost needs the labels 0 to K - 1, and has
    no least number of rows in a leaf: it keeps its own least hessian, which suits it better than none.
    scikit-learn has no `n_jobs`: limit its threads with `threadpoolctl.threadpool_limits`.
    """
    settings: dict[str, Any] = {"learning_rate": learning_rate, "random_state": 0}
    estimator: Any
    if name == "lightgbm":
        import lightgbm

        estimator = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
        settings |= {
            "n_estimators": n_estimators,
            "num_leaves": max_leaf_nodes,
            "min_child_samples": min_samples_leaf,
            "n_jobs": n_jobs,
            "verbose": -1,
        }
    elif name == "xgboost":
        import xgboost

        estimator = xgboost.XGBRegressor if regression else xgboost.XGBClassifier
        settings |= {
            "n_estimators": n_estimators,
            "tree_method": "hist",
            "grow_policy": "lossguide",
            "max_leaves": max_leaf_nodes,
            "max_depth": 0,
            "enable_categorical": True,
            "n_jobs": n_jobs,
        }
    elif name == "catboost":
        import catboost

        estimator = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        settings |= {
            "n_estimators": n_estimators,
            "grow_policy": "Lossguide",
            "max_leaves": max_leaf_nodes,
            "max_depth": max_leaf_nodes,  # it has no value for "any depth"
            "min_child_samples": min_samples_leaf,
            "bootstrap_type": "No",  # alone among the peers, it draws rows by default
            "thread_count": n_jobs,
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
    elif name == "scikit-learn":
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        estimator = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
        settings |= {
            "max_iter": n_estimators,
            "max_leaf_nodes": max_leaf_nodes,
            "min_samples_leaf": min_samples_leaf,
            "early_stopping": False,
        }
    else:
        raise ValueError(f"no peer is named {name!r}; choose from {', '.join(PEERS)}")
    return estimator(**settings | overrides)
