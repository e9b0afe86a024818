"""From `eval_metric` to metrics that are called alike, whether they were names or the user's functions."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from boostcore._base.metrics import FORMULAS, check_metrics, over_columns, over_labels
from boostcore._base.numerics import Floats, argmax, total
from boostcore._base.signals import is_from_signal_handler
from boostcore.inputs import REGRESSION, Rows, Target

_DOUBT = 0.001  # keeps the trial predictions off 0, where logarithms fail
_SAY_WHICH = "Say which way is better, with boostcore.CustomMetric(function, higher_is_better=True) or False"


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
    source: Any  # the name or the function
    compute: Callable[[Rows, Floats], float] = dataclasses.field(compare=False)

    def __call__(self, rows: Rows, linked: Floats, ranking: Floats | None = None) -> float:
        """`ranking` is as `Model.outputs_at` yields it: it decides the class where probabilities tie."""
        return self.compute(rows, ranking if self.takes_ranking and ranking is not None else linked)


def resolve_metrics(eval_metric: Any, target: Target, sets: Mapping[str, Rows]) -> list[Metric]:
    """Refuse what cannot be measured on the named `sets`. Functions are tried out on the first of them."""
    metrics = []
    for position, item in enumerate(
        check_metrics("eval_metric", () if eval_metric is None else eval_metric) or ()
    ):
        if isinstance(item, str):
            metrics.append(_named_metric(item, target, sets))
        else:
            metrics.append(_function_metric(item, position, target, next(iter(sets.values()), None)))
    return metrics


def _named_metric(name: str, target: Target, sets: Mapping[str, Rows]) -> Metric:
    formula, is_regression = FORMULAS[name], target.task == REGRESSION
    if formula.is_regression != is_regression:
        fitting = [other for other in FORMULAS if FORMULAS[other].is_regression == is_regression]
        raise ValueError(f"eval_metric {name!r} is not for {target.task}, which has {', '.join(fitting)}")
    for set_name, rows in sets.items():
        if formula.needs_two_classes and not np.ptp(rows.y, axis=-1).any():
            raise ValueError(
                f"eval_metric {name!r} needs two classes, but the validation set {set_name!r} has only one. "
                "Validate on more rows, or choose another metric"
            )

    def compute(rows: Rows, predictions: Floats) -> float:
        if target.classes is not None:
            return formula.compute(rows.y, predictions, rows.weights)
        if len(predictions) != target.n_columns:
            raise ValueError(
                f"eval_metric {name!r} needs a prediction for each of y's {target.n_columns} column(s), but "
                f"the loss makes {len(predictions)}. Leave it out to follow the loss, or give a function"
            )
        return (over_columns if is_regression else over_labels)(formula, rows.y, predictions, rows.weights)

    return Metric(name, formula.higher_is_better, formula.takes_ranking, name, compute)


def _function_metric(given: Any, position: int, target: Target, rows: Rows | None) -> Metric:
    custom = given if isinstance(given, CustomMetric) else CustomMetric(given)
    own_name = getattr(getattr(custom.function, "func", custom.function), "__name__", "")
    name = custom.name or (own_name if own_name.isidentifier() else f"metric_{position}")
    if custom.takes_classes and target.task == REGRESSION:
        raise ValueError(f"eval_metric {name!r} takes classes, but the loss is for regression")

    def taking(takes_classes: bool) -> Metric:
        compute = partial(_call, custom.function, name, target, takes_classes, _takes_groups(custom.function))
        return Metric(name, custom.higher_is_better, takes_classes, given, compute)

    metric = taking(bool(custom.takes_classes))
    if rows is None:
        return metric
    if target.task == REGRESSION and target.n_outputs != target.n_columns:
        if metric.higher_is_better is None and not position:
            raise ValueError(
                f"eval_metric {name!r} cannot be tried, as this loss does not predict y. {_SAY_WHICH}"
            )
        return metric
    good, bad = _trial_predictions(rows, target)
    if custom.takes_classes is None and target.task != REGRESSION:
        metric = _first_that_works(metric, taking(True), rows, good)
    if metric.higher_is_better is not None or position:
        return metric
    of_good, of_bad = metric(rows, good), metric(rows, bad)
    if math.isclose(of_good, of_bad):
        raise ValueError(
            f"eval_metric {name!r} gives {of_good:g} for good and bad predictions alike. {_SAY_WHICH}"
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


def _trial_predictions(rows: Rows, target: Target) -> tuple[Floats, Floats]:
    """Nearly perfect predictions, and ones that rank the rows backwards. Both stay in the targets' range."""
    if n_classes := target.n_classes:
        good = (np.arange(n_classes)[:, None] == rows.y) * (1 - _DOUBT) + _DOUBT / n_classes
        return good, (1 - good) / (n_classes - 1)
    y = np.atleast_2d(rows.y)
    if target.task != REGRESSION:
        return np.abs(y - _DOUBT), 1 - np.abs(y - _DOUBT)
    good = y + _DOUBT * (total(y, keep=1)[:, None] / len(rows) - y)
    return good, good.max(axis=1, keepdims=True) - (good - good.min(axis=1, keepdims=True)) / 2


def _takes_groups(function: Any) -> bool:
    with suppress(ValueError, TypeError):  # some compiled functions have no signature
        return "groups" in inspect.signature(function).parameters
    return False


def _as_prediction(linked: Floats, target: Target, takes_classes: bool) -> np.ndarray:
    if takes_classes and target.classes is not None:
        return argmax(linked)
    columns = linked[-1] if len(linked) == 1 or target.n_classes == 2 else linked.T
    return (columns > 0.5).astype(np.int32) if takes_classes else columns.copy()


def _call(
    function: Any,
    name: str,
    target: Target,
    takes_classes: bool,
    takes_groups: bool,
    rows: Rows,
    linked: Floats,
) -> float:
    """The function gets copies, which it may keep or change."""
    extras = {"sample_weight": rows.weights, "groups": rows.groups if takes_groups else None}
    keywords = {keyword: array.copy() for keyword, array in extras.items() if array is not None}
    try:
        result = function(rows.y.T.copy(), _as_prediction(linked, target, takes_classes), **keywords)
    except Exception as error:
        if isinstance(error, MemoryError) or is_from_signal_handler(error):
            raise
        call = f"f(y_true, prediction{''.join(f', {keyword}=...' for keyword in keywords)})"
        raise ValueError(
            f"eval_metric {name!r}, called as {call}, failed: {type(error).__name__}: {error}"
        ) from error
    if isinstance(result, (str, tuple, list)) or np.ndim(result) or not hasattr(result, "__float__"):
        raise ValueError(f"eval_metric {name!r} must return one number, not {result!r:.80}")
    if not math.isfinite(result):
        raise ValueError(f"eval_metric {name!r} must return a finite number, not {result}")
    return float(result)
