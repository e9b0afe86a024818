"""The loss contract: statistics, leaf rule, round, start and link, with their defaults."""

import inspect
import math
import warnings
from typing import Any

import numpy as np

from boostcore._base.link import Link
from boostcore._base.numerics import Floats, log, total
from boostcore._trees.grower import Trees
from boostcore._trees.update import Step, Stop
from boostcore.plugin._constant import starting_constant
from boostcore.plugin._fit import Fit, Statistics

CONTRACT_VERSION = 1
REQUIRED = inspect.Parameter.empty
ZERO_HESSIAN = (
    "the hessian is zero on every row, so it cannot size a step. "
    'Return a positive stand-in, such as ones, and declare surrogates = ("hessian",)'
)


class Loss:
    """A classification loss. Define `loss` and `derivatives`; override the rest as needed.

    Scores have shape (classes, rows), also for two classes, and `y` holds class numbers. Ignore sample
    weights: boostcore applies them. Parameters are the constructor's arguments, kept as attributes of the
    same names, as in a dataclass. One object may serve many fits, so it keeps no other state.
    """

    # Fixed, not CONTRACT_VERSION: a plugin that names no contract was written for the first.
    contract_version: int = 1
    is_regression: bool = False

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
    centres_scores: bool = False  # whether decision_function subtracts each row's mean score
    needs_coupling: bool = False  # whether its round uses the coupling, which `statistics` may otherwise skip
    surrogates: tuple[str, ...] = ()  # of "gradient" and "hessian", those that are not the loss's derivatives

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        """Each row's loss, of shape (rows,)."""
        raise NotImplementedError("a loss must define loss(y, scores)")

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, ...]:
        """The loss's gradient (p - y for the log loss) and its hessian's diagonal, shaped like the scores.

        A third array c, the coupling, may follow if the second derivative in classes j and k is -c[j] * c[k].
        """
        raise NotImplementedError("a loss must define derivatives(y, scores), or its own statistics")

    def statistics(self, fit: Fit, scores: Floats) -> Statistics:
        """All that the next round needs. Override it to share work between the loss and its derivatives."""
        losses, derivatives = self.loss(fit.y, scores), self.derivatives(fit.y, scores)
        if not isinstance(derivatives, (tuple, list)) or len(derivatives) not in (2, 3):
            raise ValueError("derivatives() must return (gradient, hessian) or (gradient, hessian, coupling)")
        return Statistics(losses, *derivatives)

    def leaf_values(self, fit: Fit, trees: Trees) -> Floats:
        """The values before clipping and shrinkage, of shape (trees, leaves). By default -G / (H + l2)."""
        if not fit.round_index and lacks_curvature(fit):
            warnings.warn(f"in {type(self).__name__}, {ZERO_HESSIAN}", stacklevel=2)
        curvature = trees.hessian + fit.l2_regularization
        steps = np.divide(-trees.gradient, curvature, out=np.zeros(curvature.shape), where=curvature > 0)
        if self.is_regression:
            return steps
        # The K trees of a round that have no base each assume that the other scores stand still.
        return steps * np.where(trees.bases < 0, (fit.n_outputs - 1) / fit.n_outputs, 1.0)[:, None]

    def round(self, fit: Fit) -> Step | Stop:
        """Grow one round's trees. By default one for each class, or a single one for two classes."""
        trees = fit.grow(fit.statistics.gradient, fit.statistics.hessian, split_by=self.split_by)
        return Step(trees, self.leaf_values(fit, trees))

    def count_trees_grown(self, n_outputs: int) -> int:
        """The most trees that one call of `fit.grow` is asked for, so that limits are checked in advance."""
        return n_outputs

    def start(self, fit: Fit) -> Floats:
        """The scores before the first round, of shape (classes,)."""
        if self.init == "zero":
            return np.zeros(fit.n_outputs)
        weights = np.bincount(fit.y, fit.sample_weight, fit.n_outputs)
        # Classes that differ only by the rounding of their weights are tied, or rounding would pick a winner.
        ranked, rounding = np.sort(weights), 2.0**-34 + fit.n_rows * 2.0**-52
        distinct = ranked[np.diff(ranked, append=np.inf) > rounding * ranked]
        logs = log(distinct[np.searchsorted(distinct, weights)])
        return logs - total(logs) / len(logs)

    def link(self, n_classes: int) -> Link | None:
        """The standard link, or None to have `probabilities` called instead."""
        overrides_probabilities = type(self).probabilities is not Loss.probabilities
        return None if overrides_probabilities else Link("softmax")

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


class RegressionLoss(Loss):
    """A loss for real-valued targets. Scores have shape (1, rows)."""

    is_regression = True
    max_step = None
    converged_at = -math.inf  # targets come in any units, so no loss is small in itself

    def start(self, fit: Fit) -> Floats:
        return np.array([0.0 if self.init == "zero" else starting_constant(fit, self.loss)])

    def link(self, n_classes: int) -> Link | None:
        return Link("identity") if super().link(n_classes) else None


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
