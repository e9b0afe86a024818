"""From `eval_metric` to metrics that are called alike, whether they were names or the user's functions."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from boostcore._base.metrics import FORMULAS, check_metrics, weighted_mean
from boostcore._base.numerics import Floats, argmax
from boostcore._base.signals import is_from_signal_handler
from boostcore._training.data import Rows

_DOUBT = 0.001  # keeps the trial predictions off 0, where logarithms fail


@dataclass(frozen=True)
class CustomMetric:
    """A function for `eval_metric`, with whatever boostcore should not find out for itself.

    name: What the history calls it. By default the function's name.
    higher_is_better: By default, whether it gives nearly perfect predictions more than bad ones.
    takes_classes: Whether it gets predicted class numbers. By default only if it refuses probabilities.
    """

    function: Callable[..., Any]
    _: KW_ONLY
    name: str | None = None
    higher_is_better: bool | None = None
    takes_classes: bool | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"CustomMetric takes a function, not {self.function!r}")
        for field, kind in (("name", str), ("higher_is_better", bool), ("takes_classes", bool)):
            if not isinstance(value := getattr(self, field), (kind, type(None))):
                raise TypeError(f"CustomMetric's {field} must be a {kind.__name__} or None, not {value!r}")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)


@dataclass(frozen=True)
class Metric:
    name: str
    higher_is_better: bool | None  # None only for a function that is not the first, or had no rows to try
    takes_ranking: bool
    compute: Callable[[np.ndarray, Floats, Floats | None], float]

    def __call__(self, rows: Rows, linked: Floats, ranking: Floats | None = None) -> float:
        """`ranking` is as `Model.outputs_at` yields it: it decides the class where probabilities tie."""
        predictions = ranking if self.takes_ranking and ranking is not None else linked
        return self.compute(rows.y, predictions, rows.weights)


def resolve_metrics(eval_metric: Any, classes: np.ndarray | None, sets: Mapping[str, Rows]) -> list[Metric]:
    """Refuse what cannot be measured on the named `sets`. Functions are tried out on the first of them."""
    metrics = []
    for position, item in enumerate(
        check_metrics("eval_metric", () if eval_metric is None else eval_metric) or ()
    ):
        if isinstance(item, str):
            metrics.append(_named_metric(item, classes, sets))
        else:
            metrics.append(_function_metric(item, position, classes, next(iter(sets.values()), None)))
    return metrics


def _named_metric(name: str, classes: np.ndarray | None, sets: Mapping[str, Rows]) -> Metric:
    formula = FORMULAS[name]
    if formula.is_regression != (classes is None):
        fitting = [other for other in FORMULAS if FORMULAS[other].is_regression == (classes is None)]
        task = "regression" if classes is None else "classification"
        raise ValueError(f"eval_metric {name!r} is not for {task}, which has {', '.join(fitting)}")
    for set_name, rows in sets.items():
        if formula.needs_two_classes and rows.y.min() == rows.y.max():
            raise ValueError(
                f"eval_metric {name!r} needs two classes, but the validation set {set_name!r} has only one. "
                "Validate on more rows, or choose another metric"
            )
    return Metric(name, formula.higher_is_better, formula.takes_ranking, formula.compute)


def _function_metric(given: Any, position: int, classes: np.ndarray | None, rows: Rows | None) -> Metric:
    custom = given if isinstance(given, CustomMetric) else CustomMetric(given)
    own_name = getattr(getattr(custom.function, "func", custom.function), "__name__", "")
    name = custom.name or (own_name if own_name.isidentifier() else f"metric_{position}")
    if custom.takes_classes and classes is None:
        raise ValueError(f"eval_metric {name!r} takes classes, but the loss is for regression")

    def taking(takes_classes: bool) -> Metric:
        compute = partial(_call, custom.function, name, takes_classes)
        return Metric(name, custom.higher_is_better, takes_classes, compute)

    metric = taking(bool(custom.takes_classes))
    if rows is None:
        return metric
    good, bad = _trial_predictions(rows, classes)
    if custom.takes_classes is None and classes is not None:
        metric = _first_that_works(metric, taking(True), rows, good)
    if metric.higher_is_better is not None or position:
        return metric
    of_good, of_bad = metric(rows, good), metric(rows, bad)
    if math.isclose(of_good, of_bad):
        raise ValueError(
            f"eval_metric {name!r} gives {of_good:g} for good and bad predictions alike. Say which way is "
            "better, with boostcore.CustomMetric(function, higher_is_better=True) or False"
        )
    return dataclasses.replace(metric, higher_is_better=of_good > of_bad)


def _first_that_works(metric: Metric, other: Metric, rows: Rows, linked: Floats) -> Metric:
    """scikit-learn's functions of classes, such as f1_score, refuse probabilities with a ValueError."""
    try:
        metric(rows, linked)
    except ValueError as error:
        if isinstance(error.__cause__, ValueError):
            with suppress(ValueError):
                other(rows, linked)
                return other
        raise
    return metric


def _trial_predictions(rows: Rows, classes: np.ndarray | None) -> tuple[Floats, Floats]:
    """Nearly perfect predictions, and ones that rank the rows backwards. Both stay in the targets' range."""
    if classes is not None:
        good = (np.arange(len(classes))[:, None] == rows.y) * (1 - _DOUBT) + _DOUBT / len(classes)
        return good, (1 - good) / (len(classes) - 1)
    good = rows.y + _DOUBT * (weighted_mean(rows.y, None) - rows.y)
    return good[None], (good.max() - (good - good.min()) / 2)[None]


def _call(
    function: Any, name: str, takes_classes: bool, y: np.ndarray, linked: Floats, weights: Floats | None
) -> float:
    """The function gets copies, which it may keep or change."""
    prediction = argmax(linked) if takes_classes else (linked.T if len(linked) > 2 else linked[-1]).copy()
    keywords = {} if weights is None else {"sample_weight": weights.copy()}
    try:
        result = function(y.copy(), prediction, **keywords)
    except Exception as error:
        if isinstance(error, MemoryError) or is_from_signal_handler(error):
            raise
        call = f"f(y_true, prediction{', sample_weight=weights' if keywords else ''})"
        raise ValueError(
            f"eval_metric {name!r}, called as {call}, failed: {type(error).__name__}: {error}"
        ) from error
    if isinstance(result, (str, tuple, list)) or np.ndim(result) or not hasattr(result, "__float__"):
        raise ValueError(f"eval_metric {name!r} must return one number, not {result!r:.80}")
    if not math.isfinite(result):
        raise ValueError(f"eval_metric {name!r} must return a finite number, not {result}")
    return float(result)
