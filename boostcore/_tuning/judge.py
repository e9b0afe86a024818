"""Calibrate held-out scores, and measure them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boostcore._base.metrics import FORMULAS
from boostcore._base.numerics import Floats, total
from boostcore._training.data import Rows
from boostcore._training.metrics import resolve_metrics
from boostcore._training.validation import link_scores, mean_loss
from boostcore._tuning.task import Task
from boostcore.model import Model

_STEP = 1.06  # between the scales that are tried
_MOST_STEPS = 100
_DOUBT = 10  # a scale of a half or of two costs half this much, in log loss summed over the rows


class Verdict(NamedTuple):
    """The smaller of two is the better."""

    followed: float  # the caller's metric, negated if higher is better; or else the loss
    loss: float  # the log loss and the cost of the scale; or the regression loss
    scale: float  # that the scores are multiplied by, to make the loss least


class Judge:
    def __init__(self, task: Task, held_out: Sequence[Rows]) -> None:
        """Scores come as one array, with the rows of each of `held_out` in turn."""
        self._task = task
        y = np.concatenate([rows.y for rows in held_out])
        weights = [np.ones(len(rows.y)) if rows.weights is None else rows.weights for rows in held_out]
        is_weighted = any(rows.weights is not None for rows in held_out)
        self.rows = Rows(np.empty((len(y), 0)), y, np.concatenate(weights) if is_weighted else None)
        every_weight = np.concatenate(weights)
        self._n_effective_rows = len(y) * len(y) / total(every_weight * every_weight)
        metrics = resolve_metrics(task.parameters.eval_metric, task.data.classes, {"held-out": self.rows})
        self._metric = metrics[0] if metrics else None

    @property
    def metric_name(self) -> str:
        return (
            self._metric.name if self._metric else "loss" if self._task.data.classes is None else "log_loss"
        )

    def value_of(self, verdict: Verdict) -> float:
        """The measure called `metric_name`."""
        if self._metric is None:
            return verdict.loss - self._cost_of(verdict.scale)
        return -verdict.followed if self._metric.higher_is_better else verdict.followed

    def judge(self, model: Model, scores: Floats, near: float = 1.0) -> Verdict:
        """`model` has the scores' loss and link. `near` is a guess at the scale."""
        with model.origin.blame("on the held-out rows"):
            if model.classes_ is None:
                loss, scale = mean_loss(model.get_loss(), self.rows, scores), 1.0
            else:
                loss, scale = self._calibrate(model, scores, near)
            if self._metric is None:
                return Verdict(loss, loss, scale)
            linked = link_scores(model, scale * scores)
        value = self._metric(self.rows, linked)
        return Verdict(-value if self._metric.higher_is_better else value, loss, scale)

    def _cost_of(self, scale: float) -> float:
        """It holds the scale near 1 unless the rows are many."""
        return _DOUBT * (scale + 1 / scale - 2) / self._n_effective_rows

    def _calibrate(self, model: Model, scores: Floats, scale: float) -> tuple[float, float]:
        """Step downhill from the guess, and finish with a parabola through the last three scales."""

        def loss_at(scale: float) -> float:
            linked = link_scores(model, scale * scores)
            return FORMULAS["log_loss"].compute(self.rows.y, linked, self.rows.weights) + self._cost_of(scale)

        step, here, behind = _STEP, loss_at(scale), loss_at(scale / _STEP)
        if behind < here:
            step, scale, here, behind = 1 / _STEP, scale / _STEP, behind, here
        for _ in range(_MOST_STEPS):
            ahead = loss_at(scale * step)
            if ahead >= here:
                break
            scale, behind, here = scale * step, here, ahead
        curvature = ahead - 2 * here + behind
        if not 0 < curvature < math.inf or ahead < here:
            return here, scale
        shift = (behind - ahead) / (2 * curvature)
        return here - curvature * shift * shift / 2, scale * (1 + shift * (step - 1 / step) / 2)


def scaled(model: Model, scale: float) -> Model:
    forest = dataclasses.replace(model.forest, values=model.forest.values * scale)
    return dataclasses.replace(model, forest=forest, start=model.start * scale)
