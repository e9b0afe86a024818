"""The round with vector leaves, which gives any loss with several scores a vector form."""

import math

import numpy as np

from boostcore._base.numerics import Floats, total
from boostcore._trees.update import Step, Stop
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import Loss


class VectorLeaves(Loss):
    """Each round grows one tree for all scores, and each leaf takes a Newton step in all of them.

    Put it before the plain loss among a dataclass's bases. If that loss gives no coupling, its hessian is
    taken to be diagonal. Under monotone constraints, the plain loss's round is used.
    """

    needs_coupling = True

    def round(self, fit: Fit) -> Step | Stop:
        if len(fit.outputs) == 1 or fit.is_monotone:
            return super().round(fit)
        _, gradient, hessian, coupling = fit.statistics
        trees = fit.grow_along(
            self.direction(fit), gradient, hessian, coupling=coupling, split_by=self.split_by
        )
        if trees.n_leaves[0] == 1:
            # The classes that a split would part may cancel within each half, and training would end here.
            uneven = _unit(fit, fit.draw(fit.n_outputs))
            trees = fit.grow_along(uneven, gradient, hessian, coupling=coupling, split_by=self.split_by)
        return Step(trees, fit.solve_leaves(trees, gradient, hessian, coupling=coupling))

    def count_trees_grown(self, n_outputs: int) -> int:
        return 1

    def direction(self, fit: Fit) -> Floats:
        """The mix of the scores that this round's splits are chosen for: a random half against the rest."""
        draws = fit.draw(fit.n_outputs)
        is_on_classes = fit.n_outputs == fit.n_classes
        return _unit(fit, draws.argsort(kind="stable") % 2.0 if is_on_classes else np.sign(draws - 0.5))


def _unit(fit: Fit, direction: np.ndarray) -> Floats:
    if fit.n_outputs == fit.n_classes:  # raising all classes alike changes nothing
        direction = direction - total(direction) / len(direction)
    return direction / math.sqrt(total(direction * direction))
