"""Multi-label classification: each label has a score of its own, its log-odds, and a tree in each round."""

import numpy as np

from boostcore.plugin import Fit, Floats, MultiLabelLoss, Statistics, cross_entropy, sum_classes
from boostcore_losses.overrides import unless_overridden


class MultiLabel(MultiLabelLoss):
    """Newton steps on the sum of the labels' log losses."""

    @unless_overridden
    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        # Each label of each row is a choice between two classes, whose scores are zero and the label's.
        pairs, gradient, hessian = (
            fit.buffer(name, (2, scores.size)) for name in ("pairs", "gradient", "hessian")
        )
        pairs[0], pairs[1] = 0, np.ravel(scores)
        losses = cross_entropy(np.ravel(fit.y), pairs, gradient=gradient, hessian=hessian)
        losses, gradient, hessian = (
            array.reshape(scores.shape) for array in (losses, gradient[1], hessian[1])
        )
        return Statistics(sum_classes(losses), gradient, hessian)
