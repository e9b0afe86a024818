"""Join one candidate's folds into one result."""

from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore.comparison._candidates import Setting
from boostcore.comparison._evaluation import MARGIN_SHARES, Curves, Evaluation
from boostcore.comparison._result import Result
from boostcore.comparison._splits import Splits


def pool(name: str, setting: Setting, evaluations: list[Evaluation | str], splits: Splits) -> Result:
    """Errors and losses are over all tested rows; times, rounds and trees are means over the folds."""
    folds = [fold for fold in evaluations if isinstance(fold, Evaluation)]
    if len(folds) < len(evaluations):
        failure = next(fold for fold in evaluations if isinstance(fold, str))
        return Result(name, setting, setting.learning_rate, failure=failure)
    mistakes = np.concatenate([fold.mistakes for fold in folds])
    shares = _fold_shares(folds, splits.test_weights)
    error = float(np.average(mistakes, weights=splits.test_weights))
    mean_loss = float(np.average([fold.mean_loss for fold in folds], weights=shares))
    measures: dict[str, Any] = {"rmse": error**0.5, "mae": mean_loss}
    if splits.classes is not None:
        measures = {"errors": int(mistakes.sum()), "error_rate": error, "log_loss": mean_loss}
    return Result(
        name,
        setting,
        folds[0].learning_rate,
        **measures,
        train_seconds=float(np.mean([fold.train_seconds for fold in folds])),
        predict_seconds=float(np.mean([fold.predict_seconds for fold in folds])),
        n_rounds=round(np.mean([fold.n_rounds for fold in folds])),
        n_trees=round(np.mean([fold.n_trees for fold in folds])),
        note=_pool_notes(folds),
        mistakes=mistakes,
        curves=_pool_curves(folds, shares, splits.classes is None),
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
    means = np.average([curve[1:] for curve in curves], axis=0, weights=shares)
    return Curves(curves[0].rounds, *(np.sqrt(means) if is_regression else means))


def _pool_margins(folds: list[Evaluation], shares: np.ndarray) -> Floats | None:
    margins = [fold.margins for fold in folds if fold.margins is not None]
    if len(margins) < 2:
        return margins[0] if margins else None
    weights = np.repeat(shares, len(MARGIN_SHARES))
    return np.quantile(np.concatenate(margins), MARGIN_SHARES, method="inverted_cdf", weights=weights)
