"""The round with vector leaves, which gives any loss on class scores a vector form."""

import math

from boostcore._base.numerics import Floats, total
from boostcore._trees.update import Step, Stop
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import Loss


class VectorLeaves(Loss):
    """Each round grows one tree for all classes, and each leaf takes a Newton step in all of them.

    Put it before the plain loss among a dataclass's bases. If that loss gives no coupling, its hessian is
    taken to be diagonal.
    """

    needs_coupling = True

    def round(self, fit: Fit) -> Step | Stop:
        if fit.n_outputs <= 2:
            return super().round(fit)
        _, gradient, hessian, coupling = fit.statistics
        trees = fit.grow_along(
            self.direction(fit), gradient, hessian, coupling=coupling, split_by=self.split_by
        )
        if trees.n_leaves[0] == 1:
            # The classes that a split would part may cancel within each half, and training would end here.
            uneven = _centred_unit(fit.draw(fit.n_outputs))
            trees = fit.grow_along(uneven, gradient, hessian, coupling=coupling, split_by=self.split_by)
        return Step(trees, fit.solve_leaves(trees, gradient, hessian, coupling=coupling))

    def count_trees_grown(self, n_outputs: int) -> int:
        return 1

    def direction(self, fit: Fit) -> Floats:
        """The mix of the scores that this round's splits are chosen for: a random half against the rest."""
        return _centred_unit(fit.draw(fit.n_outputs).argsort(kind="stable").astype(float) % 2)


def _centred_unit(direction: Floats) -> Floats:
    centred = direction - total(direction) / len(direction)
    return centred / math.sqrt(total(centred * centred))
