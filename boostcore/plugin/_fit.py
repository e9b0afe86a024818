"""The rows of one training run, as a loss sees them."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boostcore._base.checks import check_number
from boostcore._base.numerics import Floats, as_floats, random_shares, total
from boostcore._base.threads import current_team
from boostcore._core import centres, vectors
from boostcore._core.packing import Update
from boostcore._core.trees import Trees
from boostcore._trees.grower import TreeGrower
from boostcore._trees.update import Step, make_update
from boostcore.inputs import Rows, Target
from boostcore.plugin._formula import compile_formula

Result = TypeVar("Result")
_TRIAL = "trial scores"


class Objective(Protocol):
    """What a fit needs of its loss."""

    max_step: float | None

    def loss(self, y: np.ndarray, scores: Floats) -> Floats: ...
    def statistics(self, fit: "Fit", scores: Floats) -> "Statistics": ...


class Statistics(NamedTuple):
    """A loss's values at some scores, without sample weights. Only `loss` is required of a custom round."""

    loss: Floats  # (rows,)
    gradient: Any = None  # (outputs, rows), and so are the rest
    hessian: Any = None
    coupling: Any = None


def _refuse_to_grow() -> TreeGrower:
    raise ValueError("these rows are only measured, so no tree can be grown on them")


class Fit:
    """Some rows, their current scores, and in training the means to grow trees on them. It is read-only."""

    scores: Floats  # (outputs, rows)
    statistics: Statistics  # at `scores`; a round may overwrite its arrays

    def __init__(
        self,
        loss: Objective,
        rows: Rows,
        target: Target,
        get_grower: Callable[[], TreeGrower] = _refuse_to_grow,
        *,
        learning_rate: float = 1.0,
        l2_regularization: float = 0.0,
        seed: int = 0,
        history: Sequence[dict[str, Any]] = (),
    ) -> None:
        self.y = read_only(rows.y)
        self.n_rows = len(rows)
        self.n_classes = target.n_classes  # 0 unless y is classes
        self.n_outputs = target.n_outputs
        self.outputs = np.arange(
            target.is_mirrored, target.n_outputs
        )  # those that get a tree in a plain round
        self.sample_weight = None if rows.weights is None else read_only(rows.weights)  # with mean 1
        self.offset = None if rows.offset is None else read_only(rows.offset)  # the scores include it
        self.groups = None if rows.groups is None else read_only(rows.groups)
        self.learning_rate = learning_rate
        self.l2_regularization = l2_regularization
        self.in_sample: NDArray[np.bool_] | None = None  # with `subsample`, this round's rows
        self.is_randomised = False  # whether the same statistics may give another tree next round
        self.history: list[dict[str, Any]] = list(history)  # a row for each finished round, with its notes
        self._is_continued = bool(history)
        self._loss, self._target, self._get_grower, self._seed = loss, target, get_grower, seed
        self._buffers: dict[str, Floats] = {}
        self._cache: dict[Any, Any] = {}
        self._results: dict[Any, list[Floats]] = {}

    @property
    def round_index(self) -> int:
        """How many rounds are finished, those of `init_model` included."""
        return len(self.history)

    @property
    def is_monotone(self) -> bool:
        """Whether there are monotone constraints, under which only `grow` can grow trees."""
        return self._get_grower().monotone is not None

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
        return grower.grow_on_classes(self.y, self.n_classes, weights, criterion=criterion, seed=seed)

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
        self._get_grower().refuse_monotone()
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
        """Each leaf's Newton step in all the scores at once, of shape (trees, leaves, outputs)."""
        derivatives, weights = self._as_derivatives(gradient, hessian, coupling), self._sampled_weights()
        steps = np.zeros((len(trees), trees._max_leaves, self.n_outputs))
        for tree, n_leaves in enumerate(trees.n_leaves.tolist()):
            leaves, out = trees.leaf_of_row(tree), steps[tree, :n_leaves]
            vectors.solve_leaves(current_team(), leaves, weights, self.l2_regularization, *derivatives, out)
        return steps

    def leaf_quantiles(self, trees: Trees, values: ArrayLike, levels: ArrayLike) -> Floats:
        """Each leaf's weighted quantile of the values, which are shaped like the scores.

        There is one level, or one for each output. The result has shape (trees, leaves).
        """
        each = np.zeros(self.n_outputs) + np.asarray(levels)
        return self._centres(centres.find_quantiles, trees, values, lambda output: (each[output],))

    def leaf_clipped_means(self, trees: Trees, values: ArrayLike, reach: float) -> Floats:
        """As `leaf_quantiles`, for the c where the weighted sum of clip(value - c, -reach, reach) is l2 c."""
        arguments = check_number("reach", reach), self.l2_regularization
        return self._centres(centres.find_clipped_means, trees, values, lambda _: arguments)

    def quantile(self, values: ArrayLike, level: float) -> float:
        """The weighted quantile of a value for each row."""
        check_shapes((self.n_rows,), value=values)
        leaves, out = np.zeros(self.n_rows, np.uint16), np.empty(1)
        centres.find_quantiles(current_team(), leaves, self.sample_weight, as_floats(values), level, out)
        return float(out[0])

    def draw(self, count: int) -> Floats:
        """Random numbers between 0 and 1, which depend on `random_state` and the round alone."""
        return random_shares(self._round_seed, -2, count)

    def loss_after(self, step: Step) -> float:
        """The summed training loss that a step would leave, once clipped and shrunk."""
        return self.total(self._losses(self._try(self._make_update(step))))

    def total(self, values: Floats) -> float:
        """The sum of a value over the rows, times their sample weights."""
        check_shapes((self.n_rows,), loss=values)
        if self.sample_weight is None:
            return total(values)
        with np.errstate(over="ignore"):
            return total(values * self.sample_weight)

    def buffer(self, name: str, shape: tuple[int, ...] | None = None) -> Floats:
        """Scratch space, by default shaped like the scores: the same array for each name. It is not saved."""
        if name not in self._buffers:
            self._buffers[name] = np.zeros(shape or (self.n_outputs, self.n_rows))
            if self._is_continued:  # so that a loss that expects an earlier round's values fails
                self._buffers[name].fill(np.nan)
        return self._buffers[name]

    def cached(self, function: Callable[["Fit"], Result]) -> Result:
        """`function(fit)`, called once for these rows. It must depend on neither the scores nor the state."""
        key = _identity(function)
        if key not in self._cache:
            self._cache[key] = function(self)
        return self._cache[key]

    def compute(self, formula: Callable[..., Any], *arrays: ArrayLike, **numbers: float) -> list[Floats]:
        """The results of `formula(*arrays, **numbers)`, worked out by all threads in one compiled pass.

        The formula is elementwise NumPy, and depends on its arguments alone. The arrays are broadcast to the
        scores' shape. The results have it too, and the next call with this formula overwrites them.
        """
        if not arrays:
            raise ValueError("a formula needs an array")
        program = compile_formula(formula, len(arrays), tuple(numbers.items()))
        key = getattr(formula, "__code__", formula), program.n_outputs
        if key not in self._results:
            self._results[key] = list(np.empty((program.n_outputs, self.n_outputs, self.n_rows)))
        program.run(current_team(), list(map(self._like_scores, arrays)), self._results[key])
        return self._results[key].copy()

    def _like_scores(self, values: ArrayLike) -> Floats:
        array, shape = as_floats(values), (self.n_outputs, self.n_rows)
        if array.shape == shape or (1, *array.shape) == shape:
            return array
        return as_floats(np.broadcast_to(array, shape))

    def _losses(self, scores: Floats) -> Floats:
        """Each row's loss at other scores, leaving the arrays of `statistics` as they are."""
        scores = read_only(scores)
        if not getattr(self._loss.loss, "is_derived", False):
            return self._loss.loss(self.y, scores)
        return self._loss.statistics(self.cached(Fit._with_own_buffers), scores).loss

    def _with_own_buffers(self) -> "Fit":
        twin = copy.copy(self)
        twin._buffers, twin._cache, twin._results = {}, {}, {}
        return twin

    def _make_update(self, step: Step, share: float = 1.0) -> Update:
        if step.trees._grower is not self._get_grower():
            raise ValueError("the trees were grown on other rows")
        return make_update(
            step, self._target, self._loss.max_step, self.learning_rate * share, self.l2_regularization
        )

    def _try(self, update: Update) -> Floats:
        """The scores after an update, in an array that the next try overwrites."""
        trial = self.buffer(_TRIAL)
        update.apply(current_team(), self.scores, trial)
        return trial

    def _keep_try(self, unneeded: Floats) -> None:
        """Leave the last try's array to the caller, and use another from now on."""
        self._buffers[_TRIAL] = unneeded

    def _sampled_weights(self) -> Floats | None:
        if self.in_sample is None:
            return self.sample_weight
        return self.in_sample * (1.0 if self.sample_weight is None else self.sample_weight)

    def _centres(
        self,
        find: Callable[..., None],
        trees: Trees,
        values: Any,
        arguments: Callable[[int], tuple[float, ...]],
    ) -> Floats:
        check_shapes(self.scores.shape, value=values)
        values, weights = as_floats(values), self._sampled_weights()
        found = np.zeros((len(trees), trees._max_leaves))
        for tree, (k, n_leaves) in enumerate(
            zip(trees.outputs.tolist(), trees.n_leaves.tolist(), strict=True)
        ):
            leaves = trees.leaf_of_row(tree)
            find(current_team(), leaves, weights, values[k], *arguments(k), found[tree, :n_leaves])
        return found

    def _as_derivatives(self, gradient: Any, hessian: Any, coupling: Any) -> tuple[Floats, Floats, Any]:
        check_shapes(self.scores.shape, gradient=gradient, hessian=hessian)
        if coupling is not None:
            check_shapes(self.scores.shape, coupling=coupling)
        return as_floats(gradient), as_floats(hessian), None if coupling is None else as_floats(coupling)

    @property
    def _round_seed(self) -> int:
        return (self._seed * 0x9E3779B97F4A7C15 + self.round_index * 0xD1342543DE82EF95) % 2**64


def _identity(function: Any) -> tuple[Any, ...]:
    """A lambda is a new object at each mention, so it is known by its code and the plain values it holds."""
    if isinstance(function, partial):
        code, held = _identity(function.func), [*function.args, *function.keywords.values()]
    else:
        code, cells = getattr(function, "__code__", function), getattr(function, "__closure__", None) or ()
        held = [*(cell.cell_contents for cell in cells), *(getattr(function, "__defaults__", None) or ())]
    return code, *(value for value in held if isinstance(value, (int, float, str, np.generic)))


def check_shapes(shape: tuple[int, ...], **arrays: Any) -> None:
    for name, array in arrays.items():
        if (array.shape if type(array) is np.ndarray else np.shape(array)) != shape:
            axes = "(outputs, rows)" if len(shape) == 2 else "(rows,)"
            found = "is missing" if array is None else f"has shape {np.shape(array)}"
            raise ValueError(f"the {name} {found}; it must have shape {axes} = {shape}")


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.setflags(write=False)
    return view
