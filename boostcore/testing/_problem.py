"""The small, seeded problems that a loss is checked on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boostcore._base.checks import RowError, check_integer
from boostcore._base.numerics import Floats
from boostcore._base.threads import current_team
from boostcore._training.state import StateLog
from boostcore._trees.grower import TreeGrower
from boostcore.inputs import CLASSIFICATION, MULTILABEL, Rows, Target
from boostcore.inputs._vectors import renumber
from boostcore.plugin._fit import Fit, Statistics, read_only
from boostcore.plugin._loss import Loss, has_state, with_state

Targets = Callable[[Floats], Any]
_GROUP_SIZE = 6  # half the rows are then whole groups
# Tried in turn on real numbers, until the loss accepts the result.
_USUAL_TARGETS: tuple[Targets, ...] = (
    lambda y: y,
    np.exp,
    lambda y: np.floor(y + 2).clip(0, 4),
    lambda y: 1 / (1 + np.exp(-y)),
)


def require(condition: Any, message: str) -> None:
    """An assert that `python -O` leaves in."""
    if not condition:
        raise AssertionError(message)


@dataclass(frozen=True)
class Problem:
    target: Target
    X: Floats
    y: np.ndarray
    weights: Floats
    groups: np.ndarray | None
    scores: Floats  # random, since many wrong formulas are right at zero

    @classmethod
    def draw(cls, loss: Loss, width: int, targets: Targets | None) -> "Problem":
        """`width` is the number of classes or of y's columns, unless `targets` makes several of one."""
        rng = np.random.default_rng(width)
        n_rows = 120 + 24 * width
        X = rng.normal(size=(n_rows, 3))
        y = X[:, 0] + 0.5 * X[:, 1] + 0.3 * rng.normal(size=n_rows)
        if loss.task == CLASSIFICATION:
            target, y = (
                Target.plain(np.arange(width)),
                (y.argsort().argsort() * width // n_rows).astype(np.int32),
            )
        else:
            if width > 1 and (targets is None or loss.n_targets is None):
                y = y[:, None] + rng.normal(size=(n_rows, width))
            target, y = _make_targets(loss, y, targets)
        target = replace(
            target, n_outputs=check_integer("count_outputs()", loss.count_outputs(target.width), 1)
        )
        scores = rng.normal(scale=1.5, size=(target.n_outputs, n_rows))
        groups = renumber(rng.permutation(n_rows) // _GROUP_SIZE) if loss.depends_on == "group" else None
        return cls(target, X, read_only(y), rng.uniform(0.5, 1.5, n_rows), groups, read_only(scores))

    def __str__(self) -> str:
        return str(self.target).replace("regression on ", "").replace("regression", "real targets")

    def __len__(self) -> int:
        return len(self.X)

    @property
    def n_outputs(self) -> int:
        return self.target.n_outputs

    def take(self, rows: np.ndarray) -> "Problem":
        y, scores = (read_only(array.take(rows, axis=-1)) for array in (self.y, self.scores))
        groups = None if self.groups is None else renumber(self.groups[rows])
        return Problem(self.target, self.X[rows], y, self.weights[rows], groups, scores)

    def fit(self, loss: Loss, *, is_weighted: bool = False, offset: Floats | None = None) -> Fit:
        weights = self.weights / self.weights.mean() if is_weighted else None

        def get_grower() -> TreeGrower:
            return TreeGrower(self.X, [False] * 3, current_team(), sample_weight=weights, max_leaf_nodes=2)

        rows = Rows(self.X, self.y, weights, offset=offset, groups=self.groups)
        fit = Fit(loss, rows, self.target, get_grower, learning_rate=loss.learning_rate)
        fit.scores = self.scores
        return fit

    def started(self, loss: Loss) -> Loss:
        """The loss in its first state."""
        if has_state(loss):
            loss = with_state(loss, {})
            StateLog(loss, self.fit(loss), None)
        return loss

    def losses(self, loss: Loss, scores: Floats | None = None, *, is_weighted: bool = False) -> Floats:
        return np.array(
            self.fit(loss, is_weighted=is_weighted)._losses(self.scores if scores is None else scores)
        )

    def statistics(self, loss: Loss, *, is_weighted: bool = False) -> Statistics:
        """What the loss would hand to a round at these scores, as arrays."""
        statistics = loss.statistics(self.fit(loss, is_weighted=is_weighted), self.scores)
        require(isinstance(statistics, Statistics), "statistics() must return a Statistics")
        return Statistics(
            np.asarray(statistics.loss), *(a if a is None else np.asarray(a) for a in statistics[1:])
        )


def _make_targets(loss: Loss, numbers: Floats, given: Targets | None) -> tuple[Target, np.ndarray]:
    usual = (lambda y: y > 0,) if loss.task == MULTILABEL else _USUAL_TARGETS
    for make in usual if given is None else [given]:
        target, y = Target.of_numbers(loss.task, make(numbers), len(numbers))
        require(
            loss.n_targets in (None, target.n_columns),
            f"it takes {loss.n_targets} column(s) of y, but `targets` gives {target.n_columns}",
        )
        try:
            loss.check_targets(read_only(y))
        except RowError as error:
            requirement = error.requirement
        else:
            return target, y
    raise AssertionError(
        f"it refuses the targets ({requirement}). Pass a function that makes some as `targets`"
    )
