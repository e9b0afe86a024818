"""What the regression losses in the targets' own units share."""

import numpy as np

from boostcore.plugin import Fit, Floats


def remainders(fit: Fit) -> Floats:
    """What the offset leaves of the targets, shaped like the scores."""
    return np.broadcast_to(fit.y, (fit.n_outputs, fit.n_rows)) if fit.offset is None else fit.y - fit.offset


def ones(fit: Fit) -> Floats:
    """A hessian that makes splits fit the gradient by plain least squares. A round may overwrite it."""
    hessian = fit.buffer("hessian")
    hessian.fill(1)
    return hessian
