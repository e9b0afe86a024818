"""The measure that ranks the results: the first `eval_metric`, or else the usual one for the task."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._training.holdout import Shuffle
from boostcore._training.metrics import CustomMetric, resolve_metrics
from boostcore.comparison._measures import BY_LOSS, FIELDS, Stage
from boostcore.inputs import REGRESSION, Rows, Target

MEASURE_NAMES = {
    "error_rate": "error rate",
    "log_loss": "log loss",
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "test_loss": "test loss",
}
_IN_DECIMALS = ("log_loss", "auc", "average_precision", "balanced_accuracy")
_FEWEST_BLOCKS, _MOST_BLOCKS = 20, 100
_JACKKNIFE_CELLS = 10**7  # measured in all, unless even the fewest blocks take more


@dataclass(frozen=True)
class Criterion:
    column: str  # of the records
    label: str
    higher_is_better: bool = False
    metric: Any = None  # for `eval_metric`; None if it is one of the means over rows that every result has

    def format(self, value: float) -> str:
        if self.column == "error_rate":
            return f"{value:.2%}"
        return f"{value:.4f}" if self.column in _IN_DECIMALS else f"{value:#.5g}"

    def jackknife(self, stage: Stage, rows: Rows, target: Target, seed: int | None) -> tuple[float, Floats]:
        """The metric, and a term for each block of rows that is left out in turn.

        The terms have the metric as their mean, and that mean has the jackknife's standard error. Every
        candidate gets the same blocks, so the terms can be paired as the rows' errors are.
        """
        [metric] = resolve_metrics(self.metric, target, {})
        labels = None if target.classes is None else rows.y
        rows, predictions = replace(rows, X=None), stage[metric.takes_ranking and labels is not None]
        value, shuffle = metric(rows, predictions), Shuffle(rows.is_weighed, labels, rows.groups, seed)
        affordable = max(_JACKKNIFE_CELLS // (len(rows) * target.width), _FEWEST_BLOCKS)
        # Blocks that held only the commonest class would add degrees of freedom, and no evidence.
        n_others = len(rows) - (0 if labels is None else np.bincount(labels).max())
        n_blocks = min(affordable, _MOST_BLOCKS, shuffle.n_spare_units, max(n_others, 2))
        blocks = [shuffle.fold(block, n_blocks) for block in range(n_blocks)]
        blocks.append(~np.any(blocks, axis=0) & rows.is_weighed)  # such as a class's only row

        def without(block: np.ndarray) -> float:
            with suppress(ValueError, ZeroDivisionError, IndexError), np.errstate(all="ignore"):
                return metric(rows.select(~block), predictions[:, ~block])
            return np.nan  # the metric cannot do without these rows, so their share of chance is unknown

        values = np.array([without(block) for block in blocks if block.any()])
        return value, value + (len(values) - 1) * (values.mean() - values)


def choose_criterion(eval_metric: Any, kind: str, target: Target, rows: Rows) -> Criterion:
    """Functions are tried out on `rows` once, so that all candidates agree on which way is better."""
    if not (metrics := resolve_metrics(eval_metric, target, {"y": rows})):
        column = {REGRESSION: "rmse", BY_LOSS: "test_loss"}.get(kind, "error_rate")
        return Criterion(column, MEASURE_NAMES[column])
    first = metrics[0]
    is_higher = bool(first.higher_is_better)
    if isinstance(first.source, str):
        column = "error_rate" if first.name == "error" else first.name
        metric = None if column in FIELDS[kind] and column != "auc" else first.name
        return Criterion(column, MEASURE_NAMES.get(column, column.replace("_", " ")), is_higher, metric)
    function = first.source.function if isinstance(first.source, CustomMetric) else first.source
    tried = CustomMetric(
        function, name=first.name, higher_is_better=is_higher, takes_classes=first.takes_ranking
    )
    # The prefix keeps the function's name from replacing another column.
    return Criterion(f"eval_{first.name}", first.name, is_higher, tried)
