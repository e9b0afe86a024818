"""What every candidate is measured by, row by row, so that no loss is judged by its own standard."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from boostcore._base.numerics import Floats, argmax
from boostcore._training.metrics import resolve_metrics
from boostcore.inputs import CLASSIFICATION, MULTILABEL, REGRESSION, Rows, Target
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import Loss

Stage = tuple[Floats, Floats]  # as `Model.outputs_at` yields it
BY_LOSS = "loss"  # in place of a task, where the predictions are no estimates of y
_LEAST_PROBABILITY = 1e-15

# The fields of a result that each kind of comparison fills, and what plots call the two measures.
FIELDS = {
    CLASSIFICATION: ("errors", "error_rate", "log_loss", "auc"),
    MULTILABEL: ("errors", "error_rate", "log_loss", "auc"),
    REGRESSION: ("rmse", "mae"),
    BY_LOSS: ("test_loss",),
}
AXIS_NAMES = {
    CLASSIFICATION: ("error", "log loss"),
    MULTILABEL: ("error", "log loss"),
    REGRESSION: ("RMSE", "RMSE"),
    BY_LOSS: ("loss", "loss"),
}


def estimates_y(loss: Loss, target: Target) -> bool:
    """Quantiles, the parameters of a distribution and scores that only rank the rows do not."""
    if target.task != REGRESSION:
        return True
    n_predictions = loss.count_outputs(target.width)
    with suppress(Exception):  # a link of its own may give fewer, unless it needs a trained state
        n_predictions = len(loss.probabilities(np.zeros((n_predictions, 1))))
    return loss.depends_on == "row" and n_predictions == target.n_columns


@dataclass(frozen=True)
class Measure:
    target: Target
    yardstick: Loss | None = None  # measures the raw scores, if the predictions are no estimates of y

    def mistakes(self, stage: Stage, rows: Rows) -> np.ndarray:
        """Whether each row is wrong, its share of wrong labels, its squared error, or its loss."""
        outputs, ranking = stage
        if self.yardstick is not None:
            if len(ranking) != self.target.n_outputs:
                raise ValueError(
                    f"it has {len(ranking)} score(s), and the measure needs {self.target.n_outputs}"
                )
            return np.array(Fit(self.yardstick, rows, self.target)._losses(ranking), float)
        if self.target.task == CLASSIFICATION:
            return argmax(ranking) != rows.y
        with np.errstate(over="ignore"):
            wrong = (
                (outputs > 0.5) != rows.y if self.target.task == MULTILABEL else np.square(outputs - rows.y)
            )
        return wrong.mean(axis=0)

    def losses(self, stage: Stage, rows: Rows) -> Floats:
        """Each row's log loss, its absolute error, or again the yardstick's loss."""
        outputs, _ = stage
        if self.yardstick is not None:
            return self.mistakes(stage, rows)
        if self.target.task == REGRESSION:
            return np.abs(outputs - rows.y).mean(axis=0)
        is_labels = self.target.task == MULTILABEL
        right = np.abs(1 - rows.y - outputs) if is_labels else outputs[rows.y, np.arange(len(rows))][None]
        return -np.log(np.maximum(right, _LEAST_PROBABILITY, dtype=float)).mean(axis=0)

    def auc(self, stage: Stage, rows: Rows) -> float | None:
        if self.target.task == REGRESSION or not np.ptp(rows.y, axis=-1).any():
            return None
        return resolve_metrics("auc", self.target, {})[0](rows, stage[0])

    def recall_parts(self, stage: Stage, rows: Rows) -> Floats | None:
        """For each class or label, the share of all rows that have it and are found, and that have it."""
        if self.target.task == REGRESSION:
            return None
        shares = (np.ones(len(rows)) if rows.weights is None else rows.weights) / len(rows)
        if self.target.task == MULTILABEL:
            return np.array([(rows.y * (stage[0] > 0.5)) @ shares, np.atleast_2d(rows.y) @ shares])
        found = shares * ~self.mistakes(stage, rows)
        return np.array([np.bincount(rows.y, part, self.target.n_classes) for part in (found, shares)])
