"""The loss contract: targets, statistics, leaf rule, round, start, state and link, with their defaults."""

import copy
import inspect
import math
import warnings
from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

import numpy as np

from boostcore._base.link import Link
from boostcore._base.numerics import Floats, as_floats, log, total
from boostcore._core.trees import Trees
from boostcore._trees.update import Step, Stop
from boostcore.inputs import CLASSIFICATION, MULTILABEL, REGRESSION, Rows, Target
from boostcore.plugin._constant import starting_constants
from boostcore.plugin._fit import Fit, Statistics, check_shapes, read_only

CONTRACT_VERSION = 1
_LINK_OF_TASK = {CLASSIFICATION: "softmax", REGRESSION: "identity", MULTILABEL: "sigmoid"}
_DERIVING = ContextVar("deriving", default=False)  # a `statistics` may itself call what is not defined
REQUIRED = inspect.Parameter.empty
ZERO_HESSIAN = (
    "the hessian is zero on every row, so it cannot size a step. "
    'Return a positive stand-in, such as ones, and declare surrogates = ("hessian",)'
)


class Loss:
    """A classification loss. Define `loss` and `derivatives`, or `statistics`; the rest is optional.

    Scores have shape (outputs, rows), by default one for each class. `y` holds class numbers. Ignore sample
    weights: boostcore applies them. Parameters are the constructor's arguments, kept as attributes of the
    same names, as in a dataclass. One object may serve many fits, so it changes none of its attributes.
    """

    # Fixed, not CONTRACT_VERSION: a plugin that names no contract was written for the first.
    contract_version: int = 1
    task: str = CLASSIFICATION  # set by the base class
    n_targets: int | None = 1  # the columns of y, or None for any number
    depends_on: str = "row"  # a row's loss needs that row alone, or its "group", or "all" rows
    state: Mapping[str, Any] = MappingProxyType({})  # each fit has its own, from `start_state` and its steps

    # Defaults for the training parameters of the same names.
    tuning: str = "quick"  # or "off", if those who name this loss expect the defaults below
    max_leaf_nodes: int = 20
    learning_rate: float = 0.1
    min_samples_leaf: int = 10
    l2_regularization: float = 1.0  # with 0, leaves grow overconfident once the training rows are fitted

    init: str = "prior"  # or "zero"
    split_by: str = "hessian"  # or "rows", for gains of G^2/n
    max_step: float | None = 4.0  # leaves are clipped to this before shrinkage
    halves_steps: bool = True  # while they would raise the training loss
    converged_at: float = 1e-14  # training stops when the summed loss is no more than this
    stops_on: str = "eval_loss"  # or "eval_error": what early stopping follows
    calibrates_by: str | None = "scale"  # or "shift", "total" or None: how tuning corrects the scores
    has_monotone_link: bool = False  # whether its own `probabilities` allow monotone constraints
    centres_scores: bool = False  # whether decision_function subtracts each row's mean score
    needs_coupling: bool = False  # whether its round uses the coupling, which `statistics` may otherwise skip
    surrogates: tuple[str, ...] = ()  # of "gradient" and "hessian", those that are not the loss's derivatives

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        """Each row's loss, of shape (rows,)."""
        return self._derive(y, scores, "a loss must define loss(y, scores)").loss

    loss.is_derived = True  # type: ignore[attr-defined]

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, ...]:
        """The loss's gradient (p - y for the log loss) and its hessian's diagonal, shaped like the scores.

        A third array c, the coupling, may follow if the second derivative in classes j and k is -c[j] * c[k].
        """
        _, *arrays = self._derive(y, scores, "a loss must define derivatives(y, scores), or statistics")
        return tuple(array for array in arrays if array is not None)

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        """All that a round needs. Define it in place of the two above to share work, or to see `fit`."""
        losses, derivatives = self.loss(fit.y, scores), self.derivatives(fit.y, scores)
        if not isinstance(derivatives, (tuple, list)) or len(derivatives) not in (2, 3):
            raise ValueError("derivatives() must return (gradient, hessian) or (gradient, hessian, coupling)")
        return Statistics(losses, *derivatives)

    def leaf_values(self, fit: Fit, trees: Trees) -> Floats:
        """The values before clipping and shrinkage, of shape (trees, leaves). By default -G / (H + l2)."""
        if not fit.round_index and lacks_curvature(fit):
            warnings.warn(f"in {type(self).__name__}, {ZERO_HESSIAN}", stacklevel=2)
        # The K trees of a round that have no base each assume that the other scores stand still.
        share = (fit.n_outputs - 1) / fit.n_outputs if fit.n_outputs == fit.n_classes else 1.0
        return trees.newton_steps(fit.l2_regularization, share)

    def round(self, fit: Fit) -> Step | Stop:
        """Grow one round's trees. By default one for each score, or a single one for two classes."""
        trees = fit.grow(fit.statistics.gradient, fit.statistics.hessian, split_by=self.split_by)
        return Step(trees, self.leaf_values(fit, trees))

    def check_targets(self, y: np.ndarray) -> None:
        """Refuse targets outside the loss's range, with `check_rows`. They are finite already."""

    def count_outputs(self, width: int) -> int:
        """The scores that a row has, given the number of classes or of y's columns."""
        return width

    def count_trees_grown(self, n_outputs: int) -> int:
        """The most trees that one call of `fit.grow` is asked for, so that limits are checked in advance."""
        return n_outputs

    def start(self, fit: Fit) -> Floats:
        """The scores before the first round, of shape (outputs,). Any offset is added to them."""
        if self.init == "zero" or fit.offset is not None or fit.n_outputs != fit.n_classes:
            return np.zeros(fit.n_outputs)
        weights = np.bincount(fit.y, fit.sample_weight, fit.n_outputs)
        # Classes that differ only by the rounding of their weights are tied, or rounding would pick a winner.
        ranked, rounding = np.sort(weights), 2.0**-34 + fit.n_rows * 2.0**-52
        distinct = ranked[np.diff(ranked, append=np.inf) > rounding * ranked]
        logs = log(distinct[np.searchsorted(distinct, weights)])
        return logs - total(logs) / len(logs)

    def start_state(self, fit: Fit) -> Mapping[str, Any]:
        """The first `state`: numbers, flat arrays, or arrays shaped like the scores, by name."""
        return {}

    def link(self, n_outputs: int) -> Link | None:
        """The standard link, or None to have `probabilities` called instead."""
        overrides_probabilities = type(self).probabilities is not Loss.probabilities
        return None if overrides_probabilities else Link(_LINK_OF_TASK[self.task])

    def probabilities(self, scores: Floats) -> Floats:
        """Override this for a link that is not standard. A saved model then needs the plugin to predict."""
        link = self.link(len(scores))
        if link is None:
            raise NotImplementedError("a loss with no standard link must define probabilities(scores)")
        return link(scores)

    def row_weights(self, y: np.ndarray, scores: Floats) -> Floats:
        """How much each row weighs, up to a common factor, for `diagnostics`. By default its loss."""
        return self.loss(y, scores)

    def get_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in parameter_names(type(self))}

    @property
    def is_regression(self) -> bool:
        return self.task == REGRESSION

    def _derive(self, y: np.ndarray, scores: Floats, if_undefined: str) -> Statistics:
        """The statistics of unweighted rows in one group, for a loss that defines nothing else."""
        statistics = inspect.unwrap(type(self).statistics)
        if statistics is Loss.statistics or _DERIVING.get():
            raise NotImplementedError(if_undefined)
        scores = as_floats(scores)
        classes = np.arange(len(scores)) if self.task == CLASSIFICATION else None
        rows = Rows(None, np.asarray(y), groups=np.zeros(scores.shape[1], np.intp))
        token = _DERIVING.set(True)
        try:
            return statistics(self, Fit(self, rows, Target(self.task, len(scores), classes)), scores)
        finally:
            _DERIVING.reset(token)


class RegressionLoss(Loss):
    """A loss for real-valued targets. y has shape (rows,), or (columns, rows) if it has several columns."""

    task = REGRESSION
    max_step: float | None = None
    converged_at = -math.inf  # targets come in any units, so no loss is small in itself
    calibrates_by: str | None = None

    def start(self, fit: Fit) -> Floats:
        return np.zeros(fit.n_outputs) if self.init == "zero" else starting_constants(fit)


class MultiLabelLoss(Loss):
    """A loss for labels that each row has or lacks. y holds 0 or 1, in the shape that a regression's has."""

    task = MULTILABEL
    n_targets = None

    def start(self, fit: Fit) -> Floats:
        if self.init == "zero" or fit.offset is not None or fit.n_outputs != len(np.atleast_2d(fit.y)):
            return np.zeros(fit.n_outputs)
        having = np.array([fit.total(label) for label in np.atleast_2d(fit.y)])
        # A label that no row has, or every row, counts as half a row short of that.
        having = np.where(np.ptp(np.atleast_2d(fit.y), axis=1), having, having.clip(0.5, fit.n_rows - 0.5))
        return log(having) - log(fit.n_rows - having)


def linked_shape(target: Target, scores: Floats, linked: Floats) -> tuple[int, int]:
    """The shape that `probabilities` must give. A regression may predict fewer numbers than it has scores."""
    if target.task != REGRESSION:
        return target.width, scores.shape[1]
    n_given = len(np.atleast_2d(linked))
    return n_given if 0 < n_given < len(scores) else len(scores), scores.shape[1]


def apply_own_link(loss: Loss, target: Target, scores: Floats) -> Floats:
    linked = np.asarray(loss.probabilities(scores.copy()), np.float64)
    check_shapes(linked_shape(target, scores, linked), **{"result of probabilities()": linked})
    if np.isnan(linked).any():
        raise ValueError("the result of probabilities() is NaN")
    return linked


def has_state(loss: Loss) -> bool:
    return type(loss).start_state is not Loss.start_state


def with_state(loss: Loss, state: Mapping[str, Any]) -> Loss:
    """A copy for one fit or one model, whose state cannot be changed in place."""
    bound = copy.copy(loss)
    set_state(bound, state)
    return bound


def set_state(loss: Loss, state: Mapping[str, Any]) -> None:
    vars(loss)["state"] = {
        name: read_only(value) if np.ndim(value) else float(value) for name, value in state.items()
    }


def lacks_curvature(fit: Fit) -> bool:
    _, gradient, hessian, _ = fit.statistics
    first = fit.outputs[0]
    if gradient is None or hessian is None:
        return False
    return not np.any(hessian[first:]) and bool(np.any(gradient[first:]))


def parameter_defaults(loss_type: type[Loss]) -> dict[str, Any]:
    """The constructor's parameters. One that must be given has the default REQUIRED."""
    parameters = inspect.signature(loss_type).parameters.values()
    return {p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def parameter_names(loss_type: type[Loss]) -> list[str]:
    return list(parameter_defaults(loss_type))
