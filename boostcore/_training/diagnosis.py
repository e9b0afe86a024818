"""When the first round fails to lower the loss, find out whether the loss's formulas are the cause."""

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._trees.update import Step
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import ZERO_HESSIAN, Loss, lacks_curvature

_SMALL_SHARE = 2.0**-10  # of the step, so that only the slope of the loss counts


def check_failed_step(loss: Loss, fit: Fit, step: Step) -> None:
    """Raise only for a fault in the loss: the rows may also hold nothing to learn."""
    if lacks_curvature(fit):
        raise ValueError(ZERO_HESSIAN)
    update = fit._make_update(step, _SMALL_SHARE)
    move = np.zeros(fit.scores.shape)
    with np.errstate(all="ignore"):
        if fit.statistics.gradient is not None:
            gradient = np.asarray(fit.statistics.gradient, np.float64)[fit.outputs]
            move[fit.outputs] = -gradient / np.abs(gradient).max() * np.abs(update.values).max()
            if _is_uphill(fit, move):
                raise ValueError(
                    "the gradient has the wrong sign: the loss falls along it. "
                    "It must be the loss's derivative, such as p - y, and not the residual y - p"
                )
        update.apply(current_team(), np.zeros(move.shape), move)
        # A step need not descend if the loss does not ask for that, or on rows that it was not fitted to.
        if loss.halves_steps and fit.in_sample is None and _is_uphill(fit, move):
            raise ValueError(
                "the leaf values have the wrong sign: their opposites would lower the loss. "
                "A Newton leaf is -G / (H + l2)"
            )


def _is_uphill(fit: Fit, move: Floats) -> bool:
    if not np.isfinite(move).all():
        return False
    behind, here, ahead = (fit.total(fit._losses(fit.scores + sign * move)) for sign in (-1, 0, 1))
    rounding = 1e-12 * abs(here)
    return behind + rounding < here < ahead - rounding
