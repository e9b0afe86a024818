"""Propose sums, differences, products and ratios of two columns."""

import itertools

import numpy as np

from boostcore._tuning.scout import Correction, Scout, Spread, draw, measure_spread, widen
from boostcore.inputs import Formula

_MOST_COLUMNS, _MOST_PAIRS = 24, 48
_FEWEST_KEPT, _MOST_KEPT = 8, 32


def propose_pairs(scout: Scout) -> dict[Formula, Correction]:
    """Trees are offered a bounded number of candidates, and those with the most gain are kept."""
    columns, values = scout.useful_columns(_MOST_COLUMNS, only_numbers=True)
    spreads = {c: spread for c, v in zip(columns, values, strict=True) if (spread := measure_spread(v))}
    pairs = list(itertools.combinations(sorted(spreads), 2))
    if not pairs:
        return {}
    # Columns with more gain are paired more often, and each fit draws other pairs.
    luck = np.square(draw(scout.seed, 1, len(pairs)))
    promise = np.sqrt(scout.gains[np.array(pairs)].prod(axis=1)) * luck
    drawn = (pairs[index] for index in np.argsort(-promise, kind="stable")[:_MOST_PAIRS])
    candidates = [formula for a, b in drawn for formula in _combine([a, b], spreads[a], spreads[b])]
    gains = scout.fit(widen(scout.data, dict.fromkeys(candidates, Correction()))).feature_importances_[
        -len(candidates) :
    ]
    n_kept = min(max(_FEWEST_KEPT, 2 * len(spreads)), _MOST_KEPT, np.count_nonzero(gains))
    return {candidates[index]: Correction() for index in np.argsort(-gains, kind="stable")[:n_kept]}


def _combine(columns: list[int], a: Spread, b: Spread) -> list[Formula]:
    low, high = [a.low, b.low], [a.high, b.high]
    # Columns of like spreads are probably in the same units, where the plain difference has a meaning.
    ratio = a.deviation / b.deviation
    weight = 1.0 if 2 / 3 < ratio < 3 / 2 else float(f"{ratio:.2g}")
    return [
        Formula.of("sum", columns, low=low, high=high, weight=[1, weight]),
        Formula.of("sum", columns, low=low, high=high, weight=[1, -weight]),
        Formula.of("product", columns, low=low, high=high),
        Formula.of("ratio", columns, low=low, high=high),
    ]
