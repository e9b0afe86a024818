"""Checks that train small models, and so cover the start, the leaf rule and the round."""

import copy
import json
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._train import train
from boostcore._training.data import EvalSet
from boostcore.inputs import MULTILABEL
from boostcore.model import Model
from boostcore.plugin._loss import Loss, parameter_names
from boostcore.testing._problem import Problem, require


def check_repeatability(loss: Loss, problem: Problem) -> None:
    for name in parameter_names(type(loss)):
        require(hasattr(loss, name), f"the constructor must keep its parameter {name!r} as self.{name}")
    first = _scores(loss, problem)
    _train(loss, problem.take(np.arange(1, len(problem))), subsample=0.5)
    require(
        np.array_equal(first, _scores(loss, problem)),
        "the same fit gave two models: the loss keeps state between fits, or draws unseeded numbers",
    )


def check_parameters(loss: Loss, problem: Problem) -> None:
    """A loaded model builds its loss again from the JSON of `get_params()`."""
    params = loss.get_params()
    try:
        text = json.dumps(params, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise AssertionError(f"its parameters {params} cannot be saved as JSON: {error}") from error
    rebuilt = type(loss)(**json.loads(text))
    require(
        json.dumps(rebuilt.get_params()) == text,
        f"built again from {params}, it has {rebuilt.get_params()}. The constructor must keep them as given",
    )
    require(
        np.array_equal(_scores(loss, problem), _scores(rebuilt, problem)),
        f"built again from {params}, it trains a different model. Every setting must be a parameter",
    )


def check_descent(loss: Loss, problem: Problem) -> None:
    model = _train(loss, problem, n_estimators=20)
    first, last = (
        problem.losses(model.get_loss(n), model.raw_scores(problem.X, n)).mean() for n in (0, None)
    )
    require(
        last < first - 1e-6 * abs(first),
        f"training does not lower the loss: it went from {first:.6g} to {last:.6g} in {model.n_rounds} "
        f"rounds ({model.stop_reason}). Check the signs of the gradient and the leaf values; "
        "if the hessian can vanish, set max_step",
    )
    require(
        last > -1e-9 or loss.converged_at < 0,
        "the loss can be negative, which training takes for convergence. Set converged_at = -math.inf",
    )
    if loss.task == MULTILABEL:
        p, has_label = model.predict_proba(problem.X).T.ravel(), problem.y.ravel() == 1
        require(
            p[has_label].mean() > p[~has_label].mean(),
            "the loss falls, yet a label is no likelier on the rows that have it. Check the link",
        )
    if problem.target.n_classes:
        accuracy = np.mean(model.predict(problem.X) == problem.y)
        require(
            accuracy > 1 / problem.target.n_classes,
            f"the loss falls, yet only {accuracy:.0%} of the rows are predicted right. Check the link",
        )


def check_validation(loss: Loss, problem: Problem) -> None:
    """Early stopping and tuning measure other rows, whose `Fit` has no scores and grows nothing."""
    rows = problem.take(np.arange(len(problem) // 2))
    _train(loss, problem, eval_set=EvalSet(rows.X + 0.1, rows.y.T, groups=rows.groups))


def check_weights(loss: Loss, problem: Problem) -> None:
    """Double every row: one half by weight and the other by repeating it, and then the other way round.

    Both sets have the same size and mean weight, so a rule that smooths by those is judged fairly.
    """
    # Rows that depend on their group are doubled a group at a time.
    halves = np.array_split(
        problem.X[:, 2].argsort() if problem.groups is None else problem.groups.argsort(), 2
    )
    scores = []
    for doubled, repeated in (halves, halves[::-1]):
        case = problem.take(np.concatenate([doubled, repeated, repeated]))
        case.weights[: len(doubled)] *= 2
        if case.groups is not None:
            case.groups[-len(repeated) :] += len(problem)
        # A few stumps, because deeper in a tree splits tie, and rounding would choose between them.
        model = _train(loss, case, sample_weight=case.weights, max_leaf_nodes=2, min_samples_leaf=1)
        scores.append(model.raw_scores(problem.X))
    require(
        np.allclose(scores[0], scores[1], rtol=1e-6, atol=1e-6),
        "a row of weight 2 does not act as a repeated row. fit.grow, fit.total and the sums in Trees apply "
        "the weights already; anything else that sums over rows must use fit.sample_weight, once",
    )


def check_continuing(loss: Loss, problem: Problem) -> None:
    continued = _train(loss, problem, n_estimators=2, init_model=(first := _train(loss, problem, 2)))
    whole = _train(loss, problem)
    require(
        whole.n_rounds <= first.n_rounds
        or np.array_equal(continued.raw_scores(problem.X), whole.raw_scores(problem.X)),
        "2 rounds continued for 2 more differ from 4 rounds in one run. A model keeps neither fit.buffer "
        "nor attributes set on fit: work from the scores, or use start_state and the state of a Step",
    )
    for name, values in (whole.state.by_round if whole.state else {}).items():
        require(
            values.shape[1:] != (len(problem),),
            f"the state {name!r} is flat, so a model keeps it for every round. Shape it like the scores",
        )


def check_derivatives_are_used(loss: Loss, problem: Problem) -> None:
    """An inherited `statistics` may compute its own, and never call those that a subclass defines."""
    if type(loss).derivatives is Loss.derivatives or type(loss).statistics is Loss.statistics:
        return
    calls = []

    def derivatives(y: np.ndarray, scores: Floats) -> tuple[Floats, ...]:
        calls.append(scores.shape)
        return loss.derivatives(y, scores)

    watched = copy.copy(loss)
    vars(watched)["derivatives"] = derivatives
    _train(watched, problem)
    nearest = next(vars(b) for b in type(loss).__mro__ if {"derivatives", "statistics"} & vars(b).keys())
    if calls or "derivatives" not in nearest:
        return
    pairs = zip(loss.derivatives(problem.y, problem.scores), problem.statistics(loss)[1:3], strict=False)
    require(
        all(used is not None and np.allclose(given[-1], used[-1]) for given, used in pairs),
        "derivatives() is never called, and statistics() gives other values. Override statistics() too",
    )


def _train(loss: Loss, problem: Problem, n_estimators: int = 4, **parameters: Any) -> Model:
    parameters |= {"groups": problem.groups, "n_estimators": n_estimators, "n_jobs": 1, "verbose": False}
    return train(problem.X, problem.y.T, loss, **parameters)


def _scores(loss: Loss, problem: Problem) -> Floats:
    return _train(loss, problem).raw_scores(problem.X)
