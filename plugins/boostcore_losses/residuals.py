"""What the regression losses share."""

import numpy as np

from boostcore.plugin import Fit, Floats, Statistics

# A row's loss, gradient and hessian. A hessian of 1 makes splits fit the gradient by plain least squares.
Terms = tuple[Floats, Floats, Floats | float]


def remainders(fit: Fit) -> Floats:
    """What the offset leaves of the targets, shaped like the scores."""
    return np.broadcast_to(fit.y, (fit.n_outputs, fit.n_rows)) if fit.offset is None else fit.y - fit.offset


def residuals(fit: Fit) -> Floats:
    return fit.compute(np.subtract, fit.y, fit.scores)[0]


def one_score(terms: list[Floats]) -> Statistics:
    loss, gradient, hessian = terms
    return Statistics(loss[0], gradient, hessian)
