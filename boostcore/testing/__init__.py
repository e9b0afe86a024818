"""Checks for the authors of losses. They need no test framework."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from boostcore._base.checks import check_integer
from boostcore._base.numerics import Floats
from boostcore._base.signals import is_from_signal_handler
from boostcore.plugin._definition import check_definition
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin, PluginError, resolve_loss
from boostcore.testing import _formulas as formulas
from boostcore.testing import _training as training
from boostcore.testing._problem import Problem, require

__all__ = ["check_loss"]

# In this order, so that a fault is reported by the check that can say most about it.
_CHECKS = (
    formulas.check_surrogates,
    formulas.check_values,
    formulas.check_derivatives,
    formulas.check_extreme_scores,
    formulas.check_shift,
    formulas.check_link,
    formulas.check_link_of_one_score,
    training.check_repeatability,
    training.check_parameters,
    training.check_descent,
    training.check_weights,
    training.check_continuing,
    training.check_derivatives_are_used,
)


def check_loss(
    loss: Any, *, n_classes: Iterable[int] = (2, 5), targets: Callable[[Floats], Floats] | None = None
) -> None:
    """Raise an AssertionError that says what is wrong, unless the loss keeps the contract.

    loss: A registered name, a Loss subclass, or an object with the parameters to check.
    n_classes: The numbers of classes to try a classification loss on.
    targets: For a regression loss, maps real numbers to targets that it accepts, such as `np.exp`.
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
    for n_outputs in [1] if loss.is_regression else counts:
        problem = Problem.draw(n_outputs, targets)
        for check in _CHECKS:
            with _reporting(origin, problem), _unchanged(loss):
                check(loss, problem)


@contextmanager
def _reporting(origin: Origin, problem: Problem) -> Iterator[None]:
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
                "Work from the scores, or from notes in fit.history",
            )
