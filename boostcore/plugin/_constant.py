"""Find the scores that a regression starts from, whatever the link and the targets' units."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from boostcore._base.numerics import Floats, log
from boostcore.plugin._fit import Fit

_MAX_STEPS = 200
_TOLERANCE = 1e-11  # a smaller relative change in the summed loss counts as none
_LARGEST_LOG = 20.0  # under a log link, training does not come back from a start beyond this


def starting_constants(fit: Fit) -> Floats:
    """With several scores or targets, each score in turn takes the value that minimises the loss."""
    start, offset = np.zeros(fit.n_outputs), 0.0 if fit.offset is None else fit.offset

    def total_with(output: int, score: float) -> float:
        start[output] = score
        return _total_loss(fit, np.repeat(start[:, None], fit.n_rows, axis=1) + offset)

    with np.errstate(all="ignore"):  # the search leaves the loss's domain on purpose
        if fit.n_outputs == fit.y.ndim == 1:
            return np.array([_sole_constant(fit, partial(total_with, 0), np.ravel(fit.y - offset))])
        for output in range(fit.n_outputs):
            start[output] = _minimise(partial(total_with, output), 0.0, 1.0)[0]
    return start


def _total_loss(fit: Fit, scores: Floats) -> float:
    total = fit.total(fit._losses(scores))
    return total if math.isfinite(total) else math.inf


def _sole_constant(fit: Fit, total_at: Callable[[float], float], y: Floats) -> float:
    """The mean if scores are in the targets' units, and otherwise the constant that minimises the loss.

    The minimum is a bad start if it lies on a kink, as a quantile's does, or where the loss is flat: many
    rows may tie there, so that no step descends. The mean is then kept if it can pass for a score.
    """
    mean = fit.total(y) / fit.n_rows
    guess = min((mean, float(log(mean)) if mean > 0 else 0.0, 0.0), key=total_at)
    spread = fit.total(np.abs(y - mean)) / fit.n_rows
    best, least = _minimise(total_at, guess, max(spread, abs(guess)) or 1.0)
    if _total_loss(fit, fit.y[None]) <= least:  # the targets themselves are good scores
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
