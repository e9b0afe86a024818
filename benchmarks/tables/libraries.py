"""Each library's default fit on one thread. Nothing here may change what a library learns by default."""

from typing import Any

import numpy as np

import boostcore
from benchmarks.tables.protocol import category_columns

# Each contender's key, and its name in print.
LIBRARIES = {
    "catboost": "CatBoost",
    "boostcore": "boostcore",
    "thorough": "boostcore, thorough",
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "chimeraboost": "ChimeraBoost",
}


def module_of(library: str) -> str:
    return "boostcore" if library == "thorough" else library


def prepare(library: str, X: Any) -> Any:
    """X as the library takes it. CatBoost refuses missing categories, and their code is -1."""
    if library == "catboost" and (categories := category_columns(X)):
        return X.assign(**{name: X[name].cat.codes.astype("category") for name in categories})
    return X


def fit(library: str, X: Any, y: np.ndarray) -> Any:
    regression = y.dtype == float
    if module_of(library) == "boostcore":
        loss = {"loss": "squared-error"} if regression else {}
        tuning = "thorough" if library == "thorough" else None
        return boostcore.train(X, y, tuning=tuning, n_jobs=1, verbose=False, **loss)
    if library == "lightgbm":
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMRegressor if regression else LGBMClassifier)(n_jobs=1, verbose=-1).fit(X, y)
    if library == "xgboost":
        from xgboost import XGBClassifier, XGBRegressor

        return (XGBRegressor if regression else XGBClassifier)(n_jobs=1, enable_categorical=True).fit(X, y)
    if library == "catboost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        estimator = CatBoostRegressor if regression else CatBoostClassifier
        model = estimator(thread_count=1, logging_level="Silent", allow_writing_files=False)
    else:
        from chimeraboost import ChimeraBoostClassifier, ChimeraBoostRegressor

        estimator = ChimeraBoostRegressor if regression else ChimeraBoostClassifier
        model = estimator(thread_count=1, random_state=0)
    return model.fit(X, y, cat_features=category_columns(X) or None)
