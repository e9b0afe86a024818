"""One round of boosting: ask the loss for a step, make it safe, and take it."""

import math
from typing import Any, NamedTuple

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._core.packing import Update
from boostcore._training.diagnosis import check_failed_step
from boostcore._training.state import changed_state
from boostcore._trees.forest import Forest
from boostcore._trees.update import Step, Stop
from boostcore.plugin._fit import Fit, Statistics, read_only
from boostcore.plugin._loss import Loss, set_state

MAX_HALVINGS = 10
_LARGEST_STEP = 1e280  # so that no number of rounds can make a score infinite
_NO_STATISTICS = Statistics(np.empty(0))

CONVERGED = "the training loss converged"
NO_DESCENT = "no step lowers the training loss"
NO_SPLIT = "no split improves the fit"
DIVERGED = "the training loss would overflow"


class Round(NamedTuple):
    forest: Forest
    record: dict[str, Any]  # its row of the history
    stop_reason: str | None


class Booster:
    """Owns the training scores, and keeps `fit` up to date with them."""

    def __init__(self, loss: Loss, fit: Fit, scores: Floats, is_randomised: bool) -> None:
        self._loss, self._fit, self._scores, self._is_randomised = loss, fit, scores, is_randomised
        fit.scores, fit.is_randomised = read_only(scores), is_randomised
        self._total = self._evaluate(scores)
        if not math.isfinite(self._total):
            raise ValueError(
                "the loss overflows at the starting scores; if the targets are huge, scale them down"
            )

    def run_round(self) -> Round | Stop:
        fit = self._fit
        step = self._loss.round(fit)
        if isinstance(step, Stop):
            return step
        if not isinstance(step, Step):
            raise ValueError(f"round() must return a Step or a Stop, not {type(step).__name__}")
        update, state = fit._make_update(step), self._loss.state if step.state else None
        if update.largest > _LARGEST_STEP:
            return Stop(DIVERGED)
        if state is not None:
            set_state(self._loss, changed_state(state, step.state))
        total = self._take_halving(update) if self._loss.halves_steps else self._take_whole(update)
        if state is not None and total == math.inf and self._loss.halves_steps:  # the trees alone may help
            set_state(self._loss, state)
            total = self._take_halving(update := fit._make_update(step))
        if total >= self._total and not fit.round_index:
            self._evaluate(self._scores)  # the statistics may be those of a step that was not taken
            check_failed_step(self._loss, fit, step)
        if total == math.inf:
            return Stop(NO_DESCENT if self._loss.halves_steps else DIVERGED)
        if total >= self._total and not update.has_splits and not self._is_randomised:
            return Stop(NO_SPLIT)
        self._total = total
        record = _check_notes(step.notes) | {"train_loss": total / fit.n_rows}
        stop_reason = step.stop_reason or (CONVERGED if total <= self._loss.converged_at else None)
        return Round(Forest(*update.pack()), record, stop_reason)

    def _take_whole(self, update: Update) -> float:
        update.apply(current_team(), self._scores, self._scores)
        return self._evaluate(self._scores)

    def _take_halving(self, update: Update) -> float:
        """Return the new summed loss, or infinity if every step tried would raise it."""
        # A random round that does not help is skipped, by a last try with zero: the next draw may do better.
        for factor in [0.5] * MAX_HALVINGS + [0.0] * self._is_randomised + [0.0]:
            trial = self._fit._try(update)
            total = self._evaluate(trial)
            if total <= self._total:
                self._fit._keep_try(self._scores)
                self._scores, self._fit.scores = trial, read_only(trial)
                return total
            update.values[:] *= factor
        return math.inf

    def _evaluate(self, scores: Floats) -> float:
        fit = self._fit
        fit.statistics = _NO_STATISTICS  # frees the old arrays before the new are made
        statistics = self._loss.statistics(fit, read_only(scores))
        if not isinstance(statistics, Statistics):
            raise ValueError(f"statistics() must return a Statistics, not {type(statistics).__name__}")
        fit.statistics = statistics
        total = fit.total(statistics.loss)
        if math.isnan(total) or total == -math.inf:
            raise ValueError("the loss is NaN" if math.isnan(total) else "the loss is minus infinity")
        return total


def _check_notes(notes: Any) -> dict[str, Any]:
    checked = {}
    for name, value in notes.items():
        array = np.array(value)
        if not isinstance(name, str) or array.dtype.kind not in "biuf" or array.ndim > 1:
            raise ValueError(f"the note {name!r} must be a number or a flat array of numbers")
        checked[name] = array.astype(float) if array.ndim else float(array)
    return checked
