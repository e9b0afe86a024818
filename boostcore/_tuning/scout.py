"""A short fit on a sample of the rows, which shows where derived features might help."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from boostcore._base.numerics import Floats, random_shares, total
from boostcore._base.parameters import Parameters
from boostcore._training.constraints import resolve_constraints
from boostcore._training.data import TrainingData
from boostcore._training.progress import ProgressBar
from boostcore._training.run import Run
from boostcore._tuning.task import Task
from boostcore.inputs import Derived, Formula, Matrix, Rows
from boostcore.model import Model

_MOST_ROWS, _ROWS_OF_A_RARE_CLASS = 3000, 200
_LEAST_GAIN = 1e-6  # a column that so short a fit has not used may still help others
_TAIL = 0.005  # the share of a column's values, at each end, that lies beyond its bounds
_SETTING = Parameters(
    n_estimators=20, learning_rate=0.3, max_leaf_nodes=16, max_features=0.4, splitter="random"
)


class Spread(NamedTuple):
    """Of one column, once it is held to its bounds."""

    low: float
    high: float
    mean: float
    deviation: float


class Correction(NamedTuple):
    """What is added to a derived feature on some of the training rows, for training alone."""

    rows: np.ndarray = np.empty(0, np.intp)
    amounts: Floats = np.empty(0)


def measure_spread(values: Floats) -> Spread | None:
    """None if the finite values do not vary, or are too large or too small to be scaled."""
    values = np.sort(values[np.isfinite(values)]).astype(np.float64) + 0.0
    if not len(values):
        return None
    cut = int(_TAIL * len(values) + 0.9) if len(values) > 20 else 0
    low, high = (values[cut], values[-1 - cut]) if values[cut] < values[-1 - cut] else values[[0, -1]]
    if not (low > -1e150 and high < 1e150 and high - low > 1e-150):
        return None
    mean = total(values := values.clip(low, high)) / len(values)
    return Spread(
        float(low), float(high), mean, float(np.sqrt(total(np.square(values - mean)) / len(values)))
    )


def draw(seed: int, stream: int, count: int) -> Floats:
    """Numbers between 0 and 1. The streams are not those of the folds or the rounds."""
    return random_shares(seed, -3 - stream, count)


def widen(data: TrainingData, features: Mapping[Formula, Correction]) -> TrainingData:
    """With the derived features as further columns."""
    X = data.training.X
    if features:
        values = Derived(features).values(X)
        for column, (rows, amounts) in zip(values.T, features.values(), strict=True):
            column[rows] += amounts
        X = append_columns(X, values)
    return TrainingData(
        data.schema.widened(len(features)), data.target, dataclasses.replace(data.training, X=X)
    )


def append_columns(X: Matrix, values: Floats) -> Matrix:
    if isinstance(X, np.ndarray):
        return np.concatenate([X.T, values.T]).T
    import scipy.sparse

    return scipy.sparse.hstack([X, type(X)(values)], X.format, np.float64)


class Scout:
    """It sees one fit's training rows alone, so that nothing derived from it knows a held-out target."""

    def __init__(self, task: Task, data: TrainingData, seed: int) -> None:
        self.task, self.seed = task, seed
        is_drawn = _sample(task, data.training, seed)
        self.positions = np.flatnonzero(is_drawn)
        self.data = dataclasses.replace(data, training=data.training.select(is_drawn), eval_sets={})
        self.model = self.fit(self.data)
        self.gains = self.model.feature_importances_ + _LEAST_GAIN
        # A derived feature would let the trees move against a column's direction.
        if monotone := resolve_constraints(task.parameters, data, task.loss, task.origin).monotone:
            self.gains[monotone.slots >= 0] = 0

    def fit(self, data: TrainingData) -> Model:
        parameters = dataclasses.replace(
            _SETTING, random_state=self.seed, min_samples_leaf=min(5, max(1, len(data.training) // 20))
        )
        run = Run(self.task.loss, self.task.origin, data, parameters, deadline=self.task.deadline)
        return run.finish((), ProgressBar(False))

    def useful_columns(self, count: int, only_numbers: bool = False) -> tuple[list[int], Floats]:
        """Those with the most gain, best first, and their values as (columns, rows)."""
        gains = self.gains * (self.data.schema.level_counts < 0) if only_numbers else self.gains
        columns = np.argsort(-gains, kind="stable")[: min(count, np.count_nonzero(gains))]
        return columns.tolist(), _dense(self.data.training.X[:, columns]).T


def _dense(matrix: Matrix) -> Floats:
    return np.asfortranarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), np.float64)


def _sample(task: Task, rows: Rows, seed: int) -> np.ndarray:
    """Rare classes keep their rows."""
    draws, share = draw(seed, 0, len(rows)), _MOST_ROWS / len(rows)
    if task.loss.depends_on == "group":
        draws = draws[rows.groups]
    elif (strata := task.strata(rows.y)) is not None:
        sizes = np.bincount(strata)
        floor = min(_ROWS_OF_A_RARE_CLASS, max(20, _MOST_ROWS // len(sizes)))
        return draws <= np.maximum(share, floor / sizes[strata])
    return draws <= max(share, draws.min())
