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
        return Step(trees, fit.solve_leaves(trees, gradient, hessian, coupling=coupling))

    def count_trees_grown(self, n_outputs: int) -> int:
        return 1

    def direction(self, fit: Fit) -> Floats:
        """The mix of the scores that this round's splits are chosen for: a random half against the rest."""
        direction = fit.draw(fit.n_outputs).argsort(kind="stable") % 2 - fit.n_outputs // 2 / fit.n_outputs
        return direction / math.sqrt(total(direction * direction))
