"""The constant baseline: what can be predicted without looking at X."""

from collections.abc import Iterable, Iterator

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._training.run import checked_start
from boostcore.comparison._measures import Measure, Stage
from boostcore.inputs import Matrix, Rows
from boostcore.plugin._fit import Fit


class Baseline:
    """The classes' shares, each column's mean or median, or the scores that the yardstick starts from."""

    n_rounds = n_trees = 0

    def __init__(self, rows: Rows, measure: Measure, takes_median: bool) -> None:
        self._measure, y, weights = measure, np.atleast_2d(rows.y), rows.weights
        if measure.yardstick is not None:
            self._constant = checked_start(measure.yardstick, Fit(measure.yardstick, rows, measure.target))
        elif measure.target.n_classes:
            self._constant = np.bincount(rows.y, weights, measure.target.n_classes) / len(rows)
        elif takes_median:
            self._constant = np.quantile(y, 0.5, axis=1, method="inverted_cdf", weights=weights)
        else:
            self._constant = np.average(y, axis=1, weights=weights)

    def outputs_at(self, matrix: Matrix, stops: Iterable[int], offset: Floats | None) -> Iterator[Stage]:
        outputs = scores = np.repeat(np.asarray(self._constant, float)[:, None], matrix.shape[0], axis=1)
        if (loss := self._measure.yardstick) is not None:  # only a loss says how an offset enters
            scores = scores if offset is None else scores + offset
            outputs = loss.probabilities(scores.copy())
        return ((outputs, scores) for _ in stops)
