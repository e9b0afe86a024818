"""Find the score that a regression starts from, whatever the link and the targets' units."""

import math
from collections.abc import Callable

import numpy as np

from boostcore._base.numerics import Floats, log
from boostcore.plugin._fit import Fit, read_only

_MAX_STEPS = 200
_TOLERANCE = 1e-11  # a smaller relative change in the summed loss counts as none
_LARGEST_LOG = 20.0  # under a log link, training does not come back from a start beyond this


def starting_constant(fit: Fit, loss: Callable[[np.ndarray, Floats], Floats]) -> float:
    """The mean if scores are in the targets' units, and otherwise the constant that minimises the loss.

    The minimum is a bad start if it lies on a kink, as a quantile's does, or where the loss is flat: many
    rows may tie there, so that no step descends. The mean is then kept if it can pass for a score.
    """

    def total_at(scores: float | Floats) -> float:
        total = fit.total(loss(fit.y, read_only(np.full((1, fit.n_rows), scores))))
        return total if math.isfinite(total) else math.inf

    mean = fit.total(fit.y) / fit.n_rows
    with np.errstate(all="ignore"):  # the search leaves the loss's domain on purpose
        guess = min((mean, float(log(mean)) if mean > 0 else 0.0, 0.0), key=total_at)
        spread = fit.total(np.abs(fit.y - mean)) / fit.n_rows
        best, least = _minimise(total_at, guess, max(spread, abs(guess)) or 1.0)
        if total_at(fit.y) <= least:  # the targets themselves are good scores
            return mean
        # At twice the distance, a smooth loss has risen four times as much, and one with a kink twice.
        near, far = (total_at(best - h) + total_at(best + h) - 2 * least for h in (1e-3, 2e-3))
        is_curved = far > 3 * near > _TOLERANCE * abs(least)
        return best if is_curved or abs(mean) > _LARGEST_LOG or total_at(mean) == math.inf else mean


def _minimise(total_at: Callable[[float], float], best: float, width: float) -> tuple[float, float]:
    """Search by values of the loss alone, since its derivatives may be stand-ins, or absent."""
    least = total_at(best)
    for _ in range(_MAX_STEPS):
        (lower, nearer), (higher, _) = sorted((total_at(s), s) for s in (best - width, best + width))
        tolerance = _TOLERANCE * abs(least) if least < math.inf else 0.0
        if lower < least - tolerance:
            least, best, width = lower, nearer, 2 * width
        elif higher <= least + tolerance:
            break
        else:
            width /= 4
    return best, least
