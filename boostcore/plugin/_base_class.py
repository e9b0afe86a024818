"""The adaptive-base-class (abc) round, which gives any loss on class scores an abc form."""

from dataclasses import dataclass

import numpy as np

from boostcore import limits
from boostcore._base.checks import check_integer, is_integer
from boostcore._trees.update import Step, Stop
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import Loss

# The base takes the sum of K - 1 steps that each assume it alone moves. With more classes than this, that
# overshoots so often that the plain round takes the place of all candidates but one.
_MANY_CLASSES = 30


@dataclass(kw_only=True)
class BaseClassSearch(Loss):
    """Each round, every other class gets a tree against the base class that lowers the loss most.

    Put it before the plain loss among a dataclass's bases. That loss must not change when a constant is
    added to all of a row's scores.

    search   Which classes are tried as the base: "all", or a number of those with the largest loss, or
             "auto". That tries the two with the largest loss and a third in rotation. With more than 30
             classes it tries only the one with the largest loss, and takes a plain round if that is better.
    gap      How many rounds keep the last base class between two searches.
    warmup   How many plain rounds come before the first search.
    """

    search: str | int = "auto"
    gap: int = 0
    warmup: int = 0

    needs_coupling = True

    def __post_init__(self) -> None:
        if is_integer(self.search):
            check_integer("search", self.search, 1)
        elif not isinstance(self.search, str) or self.search not in ("auto", "all"):
            raise ValueError(f'search must be "auto", "all" or a number of classes, not {self.search!r}')
        check_integer("gap", self.gap, 0)
        check_integer("warmup", self.warmup, 0)
        getattr(super(), "__post_init__", lambda: None)()

    def round(self, fit: Fit) -> Step | Stop:
        if not fit.n_outputs == fit.n_classes > 2 or fit.round_index < self.warmup:
            return super().round(fit)
        candidates = self.candidates(fit)
        # The tree for (b, k) is the negative of the tree for (k, b), so each pair is grown once.
        pairs = np.zeros((fit.n_outputs, fit.n_outputs), bool)
        pairs[candidates] = pairs[:, candidates] = True
        outputs, bases = np.tril(pairs, -1).nonzero()
        # Checked again, because a subclass may choose more candidates than `search` says.
        limits.check_limit("class pairs times rows", len(outputs) * fit.n_rows, limits.MAX_SCORE_CELLS)

        _, gradient, hessian, coupling = fit.statistics
        if coupling is None:
            # The most curvature that a convex loss could have along a pair.
            coupling = np.sqrt(np.abs(hessian))
        trees = fit.grow(gradient, hessian, outputs, bases=bases, coupling=coupling, split_by=self.split_by)
        values = self.leaf_values(fit, trees)
        steps = []
        for base in candidates:
            chosen = np.flatnonzero((outputs == base) | (bases == base))
            steps.append(Step(trees.take(chosen), values[chosen], {"base_class": base}))
        if self._plain_round_competes(fit):
            plain = super().round(fit)
            steps += [plain] if isinstance(plain, Step) else []
        return steps[0] if len(steps) == 1 else min(steps, key=fit.loss_after)

    def count_trees_grown(self, n_outputs: int) -> int:
        automatic = 1 if n_outputs > _MANY_CLASSES else 3
        n_bases = min(
            n_outputs, int({"all": n_outputs, "auto": automatic}.get(str(self.search), self.search))
        )
        return n_bases * n_outputs - n_bases * (n_bases + 1) // 2

    def candidates(self, fit: Fit) -> list[int]:
        """The classes to try as this round's base, in ascending order."""
        n_searches, rounds_since_search = divmod(fit.round_index - self.warmup, self.gap + 1)
        last_base = fit.history[-1].get("base_class", -1) if fit.history else -1
        if rounds_since_search and last_base in range(fit.n_outputs):
            return [int(last_base)]
        if self.search == "all":
            return list(range(fit.n_outputs))
        losses = fit.statistics.loss if fit.sample_weight is None else fit.statistics.loss * fit.sample_weight
        worst_first = np.argsort(-np.bincount(fit.y, losses, fit.n_outputs), kind="stable").tolist()
        if self._plain_round_competes(fit):
            return worst_first[:1]
        if self.search == "auto":
            return sorted({*worst_first[:2], n_searches % fit.n_outputs})
        return sorted(worst_first[: int(self.search)])

    def _plain_round_competes(self, fit: Fit) -> bool:
        return self.search == "auto" and fit.n_outputs > _MANY_CLASSES
