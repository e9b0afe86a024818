"""Join one candidate's folds into one result, and find the results that coincide."""

import statistics
from dataclasses import replace
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore.comparison._candidates import Candidate, Setting
from boostcore.comparison._criterion import Criterion
from boostcore.comparison._evaluation import MARGIN_SHARES, Curves, Evaluation
from boostcore.comparison._measures import BY_LOSS
from boostcore.comparison._result import Result
from boostcore.comparison._splits import Splits
from boostcore.inputs import REGRESSION


def pool(
    candidate: Candidate,
    setting: Setting,
    evaluations: list[Evaluation | str],
    splits: Splits,
    kind: str,
    criterion: Criterion,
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
        measures |= _pool_by_class(folds, shares)
    measures |= {"score": measures.get(criterion.column), "terms": mistakes}
    if terms := [fold.terms for fold in folds if fold.terms is not None]:
        measures["terms"] = np.concatenate(terms)
    if criterion.metric is not None:
        n_blocks = np.array(list(map(len, terms)))
        measures["score"] = float(np.average(np.array([fold.metric for fold in folds]), weights=shares))
        measures["block_weights"] = np.repeat(shares / n_blocks, n_blocks)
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
        is_peer=candidate.loss is None and not candidate.is_baseline,
        fold_settings=[{"n_rounds": fold.n_rounds} | fold.settings for fold in folds],
        note=_pool_notes(folds),
        mistakes=mistakes,
        curves=_pool_curves(folds, shares, kind == REGRESSION),
        margins=_pool_margins(folds, shares),
    )


def mark_coinciding(results: list[Result], candidates: list[Candidate]) -> list[Result]:
    """Of one setting's losses that predict alike, all but the plainest get its name as their `same_as`."""
    marked, kept = list(results), list[Result]()
    for index in np.argsort([candidate.n_parameters for candidate in candidates], kind="stable"):
        result = results[index]
        if twin := next((other for other in kept if _coincide(result, other)), None):
            marked[index] = replace(result, same_as=twin.name, terms=twin.terms)  # rounding is no gap
        else:
            kept.append(result)
    return marked


def _coincide(a: Result, b: Result) -> bool:
    """Up to rounding, since two formulas may lead to one model."""
    if a.mistakes is None or b.mistakes is None or a.is_peer or b.is_peer or a.n_rounds != b.n_rounds:
        return False
    pairs = (a.log_loss or 0, b.log_loss or 0), (a.score, b.score), (a.mistakes, b.mistakes)
    return all(np.allclose(first, second, rtol=1e-9, atol=0) for first, second in pairs)


def _pool_by_class(folds: list[Evaluation], shares: np.ndarray) -> dict[str, Any]:
    """Different models' probabilities are not on one scale, so the AUC is a mean over the folds."""
    found, having = np.average(np.array([fold.recall_parts for fold in folds]), axis=0, weights=shares)
    areas = np.array([fold.auc for fold in folds], float)
    has_area = ~np.isnan(areas)
    return {
        "auc": float(np.average(areas[has_area], weights=shares[has_area])) if has_area.any() else None,
        "recall": found / np.where(having > 0, having, np.nan),
        "class_shares": having,
    }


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
