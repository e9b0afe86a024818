"""Calibrate held-out scores, and measure them."""

import dataclasses
import math
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from boostcore._base.link import Link
from boostcore._base.numerics import Floats, exp, log, total
from boostcore._training.metrics import resolve_metrics
from boostcore._training.run import checked_start
from boostcore._training.validation import link_scores, summed_loss
from boostcore._tuning.task import Task
from boostcore.inputs import Rows
from boostcore.inputs._vectors import renumber
from boostcore.model import Model
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import Loss, has_state

_STEP = 1.06  # between the scales that are tried
_MOST_STEPS = 100
_DOUBT = 10  # a scale of a half or of two costs half this much, in log loss summed over the rows


class Calibration(NamedTuple):
    """What makes the held-out loss least. Any offset is no part of the scores that it changes."""

    scale: float = 1.0  # multiplies the scores
    shift: tuple[float, ...] = ()  # is added to each score

    def of_scores(self, scores: Floats, offset: Floats | None) -> Floats:
        scores = scores + np.array(self.shift)[:, None] if self.shift else self.scale * scores
        return scores if offset is None else scores + offset

    def of_model(self, model: Model) -> Model:
        forest = dataclasses.replace(model.forest, values=model.forest.values * self.scale)
        return dataclasses.replace(
            model, forest=forest, start=self.of_scores(model.start[:, None], None)[:, 0]
        )


class Verdict(NamedTuple):
    """The smaller of two is the better."""

    followed: float  # the caller's metric, negated if higher is better; or else the loss
    loss: float  # the log loss or the regression loss, and the cost of the scale
    calibration: Calibration = Calibration()


class _Part(NamedTuple):
    rows: Rows
    loss: Loss  # in the state that goes with the scores
    scores: Floats  # without the offset


class Judge:
    def __init__(self, task: Task, held_out: Sequence[Rows]) -> None:
        self._task, self._target = task, task.data.target
        self.rows = _join(held_out)
        # Each fold has its own state, and rows that depend on each other must be scored by one model.
        are_apart = has_state(task.loss) or task.loss.depends_on != "row"
        self._parts = held_out if are_apart else [self.rows]
        weights = np.ones(len(self.rows)) if self.rows.weights is None else self.rows.weights
        self.n_effective_rows = len(weights) * len(weights) / total(weights * weights)
        metrics = resolve_metrics(task.parameters.eval_metric, self._target, {"held-out": self.rows})
        self._metric = metrics[0] if metrics else None
        self._log_loss = None if task.loss.is_regression else resolve_metrics("log_loss", self._target, {})[0]
        self._evening = _find_evening(task)

    @property
    def metric_name(self) -> str:
        metric = self._metric or self._log_loss
        return metric.name if metric else "loss"

    @property
    def has_fine_metric(self) -> bool:
        """Whether the caller's metric can tell like models apart. A count of errors is mostly luck there."""
        return self._metric is not None and self._metric.name != "error"

    def value_of(self, verdict: Verdict) -> float:
        """The measure called `metric_name`."""
        if self._metric is None:
            value = verdict.loss - self._cost_of(verdict.calibration.scale)
        else:
            value = -verdict.followed if self._metric.higher_is_better else verdict.followed
        return min(value, sys.float_info.max)  # a file cannot hold infinity

    def judge(self, model: Model, losses: Sequence[Loss], scores: Sequence[Floats], near: float) -> Verdict:
        """Each fold has a loss and scores. `model` has their link, and `near` is a guess at the scale."""
        if len(self._parts) < len(scores):
            losses, scores = losses[:1], [np.hstack(scores)]
        parts = list(map(_Part, self._parts, losses, scores))
        with model.origin.blame("on the held-out rows"):
            if self._task.loss.calibrates_by == "scale":
                loss, scale = self._find_scale(
                    lambda scale: self._loss(model, parts, Calibration(scale)), near
                )
                calibration = Calibration(scale)
            else:
                is_shifted = self._task.loss.calibrates_by == "shift"
                calibration = Calibration(shift=self._find_shift(parts) if is_shifted else ())
                loss = self._loss(model, parts, calibration)
            if self._metric is None:
                return Verdict(loss, loss, calibration)
            linked = _link(model, parts, calibration)
        value = self._metric(self.rows, linked)
        return Verdict(-value if self._metric.higher_is_better else value, loss, calibration)

    def recalibrate(self, model: Model, of_trials: Calibration) -> Calibration:
        """For a model of all training rows."""
        if self._task.loss.calibrates_by == "total":
            return _match_total(self._task, model)
        if (rows := self._task.given_rows) is None:
            return of_trials
        # The caller's rows are still unseen, so they can calibrate this very model.
        return self.judge(
            model, [model.get_loss()], [model.score_matrix(rows.X)], of_trials.scale
        ).calibration

    def _loss(self, model: Model, parts: list[_Part], calibration: Calibration) -> float:
        if self._log_loss:
            return self._log_loss(self.rows, _link(model, parts, calibration))
        sums = []
        for rows, loss, scores in parts:
            judged = calibration.of_scores(scores, rows.offset)
            if self._evening is not None:
                judged = rows.y + (judged - rows.y) * self._evening
            sums.append(summed_loss(Fit(loss, rows, self._target), judged))
        return total(sums) / len(self.rows)

    def _find_shift(self, parts: list[_Part]) -> tuple[float, ...]:
        """A loss's start is the best constant to add to an offset, which here is the scores so far."""
        shift = np.zeros(self._target.n_outputs)
        for rows, loss, scores in parts:
            scored = dataclasses.replace(rows, offset=Calibration().of_scores(scores, rows.offset))
            shift += checked_start(loss, Fit(loss, scored, self._target)) * (len(rows) / len(self.rows))
        return tuple(shift.tolist())

    def _cost_of(self, scale: float) -> float:
        """It holds the scale near 1 unless the rows are many."""
        return _DOUBT * (scale + 1 / scale - 2) / self.n_effective_rows

    def _find_scale(self, plain_loss_at: Callable[[float], float], scale: float) -> tuple[float, float]:
        """Step downhill from the guess, and finish with a parabola through the last three scales."""

        def loss_at(scale: float) -> float:
            return plain_loss_at(scale) + self._cost_of(scale)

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


def _match_total(task: Task, model: Model) -> Calibration:
    """The shift with which the training rows' predictions add up to their targets.

    Held-out rows hold too few of the large targets to find it on. A caller's metric may not want the mean.
    """
    rows = task.data.training
    if task.parameters.eval_metric or not task.predicts_amounts:
        return Calibration()
    fit = Fit(task.loss, rows, task.data.target)
    totals = fit.total(rows.y), fit.total(exp(model.score_matrix(rows.X, None, rows.offset)[0]))
    if not all(0 < summed < math.inf for summed in totals):
        return Calibration()
    return Calibration(shift=(float(log(totals[0]) - log(totals[1])),))


def _find_evening(task: Task) -> Floats | None:
    """Factors that give each target's errors the same say, whatever its units."""
    target, rows = task.data.target, task.data.training
    are_alike = task.loss.n_targets is None and target.n_outputs == target.n_columns > 1
    if not are_alike or task.loss.link(target.n_outputs) != Link("identity"):
        return None
    fit, y = Fit(task.loss, rows, target), rows.y if rows.offset is None else rows.y - rows.offset
    variances = np.array([fit.total(np.square(column - fit.total(column) / len(rows))) for column in y])
    varies = (np.ptp(y, axis=1) > 0) & (variances > 0)
    spreads = np.sqrt(np.where(varies, variances, math.inf))
    return (math.sqrt(total(variances) / len(y)) / spreads)[:, None]


def _link(model: Model, parts: list[_Part], calibration: Calibration) -> Floats:
    linked = [
        link_scores(model, loss, calibration.of_scores(scores, rows.offset)) for rows, loss, scores in parts
    ]
    return linked[0] if len(linked) == 1 else np.hstack(linked)


def _join(parts: Sequence[Rows]) -> Rows:
    """One after another, without their features."""
    first, weights, offset, groups = parts[0], None, None, None
    if any(rows.weights is not None for rows in parts):
        weights = np.hstack([np.ones(len(rows)) if rows.weights is None else rows.weights for rows in parts])
    if first.offset is not None:
        offset = np.hstack([np.asarray(rows.offset) for rows in parts])
    if first.groups is not None:
        groups = renumber(
            np.hstack([np.asarray(rows.groups) * len(parts) + k for k, rows in enumerate(parts)])
        )
    return Rows(None, np.hstack([rows.y for rows in parts]), weights, offset, groups)
