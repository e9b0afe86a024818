"""Join one candidate's folds into one result."""

import statistics
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore.comparison._candidates import Candidate, Setting
from boostcore.comparison._evaluation import MARGIN_SHARES, Curves, Evaluation
from boostcore.comparison._measures import BY_LOSS
from boostcore.comparison._result import Result
from boostcore.comparison._splits import Splits
from boostcore.inputs import REGRESSION


def pool(
    candidate: Candidate, setting: Setting, evaluations: list[Evaluation | str], splits: Splits, kind: str
) -> Result:
    """Errors and losses are over all tested rows; times, sizes and rates are means over the folds."""
    folds = [fold for fold in evaluations if isinstance(fold, Evaluation)]
    if len(folds) < len(evaluations):
        failure = next(fold for fold in evaluations if isinstance(fold, str))
        return Result(candidate.name, setting, setting.learning_rate, setting.max_leaf_nodes, failure=failure)
    mistakes = np.concatenate([fold.mistakes for fold in folds])
    shares = _fold_shares(folds, splits.test_weights)
    error = float(np.average(mistakes, weights=splits.test_weights))
    mean_loss = float(np.average([fold.mean_loss for fold in folds], weights=shares))
    measures: dict[str, Any] = {"test_loss": error}
    if kind == REGRESSION:
        measures = {"rmse": error**0.5, "mae": mean_loss}
    elif kind != BY_LOSS:
        n_errors = round(float(mistakes.sum()) * splits.target.n_columns)
        measures = {"errors": n_errors, "error_rate": error, "log_loss": mean_loss}
    return Result(
        candidate.name,
        setting,
        statistics.mean(fold.settings["learning_rate"] for fold in folds),  # exact if they are equal
        round(statistics.mean(fold.settings["max_leaf_nodes"] for fold in folds)),
        **measures,
        train_seconds=float(np.mean([fold.train_seconds for fold in folds])),
        predict_seconds=float(np.mean([fold.predict_seconds for fold in folds])),
        n_rounds=round(np.mean([fold.n_rounds for fold in folds])),
        n_trees=round(np.mean([fold.n_trees for fold in folds])),
        is_peer=candidate.loss is None,
        fold_settings=[{"n_rounds": fold.n_rounds} | fold.settings for fold in folds],
        note=_pool_notes(folds),
        mistakes=mistakes,
        curves=_pool_curves(folds, shares, kind == REGRESSION),
        margins=_pool_margins(folds, shares),
    )


def _fold_shares(folds: list[Evaluation], weights: Floats | None) -> np.ndarray:
    sizes = np.array([len(fold.mistakes) for fold in folds])
    return sizes if weights is None else np.add.reduceat(weights, np.cumsum(sizes) - sizes)


def _pool_notes(folds: list[Evaluation]) -> str | None:
    if len({fold.note for fold in folds}) == 1:
        return folds[0].note
    return next(f"in fold {number}, {fold.note}" for number, fold in enumerate(folds, 1) if fold.note)


def _pool_curves(folds: list[Evaluation], shares: np.ndarray, is_regression: bool) -> Curves | None:
    curves = [fold.curves for fold in folds if fold.curves]
    if not curves:
        return None
    rounds = max((curve.rounds for curve in curves), key=lambda rounds: rounds[-1])
    # A shorter fold has the same rounds until it ends, and stays level from there.
    extended = [[np.interp(rounds, curve.rounds, values) for values in curve[1:]] for curve in curves]
    means = np.average(extended, axis=0, weights=shares)
    return Curves(rounds, *(np.sqrt(means) if is_regression else means))


def _pool_margins(folds: list[Evaluation], shares: np.ndarray) -> Floats | None:
    margins = [fold.margins for fold in folds if fold.margins is not None]
    if len(margins) < 2:
        return margins[0] if margins else None
    weights = np.repeat(shares, len(MARGIN_SHARES))
    return np.quantile(np.concatenate(margins), MARGIN_SHARES, method="inverted_cdf", weights=weights)
