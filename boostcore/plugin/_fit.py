"""The state of one training run, as a loss sees it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostcore._base.numerics import Floats, as_floats, random_words, total
from boostcore._base.threads import current_team
from boostcore._core import vectors
from boostcore._trees.grower import TreeGrower, Trees
from boostcore._trees.update import Step, Update


class Objective(Protocol):
    """What a fit needs of its loss."""

    max_step: float | None

    def loss(self, y: np.ndarray, scores: Floats) -> Floats: ...


class Statistics(NamedTuple):
    """A loss's values at some scores, without sample weights. Only `loss` is required of a custom round."""

    loss: Floats  # (rows,)
    gradient: Any = None  # (classes, rows), and so are the rest
    hessian: Any = None
    coupling: Any = None


class Fit:
    """The training rows, their current scores, and the means to grow trees on them. Treat it as read-only."""

    scores: Floats  # (classes, rows)
    statistics: Statistics  # at `scores`; a round may overwrite its arrays

    def __init__(
        self,
        loss: Objective,
        get_grower: Callable[[], TreeGrower],
        y: np.ndarray,
        n_outputs: int,
        sample_weight: Floats | None,
        learning_rate: float,
        l2_regularization: float,
        seed: int,
        history: Sequence[dict[str, Any]] = (),
    ) -> None:
        self.y = read_only(y)
        self.n_rows = len(y)
        self.n_outputs = n_outputs  # classes, or 1 for regression
        self.outputs = np.arange(n_outputs)[n_outputs == 2 :]  # those that get a tree in a plain round
        self.sample_weight = None if sample_weight is None else read_only(sample_weight)  # with mean 1
        self.learning_rate = learning_rate
        self.l2_regularization = l2_regularization
        self.in_sample: NDArray[np.bool_] | None = None  # with `subsample`, this round's rows
        self.is_randomised = False  # whether the same statistics may give another tree next round
        self.history: list[dict[str, Any]] = list(history)  # a row for each finished round, with its notes
        self._is_continued = bool(history)
        self._loss = loss
        self._get_grower = get_grower
        self._seed = seed
        self._buffers: dict[str, Floats] = {}

    @property
    def round_index(self) -> int:
        """How many rounds are finished, those of `init_model` included."""
        return len(self.history)

    def grow(
        self,
        gradient: ArrayLike,
        hessian: ArrayLike,
        outputs: Sequence[int] | NDArray[Any] | None = None,
        *,
        bases: Sequence[int] | NDArray[Any] | None = None,
        coupling: ArrayLike | None = None,
        criterion: str = "squares",
        split_by: str = "hessian",
    ) -> Trees:
        """Grow a tree, in parallel, for each of `outputs`: on that class's row of the statistics.

        With `bases`, tree t raises class k = outputs[t] and lowers b = bases[t]: its gradient is g[k] - g[b]
        and its hessian h[k] + h[b] + 2 coupling[k] coupling[b].

        Criterion "squares" maximises the sum over leaves of G^2/H, or with split_by="rows" of G^2/n.
        Criterion "error" minimises the sum of |gradient| over rows whose sign differs from their leaf's.
        """
        check_shapes(self.scores.shape, gradient=gradient, hessian=hessian)
        return self._get_grower().grow(
            gradient,
            hessian,
            self.outputs if outputs is None else outputs,
            bases=bases,
            coupling=coupling,
            criterion=criterion,
            split_by=split_by,
            seed=self._round_seed,
        )

    def grow_on_classes(self, weights: ArrayLike, *, criterion: str = "gini") -> Trees:
        """Grow one tree that parts the classes under row weights, by "gini" or "error"."""
        check_shapes((self.n_rows,), weight=weights)
        grower, seed = self._get_grower(), self._round_seed
        return grower.grow_on_classes(self.y, self.n_outputs, weights, criterion=criterion, seed=seed)

    def grow_along(
        self,
        direction: ArrayLike,
        gradient: ArrayLike,
        hessian: ArrayLike,
        *,
        coupling: ArrayLike | None = None,
        split_by: str = "hessian",
    ) -> Trees:
        """Grow one tree on the first and second derivatives along a direction, a number for each score."""
        derivatives = self._as_derivatives(gradient, hessian, coupling)
        if not np.isfinite(direction).all():
            raise ValueError("the direction is NaN or infinite")
        if derivatives[1].min() < 0:  # the sum along the direction would hide it
            raise ValueError(f"the hessian is negative at row {derivatives[1].argmin() % self.n_rows}")
        slopes, curvatures = vectors.project(current_team(), as_floats(direction), *derivatives)
        return self._get_grower().grow(slopes, curvatures, [0], split_by=split_by, seed=self._round_seed)

    def solve_leaves(
        self, trees: Trees, gradient: ArrayLike, hessian: ArrayLike, *, coupling: ArrayLike | None = None
    ) -> Floats:
        """Each leaf's Newton step in all the scores at once, of shape (trees, leaves, classes)."""
        derivatives, weights = self._as_derivatives(gradient, hessian, coupling), self.sample_weight
        if self.in_sample is not None:
            weights = self.in_sample * (1.0 if weights is None else weights)
        steps = np.zeros((len(trees), self._get_grower().max_leaves, self.n_outputs))
        for tree, n_leaves in enumerate(trees.n_leaves.tolist()):
            leaves, out = trees.leaf_of_row(tree), steps[tree, :n_leaves]
            vectors.solve_leaves(current_team(), leaves, weights, self.l2_regularization, *derivatives, out)
        return steps

    def draw(self, count: int) -> Floats:
        """Random numbers between 0 and 1, which depend on `random_state` and the round alone."""
        return ((random_words(self._round_seed, -2, count) >> 12) + 0.5) * 2.0**-52

    def loss_after(self, step: Step) -> float:
        """The summed training loss that a step would leave, once clipped and shrunk."""
        trial = self.buffer("trial scores")
        Update(step, self.n_outputs, self._loss.max_step, self.learning_rate).apply(self.scores, trial)
        return self.total(self._loss.loss(self.y, trial))

    def total(self, values: Floats) -> float:
        """The sum of a value over the rows, times their sample weights."""
        check_shapes((self.n_rows,), loss=values)
        if self.sample_weight is None:
            return total(values)
        with np.errstate(over="ignore"):
            return total(values * self.sample_weight)

    def buffer(self, name: str) -> Floats:
        """Scratch space shaped like the scores, the same array for each name. A model does not keep it."""
        if name not in self._buffers:
            self._buffers[name] = np.zeros((self.n_outputs, self.n_rows))
            if self._is_continued:  # so that a loss that expects an earlier round's values fails
                self._buffers[name].fill(np.nan)
        return self._buffers[name]

    def exchange_buffer(self, name: str, array: Floats) -> Floats:
        """Take a buffer for good, leaving `array` in its place."""
        taken, self._buffers[name] = self.buffer(name), array
        return taken

    def _as_derivatives(self, gradient: Any, hessian: Any, coupling: Any) -> tuple[Floats, Floats, Any]:
        check_shapes(self.scores.shape, gradient=gradient, hessian=hessian)
        if coupling is not None:
            check_shapes(self.scores.shape, coupling=coupling)
        return as_floats(gradient), as_floats(hessian), None if coupling is None else as_floats(coupling)

    @property
    def _round_seed(self) -> int:
        return (self._seed * 0x9E3779B97F4A7C15 + self.round_index * 0xD1342543DE82EF95) % 2**64


def check_shapes(shape: tuple[int, ...], **arrays: Any) -> None:
    for name, array in arrays.items():
        if np.shape(array) != shape:
            axes = "(classes, rows)" if len(shape) == 2 else "(rows,)"
            found = "is missing" if array is None else f"has shape {np.shape(array)}"
            raise ValueError(f"the {name} {found}; it must have shape {axes} = {shape}")


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
