"""Checks for the authors of losses. They need no test framework."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from boostcore._base.checks import check_integer
from boostcore._base.signals import is_from_signal_handler
from boostcore.inputs import CLASSIFICATION
from boostcore.plugin._definition import check_definition
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin, PluginError, resolve_loss
from boostcore.testing import _formulas as formulas
from boostcore.testing import _training as training
from boostcore.testing._problem import Problem, Targets, require

__all__ = ["check_loss"]

# In this order, so that a fault is reported by the check that can say most about it.
_CHECKS = (
    formulas.check_surrogates,
    formulas.check_values,
    formulas.check_derivatives,
    formulas.check_extreme_scores,
    formulas.check_shift,
    formulas.check_link,
    formulas.check_monotone_link,
    formulas.check_link_of_one_score,
    formulas.check_start_follows_offset,
    training.check_repeatability,
    training.check_parameters,
    training.check_descent,
    training.check_validation,
    training.check_weights,
    training.check_continuing,
    training.check_derivatives_are_used,
)


def check_loss(loss: Any, *, n_classes: Iterable[int] = (2, 5), targets: Targets | None = None) -> None:
    """Raise an AssertionError that says what is wrong, unless the loss keeps the contract.

    loss: A registered name, a Loss subclass, or an object with the parameters to check.
    n_classes: The numbers of classes to try a classification loss on.
    targets: For any other loss, maps an array of real numbers to a y as `train` takes it, such as `np.exp`.
        By default, the first of a few usual kinds that the loss's `check_targets` accepts.
    """
    counts = [check_integer("each of n_classes", count, 2) for count in n_classes]
    if not counts:
        raise ValueError("n_classes must hold at least one number of classes")
    try:
        loss, origin = resolve_loss(loss)
        with origin.blame("to start"):
            check_definition(type(loss))
    except PluginError as error:
        raise AssertionError(str(error)) from error
    widths = counts if loss.task == CLASSIFICATION else [loss.n_targets] if loss.n_targets else [1, 3]
    for width in widths:
        with _reporting(origin, "the targets that it was to be checked on"):
            problem = Problem.draw(loss, width, targets)
        with _reporting(origin, problem), _unchanged(loss):
            started = problem.started(loss)
        for check in _CHECKS:
            with _reporting(origin, problem), _unchanged(started):
                check(started, problem)


@contextmanager
def _reporting(origin: Origin, problem: Problem | str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        is_explained = isinstance(error, (AssertionError, PluginError))
        cause = str(error).removeprefix(f"{origin} ") if is_explained else f"{type(error).__name__}: {error}"
        raise AssertionError(f"{origin}, with {problem}: {cause}") from error


@contextmanager
def _unchanged(loss: Loss) -> Iterator[None]:
    before = {name: repr(value) for name, value in vars(loss).items()}
    try:
        yield
    finally:  # also after another failure, of which this is then the likely cause
        for name, value in vars(loss).items():
            require(
                repr(value) == before.get(name),
                f"it keeps state in self.{name}, but one object may serve many fits. "
                "Use start_state, and the state of a Step",
            )
