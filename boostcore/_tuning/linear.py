"""Propose the scores of ridge regressions: on all rows, and on the neighbours of rows drawn at random.

A regression fits its own rows better than new ones, so trees train on the score that each of those rows
would have had if it were left out.
"""

import math
from collections.abc import Iterator

import numpy as np

from boostcore._base.numerics import Floats, exp, total
from boostcore._core.vectors import solve_ridge
from boostcore._tuning.scout import Correction, Scout, draw, measure_spread
from boostcore.inputs import Derived, Formula
from boostcore.inputs._derived import TERM
from boostcore.plugin._fit import Fit

_MOST_TERMS, _MOST_TERMS_IN_A_SCORE = 512, 64
_ROWS_OF_A_LEVEL = 5
_MOST_OVERALL, _MOST_LOCAL = 8, 72
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 30, 1000
_NEAREST_RIVALS = 30
_PENALTIES = np.array([3e-4, 0.01, 0.3])  # for each row

Problem = tuple[np.ndarray, Floats]  # some rows, and what to predict for them


def propose_scores(scout: Scout) -> dict[Formula, Correction]:
    terms = _list_terms(scout)
    if len(terms) < 2:
        return {}
    rows = scout.data.training
    table = Derived(Formula("sum", term.tobytes()) for term in terms).values(rows.X).T  # (terms, rows)
    proposals = {}
    for chosen, wanted in _list_problems(scout, table):
        if scout.task.deadline.has_passed:
            break
        weights = np.ones(len(chosen)) if rows.weights is None else rows.weights[chosen]
        used, coefficients, moves = _regress(np.vstack([table[:, chosen], wanted]), weights)
        if len(used) > 1 and np.isfinite(coefficients).all():
            score, unit = terms[used], np.abs(coefficients).max()
            score["weight"] *= coefficients / unit
            proposals[Formula("sum", score.tobytes())] = Correction(scout.positions[chosen], moves / unit)
    return proposals


def _list_terms(scout: Scout) -> np.ndarray:
    """Numbers are standardised, and a category has a term for each common level. A gap counts as the mean."""
    terms, is_category = [], scout.data.schema.level_counts >= 0
    for column, values in zip(*scout.useful_columns(_MOST_TERMS), strict=True):
        if is_category[column]:
            levels, counts = np.unique(values[values >= 0], return_counts=True)
            common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _ROWS_OF_A_LEVEL)]
            for index in common[:_MOST_TERMS_IN_A_SCORE]:
                share = counts[index] / len(values)
                terms.append((column, int(levels[index]), -math.inf, math.inf, share, share, 2.0))
        elif spread := measure_spread(values):
            low, high, mean, deviation = spread
            terms.append((column, -1, low, high, mean, mean, 1 / deviation))
    return np.sort(np.array(terms[:_MOST_TERMS], TERM), order=["column", "level"])


def _list_problems(scout: Scout, table: Floats) -> Iterator[Problem]:
    rows, target = scout.data.training, scout.data.target
    targets, is_classes = _find_targets(scout), target.classes is not None
    for output in draw(scout.seed, 2, len(targets)).argsort()[:_MOST_OVERALL]:
        yield np.arange(len(rows)), targets[output]
    n_local = min(_MOST_LOCAL, 20 + 2 * target.n_classes) if is_classes else 8
    for index in range(n_local):
        place, reach, pick = draw(scout.seed, 3 + index, 3)
        anchor = int(place * len(rows))
        distances = np.zeros(len(rows))
        for values in table:
            distances += np.square(values - values[anchor])
        nearest = distances.argsort(kind="stable")
        if is_classes:  # the anchor's class against that of one of its nearest rivals
            labels = rows.y[nearest]
            if not len(rivals := labels[labels != rows.y[anchor]]):
                return
            rival = rivals[int(pick * min(_NEAREST_RIVALS, len(rivals)))]
            sides = [nearest[labels == label] for label in (rows.y[anchor], rival)]
        else:
            sides = [nearest]
        fewest = max(_FEWEST_NEIGHBOURS, 3 * min(len(table), _MOST_TERMS_IN_A_SCORE))
        size = max(fewest, min(_MOST_NEIGHBOURS, int(sum(map(len, sides)) * exp(-2.5 * reach))))
        chosen = np.concatenate([side[: size // len(sides)] for side in sides])
        wanted = rows.y == rows.y[anchor] if is_classes else targets[int(pick * len(targets))]
        yield chosen, wanted[chosen]


def _find_targets(scout: Scout) -> Floats:
    """What linear models of all rows predict: each class, or else the loss's slope at the start."""
    rows, model = scout.data.training, scout.model
    fit = Fit(model.get_loss(0), rows, model.target)
    if fit.n_classes:
        return (np.arange(fit.n_classes == 2, fit.n_classes)[:, None] == rows.y).astype(np.float64)
    fit.scores = model.score_matrix(rows.X, 0, rows.offset)
    gradient = model.get_loss(0).statistics(fit, fit.scores).gradient
    targets = []
    for values in np.atleast_2d(rows.y if gradient is None else np.negative(gradient)):
        low, high, mean, deviation = measure_spread(values) or (0, 0, 0, 1)
        targets.append((values.clip(low, high) - mean) / deviation)
    return np.array(targets)


def _regress(table: Floats, weights: Floats) -> tuple[np.ndarray, Floats, Floats]:
    """The last row of the table on those others that go with it most.

    Return which they are, their factors, and how far leaving each column out moves its score.
    """
    weights = weights * (len(weights) / total(weights))
    table = (table - total(table * weights, 1)[:, None] / len(weights)) * np.sqrt(weights)
    strengths = np.abs(total(table[:-1] * table[-1], 1))
    n_used = min(_MOST_TERMS_IN_A_SCORE, int(np.count_nonzero(strengths > 1e-9)))
    used = np.sort(np.argsort(-strengths, kind="stable")[:n_used])
    if n_used < 2:
        return used, np.empty(0), np.empty(0)
    coefficients, errors, moves = solve_ridge(
        np.ascontiguousarray(table[[*used, -1]]), _PENALTIES * len(weights)
    )
    return used, coefficients[errors.argmin()], moves[errors.argmin()] / np.sqrt(weights)
