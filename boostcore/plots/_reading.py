"""What the plots read from their arguments: the model, the names of its features and outputs, and weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boostcore._base.checks import check_integer, is_integer
from boostcore.inputs import REGRESSION, check_weights
from boostcore.model import Model


def as_model(model: Any) -> Model:
    if not isinstance(model, Model) and not hasattr(model, "_fitted_model"):
        raise TypeError(
            f"model must be a boostcore Model or estimator, not {type(model).__name__}. "
            "From a pipeline pass its last step, and from a search its best_estimator_"
        )
    return model if isinstance(model, Model) else model._fitted_model()


def quantile_levels(model: Model) -> list[float]:
    """Those of any loss with a parameter `quantiles`, and the median for `absolute-error`."""
    levels = model.loss_params.get("quantiles", 0.5 if model.origin.name == "absolute-error" else None)
    return [] if levels is None or model.target.task != REGRESSION else np.ravel(levels).tolist()


def name_outputs(model: Model, count: int) -> dict[Any, str]:
    """For each of `count` predictions or scores, what a user passes as `output` and what a plot calls it."""
    if len(levels := quantile_levels(model)) == count:
        return {level: f"quantile {level:g}" for level in levels}
    keys = model._output_keys(count)
    return {key: str(key) for key in keys} if keys else {index: f"output {index}" for index in range(count)}


def find(what: str, key: Any, keys: Sequence[Any], by_position: bool = True) -> int:
    if by_position and is_integer(key):
        return check_integer(what, key, 0, len(keys) - 1)
    if np.ndim(key) or key not in keys:
        choices = ", ".join(map(repr, keys[:10])) + ", ..." * (len(keys) > 10)
        raise ValueError(f"the model has no {what} {key!r:.80}. The choices are: {choices}")
    return keys.index(key)


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """With a largest of 1, so that their sums and squares stay in range."""
    weights = check_weights(sample_weight, n_rows)
    return np.ones(n_rows) if weights is None else weights / weights.max()
