"""Checks of a loss's values, derivatives and link, at scores that no training chose."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from boostcore._base.link import Link
from boostcore._base.numerics import Floats
from boostcore.inputs import CLASSIFICATION, MULTILABEL
from boostcore.plugin._base_class import BaseClassSearch
from boostcore.plugin._fit import Statistics, check_shapes, read_only
from boostcore.plugin._loss import Loss, linked_shape
from boostcore.plugin._vector import VectorLeaves
from boostcore.testing._problem import Problem, require

Differentiate = Callable[[tuple[int, ...], float], Floats]  # in these outputs, with this step
_STEP = 1e-3
_EXTREME = 1000.0  # exp overflows well before this


def check_surrogates(loss: Loss, problem: Problem) -> None:
    require(
        set(loss.surrogates) <= {"gradient", "hessian"},
        f'surrogates must be a tuple such as ("hessian",) or ("gradient",), not {loss.surrogates!r}',
    )


def check_values(loss: Loss, problem: Problem) -> None:
    values = problem.losses(loss)
    _check_array("loss", values, (len(problem),))
    if loss.depends_on == "all":
        return
    units = np.arange(len(problem)) if problem.groups is None else problem.groups
    for n_units in (1, problem.n_outputs):
        rows = np.flatnonzero(units < n_units)
        alone = problem.take(rows).losses(loss)
        _check_array("loss", alone, rows.shape)
        require(
            np.allclose(alone, values[rows]),
            f"the loss of the first {n_units} {loss.depends_on}s changes when the others are left out. "
            f"A row's loss must depend on that {loss.depends_on} alone, unless depends_on says otherwise, "
            "and scores are always (outputs, rows)",
        )


def check_derivatives(loss: Loss, problem: Problem) -> None:
    # With as many rows as outputs, a transposed array has the right shape and only its values tell.
    square = [problem.take(np.arange(problem.n_outputs))] if loss.depends_on == "row" else []
    for case in (problem, *square):
        _check_derivatives(loss, case, False)
    try:
        _check_derivatives(loss, problem, True)
    except AssertionError as error:
        raise AssertionError(
            "statistics() must leave out the sample weights: boostcore applies them"
            if loss.depends_on == "row"
            else f"with sample weights, {error}. Times a row's weight, it must be that of the weighted loss"
        ) from error


def _check_derivatives(loss: Loss, problem: Problem, is_weighted: bool) -> None:
    # Only rows that depend on each other have a use for the weights.
    losses_at = partial(problem.losses, loss, is_weighted=is_weighted and loss.depends_on != "row")
    statistics = problem.statistics(loss, is_weighted=is_weighted)
    _check_statistics(loss, problem, statistics, losses_at())
    if loss.depends_on == "row":
        differentiate = partial(_differentiate, losses_at, problem.scores)
    else:
        weights = problem.weights if is_weighted else np.ones(len(problem))
        differentiate = partial(_differentiate_total, losses_at, problem.scores, weights)
    size = np.abs(statistics.loss) if loss.depends_on == "row" else np.abs(statistics.loss).sum()
    _compare_with_differences(loss, problem, statistics, differentiate, size)


def check_extreme_scores(loss: Loss, problem: Problem) -> None:
    """An infinite loss only makes training refuse the step, but NaN is an error."""
    with np.errstate(all="ignore"):
        statistics = _extreme(problem).statistics(loss)
    is_finite = np.isfinite(statistics.loss)
    for name, values in statistics._asdict().items():
        if values is not None:
            is_sound = values > -np.inf if name == "loss" else np.isfinite(values[..., is_finite])
            require(
                is_sound.all(),
                f"the {name} is not finite at scores near {_EXTREME:g}. "
                "The exp, softmax and cross_entropy of boostcore.plugin do not overflow",
            )


def check_shift(loss: Loss, problem: Problem) -> None:
    if isinstance(loss, BaseClassSearch):
        require(
            np.allclose(problem.losses(loss, problem.scores + 1), problem.losses(loss)),
            "BaseClassSearch needs a loss that stays the same when a constant is added to a row's scores",
        )


def check_link(loss: Loss, problem: Problem) -> None:
    link = loss.link(problem.n_outputs)
    require(isinstance(link, Link | None), f"link() must return a Link or None, not {link!r}")
    require(
        link is None or problem.target.suits_standard_links,
        f"{link} needs a score for each class or label. Define probabilities(scores)",
    )
    for case, where in ((problem, ""), (_extreme(problem), f" at scores near {_EXTREME:g}")):
        name = f"result of probabilities(){where}"
        with np.errstate(all="ignore"):
            linked = np.asarray(loss.probabilities(case.scores.copy()))
        _check_array(name, linked, linked_shape(problem.target, case.scores, linked))
        require(
            link is None or np.allclose(linked, link(case.scores)),
            f"the {name} differs from that of {link}, which the model would use. Return None from link()",
        )
        require(loss.is_regression or (linked >= 0).all(), f"the {name} has a negative value")
        require(loss.task != MULTILABEL or (linked <= 1).all(), f"the {name} has a value above 1")
        if loss.task == CLASSIFICATION:
            require(np.allclose(linked.sum(axis=0), 1), f"the {name} does not sum to 1 over the classes")


def check_monotone_link(loss: Loss, problem: Problem) -> None:
    if not loss.has_monotone_link or not problem.target.suits_standard_links:
        return
    linked = np.asarray(loss.probabilities(problem.scores.copy()))
    for k, move in enumerate(np.eye(problem.n_outputs)[:, :, None]):
        rises = (loss.probabilities(problem.scores + move) - linked) / (np.abs(linked).max() or 1)
        wrong = -rises if loss.task != CLASSIFICATION else rises * (1 - 2 * move)
        require(
            wrong.max() < 1e-6,
            f"has_monotone_link is set, but raising score {k} moves a result the other way",
        )


def check_start_follows_offset(loss: Loss, problem: Problem) -> None:
    if loss.calibrates_by == "shift":
        first, second = (loss.start(problem.fit(loss, offset=c * problem.scores + c)) for c in (1, 2))
        require(
            not np.array_equal(first, second),
            'start() ignores fit.offset, but with calibrates_by = "shift" it must give what to add to it',
        )


def check_link_of_one_score(loss: Loss, problem: Problem) -> None:
    """Two classes have the scores (-z, z), so softmax gives sigmoid(2z) to a loss that means sigmoid(z)."""
    if not problem.target.is_mirrored or loss.depends_on != "row":
        return
    if not np.array_equal(problem.losses(loss), problem.losses(loss, problem.scores * [[0], [1]])):
        return
    z = np.linspace(-0.85, 0.85, 6)
    scores = np.stack([-z, z])
    cases = (replace(problem.take(np.arange(len(z))), y=np.full(len(z), k, np.int32)) for k in (0, 1))
    up, down = (_differentiate(partial(case.losses, loss), scores, (1,), _STEP) for case in cases)
    # If class 1 has probability p, the expected loss is level where p * down + (1 - p) * up = 0.
    linked = np.asarray(loss.probabilities(scores.copy()))[1]
    require(
        (np.abs(linked * down + (1 - linked) * up) <= 1e-3 * np.abs(up - down)).all(),
        "the loss reads scores[1] alone, and the link gives other probabilities than those that the loss "
        "fits. Two classes have the scores (-z, z), so the default link gives sigmoid(2z). Write the loss "
        'on scores[1] - scores[0], or give the link that it implies: Link("softmax", 0.5) is sigmoid(z)',
    )


def _extreme(problem: Problem) -> Problem:
    return replace(problem, scores=read_only(problem.scores + _EXTREME * np.sign(problem.scores)))


def _check_array(name: str, values: Any, shape: tuple[int, ...]) -> None:
    """Like training, it takes whatever NumPy can turn into real numbers."""
    try:
        check_shapes(shape, **{name: values})
    except ValueError as error:
        hint = ". Is it transposed?" if np.shape(values) == shape[::-1] else ""
        raise AssertionError(f"{error}{hint}") from None
    values = np.asarray(values)
    require(values.dtype.kind in "biuf", f"the {name} holds {values.dtype}, not real numbers")
    require(np.isfinite(values).all(), f"the {name} is NaN or infinite")


def _check_statistics(loss: Loss, problem: Problem, statistics: Statistics, losses: Floats) -> None:
    _check_array("loss from statistics()", statistics.loss, (len(problem),))
    require(np.allclose(statistics.loss, losses), "statistics() and loss() give different losses")
    needs_derivatives = type(loss).round in (Loss.round, BaseClassSearch.round, VectorLeaves.round)
    for name in ("gradient", "hessian", "coupling"):
        values = getattr(statistics, name)
        if values is not None or (needs_derivatives and name != "coupling"):
            _check_array(name, values, problem.scores.shape)


def _compare_with_differences(
    loss: Loss, problem: Problem, statistics: Statistics, differentiate: Differentiate, size: Floats
) -> None:
    """`size` is that of the losses, whose rounding limits what differences can show."""
    losses, gradient, hessian, coupling = statistics
    outputs = range(problem.target.is_mirrored, problem.n_outputs)  # those that get a tree
    is_single = losses.dtype.kind == "f" and losses.dtype.itemsize < 8
    compare = partial(
        _compare, differentiate, *((1e-6 * size, 100 * _STEP) if is_single else (1e-14 * size, _STEP))
    )
    output = "class" if problem.target.has_class_scores else "score"
    if gradient is not None and "gradient" not in loss.surrogates:
        for k in outputs:
            compare(f"the gradient of {output} {k}", gradient[k], k)
    if hessian is not None and "hessian" not in loss.surrogates:
        for k in outputs:
            compare(f"the hessian of {output} {k}", hessian[k], k, k)
        for j, k in itertools.combinations(outputs if coupling is not None else (), 2):
            compare(f"-coupling[{j}] * coupling[{k}]", -coupling[j] * coupling[k], j, k)
    require(
        hessian is None or (hessian[outputs] >= 0).all(),
        'the hessian is negative. Return a positive stand-in, and declare surrogates = ("hessian",)',
    )


def _compare(
    differentiate: Differentiate, rounding: Floats, step: float, name: str, claimed: Floats, *outputs: int
) -> None:
    found, coarse = (differentiate(outputs, h) for h in (step / 4, step))
    # Where the two step sizes disagree, as they do beside a kink, the differences prove little.
    tolerance = 1e-5 * np.abs(found).max() + 10 * np.abs(found - coarse) + 1e-8
    tolerance += rounding / (step / 4) ** len(outputs)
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
    kind = "gradient" if len(outputs) == 1 else "hessian"
    raise AssertionError(f'{message}. If that is meant, add "{kind}" to surrogates')


def _differentiate(
    value_at: Callable[[Floats], Any], at: Floats, outputs: tuple[int, ...], h: float, moved: Any = 1.0
) -> Floats:
    """Central differences in each of `outputs` in turn, for all rows at once or for those `moved`."""
    if not outputs:
        return np.array(value_at(at), float)
    step = h * np.eye(len(at))[:, [outputs[0]]] * moved
    above, below = (_differentiate(value_at, at + move, outputs[1:], h, moved) for move in (step, -step))
    return (above - below) / (2 * h)


def _differentiate_total(
    losses_at: Callable[[Floats], Floats], at: Floats, weights: Floats, outputs: tuple[int, ...], h: float
) -> Floats:
    """Where rows depend on each other, each is moved alone, and the whole loss tells its effect."""
    effects = [
        _differentiate(lambda s: losses_at(s) @ weights, at, outputs, h, row) for row in np.eye(len(weights))
    ]
    return np.array(effects) / weights
