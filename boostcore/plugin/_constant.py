"""Find the one score that minimises a regression loss, whatever the link and the targets' units."""

import math
from collections.abc import Callable

import numpy as np

from boostcore._base.numerics import Floats, log
from boostcore.plugin._fit import Fit, read_only

_MAX_STEPS = 200
_TOLERANCE = 1e-11  # a smaller relative change in the summed loss counts as none


def best_constant(fit: Fit, loss: Callable[[np.ndarray, Floats], Floats]) -> float:
    """Search by values of the loss alone, since its derivatives may be stand-ins, or absent."""

    def total_at(score: float) -> float:
        total = fit.total(loss(fit.y, read_only(np.full((1, fit.n_rows), score))))
        return total if math.isfinite(total) else math.inf

    mean = fit.total(fit.y) / fit.n_rows
    with np.errstate(all="ignore"):  # the search leaves the loss's domain on purpose
        guesses = {score: total_at(score) for score in (mean, float(log(mean)) if mean > 0 else 0.0, 0.0)}
        best = min(guesses, key=guesses.__getitem__)
        least, width = guesses[best], max(fit.total(np.abs(fit.y - mean)) / fit.n_rows, abs(best)) or 1.0
        for _ in range(_MAX_STEPS):
            (lower, nearer), (higher, _) = sorted((total_at(s), s) for s in (best - width, best + width))
            tolerance = _TOLERANCE * abs(least) if least < math.inf else 0.0
            if lower < least - tolerance:
                least, best, width = lower, nearer, 2 * width
            elif higher <= least + tolerance:
                break
            else:
                width /= 4
    return best
