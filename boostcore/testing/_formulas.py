"""Checks of a loss's values, derivatives and link, at scores that no training chose."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from boostcore._base.link import Link
from boostcore._base.numerics import Floats
from boostcore.plugin._base_class import BaseClassSearch
from boostcore.plugin._fit import Statistics, check_shapes, read_only
from boostcore.plugin._loss import Loss
from boostcore.plugin._vector import VectorLeaves
from boostcore.testing._problem import Problem, require

_STEP = 1e-3
_EXTREME = 1000.0  # exp overflows well before this


def check_surrogates(loss: Loss, problem: Problem) -> None:
    require(
        set(loss.surrogates) <= {"gradient", "hessian"},
        f'surrogates must be a tuple such as ("hessian",) or ("gradient",), not {loss.surrogates!r}',
    )


def check_values(loss: Loss, problem: Problem) -> None:
    values = loss.loss(problem.y, problem.scores)
    _check_array("loss", values, problem.y.shape)
    for n_rows in (1, problem.n_outputs):
        part = problem.take(np.arange(n_rows))
        alone = loss.loss(part.y, part.scores)
        _check_array("loss", alone, part.y.shape)
        require(
            np.allclose(alone, values[:n_rows]),
            f"the loss of the first {n_rows} rows changes when the others are left out. "
            "A row's loss must depend on that row alone, and scores are always (classes, rows)",
        )


def check_derivatives(loss: Loss, problem: Problem) -> None:
    # With as many rows as classes, a transposed array has the right shape and only its values tell.
    for case in (problem, problem.take(np.arange(problem.n_outputs))):
        statistics = case.statistics(loss)
        _check_statistics(loss, case, statistics)
        _compare_with_differences(loss, case, statistics)
    weighted = problem.statistics(loss, is_weighted=True)
    try:
        _check_statistics(loss, problem, weighted)
        _compare_with_differences(loss, problem, weighted)
    except AssertionError as error:
        raise AssertionError(
            "statistics() must leave out the sample weights: boostcore applies them"
        ) from error


def check_extreme_scores(loss: Loss, problem: Problem) -> None:
    """An infinite loss only makes training refuse the step, but NaN is an error."""
    with np.errstate(all="ignore"):
        statistics = _extreme(problem).statistics(loss)
    is_finite = np.isfinite(statistics.loss)
    for name, values in statistics._asdict().items():
        if values is not None:
            is_sound = values > -np.inf if name == "loss" else np.isfinite(values[:, is_finite])
            require(
                is_sound.all(),
                f"the {name} is not finite at scores near {_EXTREME:g}. "
                "The exp, softmax and cross_entropy of boostcore.plugin do not overflow",
            )


def check_shift(loss: Loss, problem: Problem) -> None:
    if isinstance(loss, BaseClassSearch):
        require(
            np.allclose(loss.loss(problem.y, problem.scores + 1), loss.loss(problem.y, problem.scores)),
            "BaseClassSearch needs a loss that stays the same when a constant is added to a row's scores",
        )


def check_link(loss: Loss, problem: Problem) -> None:
    link = loss.link(problem.n_outputs)
    require(isinstance(link, Link | None), f"link() must return a Link or None, not {link!r}")
    for case, where in ((problem, ""), (_extreme(problem), f" at scores near {_EXTREME:g}")):
        name = f"result of probabilities(){where}"
        with np.errstate(all="ignore"):
            linked = loss.probabilities(case.scores.copy())
        _check_array(name, linked, case.scores.shape)
        require(
            link is None or np.allclose(linked, link(case.scores)),
            f"the {name} differs from that of {link}, which the model would use. Return None from link()",
        )
        if not loss.is_regression:
            require((linked >= 0).all(), f"the {name} has a negative value")
            require(np.allclose(linked.sum(axis=0), 1), f"the {name} does not sum to 1 over the classes")


def check_link_of_one_score(loss: Loss, problem: Problem) -> None:
    """Two classes have the scores (-z, z), so softmax gives sigmoid(2z) to a loss that means sigmoid(z)."""
    without_first = read_only(problem.scores * (np.arange(problem.n_outputs) > 0)[:, None])
    losses = np.array(loss.loss(problem.y, problem.scores))
    if problem.n_outputs != 2 or not np.array_equal(losses, loss.loss(problem.y, without_first)):
        return
    z = np.linspace(-0.85, 0.85, 6)
    scores = np.stack([-z, z])
    up, down = (
        _differentiate(loss, replace(problem, y=np.full(len(z), k, np.int32)), scores, (1,), _STEP)
        for k in (0, 1)
    )
    # If class 1 has probability p, the expected loss is level where p * down + (1 - p) * up = 0.
    linked = loss.probabilities(scores.copy())[1]
    require(
        (np.abs(linked * down + (1 - linked) * up) <= 1e-3 * np.abs(up - down)).all(),
        "the loss reads scores[1] alone, and the link gives other probabilities than those that the loss "
        "fits. Two classes have the scores (-z, z), so the default link gives sigmoid(2z). Write the loss "
        'on scores[1] - scores[0], or give the link that it implies: Link("softmax", 0.5) is sigmoid(z)',
    )


def _extreme(problem: Problem) -> Problem:
    return replace(problem, scores=read_only(problem.scores + _EXTREME * np.sign(problem.scores)))


def _check_array(name: str, values: Any, shape: tuple[int, ...]) -> None:
    try:
        check_shapes(shape, **{name: values})
    except ValueError as error:
        hint = ". Is it transposed?" if np.shape(values) == shape[::-1] else ""
        raise AssertionError(f"{error}{hint}") from None
    require(isinstance(values, np.ndarray), f"the {name} is a {type(values).__name__}, not a NumPy array")
    require(
        values.dtype == np.float64 or values.dtype.kind == "i", f"the {name} is {values.dtype}, not float64"
    )
    require(np.isfinite(values).all(), f"the {name} is NaN or infinite")


def _check_statistics(loss: Loss, problem: Problem, statistics: Statistics) -> None:
    _check_array("loss from statistics()", statistics.loss, problem.y.shape)
    require(
        np.allclose(statistics.loss, loss.loss(problem.y, problem.scores)),
        "statistics() and loss() give different losses",
    )
    needs_derivatives = type(loss).round in (Loss.round, BaseClassSearch.round, VectorLeaves.round)
    for name in ("gradient", "hessian", "coupling"):
        values = getattr(statistics, name)
        if values is not None or (needs_derivatives and name != "coupling"):
            _check_array(name, values, problem.scores.shape)


def _compare_with_differences(loss: Loss, problem: Problem, statistics: Statistics) -> None:
    _, gradient, hessian, coupling = statistics
    outputs = range(problem.n_outputs == 2, problem.n_outputs)  # with two classes, only class 1 gets a tree
    if gradient is not None and "gradient" not in loss.surrogates:
        for k in outputs:
            _compare(f"the gradient of class {k}", gradient[k], loss, problem, k)
    if hessian is not None and "hessian" not in loss.surrogates:
        for k in outputs:
            _compare(f"the hessian of class {k}", hessian[k], loss, problem, k, k)
        for j, k in itertools.combinations(outputs if coupling is not None else (), 2):
            _compare(f"-coupling[{j}] * coupling[{k}]", -coupling[j] * coupling[k], loss, problem, j, k)
    require(
        hessian is None or (hessian[outputs] >= 0).all(),
        'the hessian is negative. Return a positive stand-in, and declare surrogates = ("hessian",)',
    )


def _compare(name: str, claimed: Floats, loss: Loss, problem: Problem, *classes: int) -> None:
    found, coarse = (_differentiate(loss, problem, problem.scores, classes, h) for h in (_STEP / 4, _STEP))
    rounding = 1e-14 * np.abs(loss.loss(problem.y, problem.scores)) / (_STEP / 4) ** len(classes)
    # Where the two step sizes disagree, as they do beside a kink, the differences prove little.
    tolerance = 1e-5 * np.abs(found).max() + 10 * np.abs(found - coarse) + rounding + 1e-8
    excess = np.abs(claimed - found) - tolerance
    row = excess.argmax()
    if excess[row] <= 0:
        return
    message = f"{name} is {claimed[row]:.6g} at row {row} of {len(found)}, "
    message += f"but finite differences of the loss give {found[row]:.6g}"
    ratio = claimed[row] / found[row] if found[row] else 0
    if ratio and len(found) > 10 and (np.abs(claimed / ratio - found) <= 2 * tolerance).all():
        is_negated = np.isclose(ratio, -1, rtol=1e-3)
        message += ". It has the wrong sign" if is_negated else f". It is off by a factor of {ratio:.4g}"
    kind = "gradient" if len(classes) == 1 else "hessian"
    raise AssertionError(f'{message}. If that is meant, add "{kind}" to surrogates')


def _differentiate(loss: Loss, problem: Problem, at: Floats, classes: tuple[int, ...], h: float) -> Floats:
    """Central differences in each of `classes` in turn, for all rows at once."""
    if not classes:
        return np.array(loss.loss(problem.y, read_only(at)))
    step = h * np.eye(len(at))[:, [classes[0]]]
    above, below = (_differentiate(loss, problem, at + move, classes[1:], h) for move in (step, -step))
    return (above - below) / (2 * h)
