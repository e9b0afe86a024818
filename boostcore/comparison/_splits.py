"""Which rows train and which are tested. Each split is encoded once, for all candidates."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore import inputs
from boostcore._base.checks import check_integer, check_number
from boostcore._base.numerics import Floats
from boostcore._base.parameters import Parameters
from boostcore._training.data import Rows, TrainingData, draw_rows, encode_eval_set, prepare, shuffle_by_class

DEFAULT_TEST_FRACTION = 0.25


@dataclass(frozen=True)
class Split:
    data: TrainingData
    test: Rows
    whole: "Split | None" = None  # with no rows held out for validation, for peers that would not use them


class Splits:
    """One stratified split, a given test set, or stratified folds. Rows of weight zero are in none."""

    def __init__(
        self, X: Any, y: Any, sample_weight: Any, parameters: Parameters, is_regression: bool
    ) -> None:
        self._X, self._y, self._parameters, self._is_regression = X, y, parameters, is_regression
        n_rows = inputs.count_rows(X)
        weights = inputs.check_weights(sample_weight, n_rows)
        self._weights = np.ones(n_rows) if weights is None else weights
        self._is_used = self._weights > 0
        self._test_set: Any = None
        self._tested: list[np.ndarray] = []
        self.classes: np.ndarray | None = None
        self._labels: np.ndarray | None = None
        if not is_regression:
            self.classes, self._labels = inputs.encode_labels(y, n_rows, self._is_used)
            if isinstance(parameters.class_weight, Mapping):
                inputs.check_class_keys(parameters.class_weight, y, weights)
                self._is_used = (
                    np.asarray(inputs.class_weights(parameters.class_weight, y, n_rows, weights)) > 0
                )
                self.classes = self.classes[np.unique(self._labels[self._is_used])]
        self.n_rows = int(self._is_used.sum())
        # Of the tested rows, fold after fold; None if all are equal.
        self.test_weights: Floats | None = None
        self.n_tested = 0
        self.description = ""

    def use_test_set(self, test_set: Any) -> None:
        if not isinstance(test_set, (tuple, list)) or len(test_set) not in (2, 3):
            raise TypeError("test_set must be (X, y) or (X, y, sample_weight)")
        self._test_set, self._tested = test_set, [np.empty(0, np.intp)]
        n_rows = inputs.count_rows(test_set[0])
        weights = inputs.check_weights(test_set[2] if len(test_set) == 3 else None, n_rows)
        self._weigh_tested(np.ones(n_rows) if weights is None else weights[weights > 0])
        self.description = f"{self.n_rows:,} training and {self.n_tested:,} test rows"

    def hold_out(self, fraction: float) -> None:
        fraction = check_number("test_fraction", fraction, at_most=0.99)
        rows = draw_rows(self._is_used, self._labels, fraction, self._parameters.random_state)
        if not len(rows):
            raise ValueError(f"test_fraction={fraction} of {self.n_rows} rows leaves none to test on")
        self._tested = [np.sort(rows)]
        self._weigh_tested(self._weights[self._tested[0]])
        self.description = f"{self.n_rows - self.n_tested:,} training and {self.n_tested:,} test rows"

    def fold(self, n_folds: int) -> None:
        rows, strata = shuffle_by_class(self._is_used, self._labels, self._parameters.random_state)
        rows = rows[np.bincount(strata)[strata] > 1]  # a class's only row always trains
        if check_integer("folds", n_folds, 2) > len(rows):
            raise ValueError(f"folds={n_folds} is more than the {len(rows)} rows that can be tested")
        self._tested = [np.sort(rows[fold::n_folds]) for fold in range(n_folds)]
        self._weigh_tested(self._weights[np.concatenate(self._tested)])
        self.description = f"{self.n_rows:,} rows in {n_folds} folds"

    def __len__(self) -> int:
        return len(self._tested)

    def __iter__(self) -> Iterator[Split]:
        for tested in self._tested:
            split = self._encode(tested, self._parameters)
            if self._parameters.is_tuned() and split.data.validation is not None:
                unwatched: dict[str, Any] = dict.fromkeys(
                    ("n_iter_no_change", "validation_fraction", "eval_metric")
                )
                whole = self._encode(tested, dataclasses.replace(self._parameters, **unwatched))
                split = dataclasses.replace(split, whole=whole)
            yield split

    def _weigh_tested(self, weights: Floats) -> None:
        if not len(weights):
            raise ValueError("test_set has no rows")
        self.n_tested = len(weights)
        self.test_weights = None if weights.min() == weights.max() else weights / weights.max()

    def _encode(self, tested: np.ndarray, parameters: Parameters) -> Split:
        weights = self._weights.copy()
        weights[tested] = 0  # which keeps the rows out of everything that training learns, levels included
        data = prepare(self._X, self._y, weights, None, parameters, self._is_regression, None)
        test_set = self._test_set or (inputs.take_rows(self._X, tested), inputs.take_rows(self._y, tested))
        unseen = inputs.UnseenLevels()
        test = encode_eval_set(test_set, data.schema, data.classes, None, unseen, "the test set")
        if self._test_set is not None:  # rows drawn from X cannot be spelt otherwise than X
            unseen.warn(data.schema.columns, "the test set")
        if self._test_set is None and self.test_weights is not None:
            test = dataclasses.replace(test, weights=self._weights[tested] / self._weights[tested].max())
        return Split(data, test)
