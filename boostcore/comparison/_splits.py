"""Which rows train and which are tested. Each split is encoded once, for all candidates."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore import inputs
from boostcore._base.checks import check_integer, check_number
from boostcore._base.numerics import Floats
from boostcore._base.parameters import Parameters
from boostcore._training.data import (
    EvalSet,
    TrainingData,
    as_eval_set,
    encode_eval_set,
    encode_targets,
    prepare,
)
from boostcore._training.holdout import Shuffle
from boostcore.inputs import Rows
from boostcore.inputs._vectors import renumber

DEFAULT_TEST_FRACTION = 0.25


@dataclass(frozen=True)
class Split:
    data: TrainingData
    test: Rows
    untested: Rows  # without X or the classes' weights, which would mislead the baseline
    test_name: str | None  # for messages; None if the test rows have their places among the training rows
    whole: "Split | None" = None  # with no rows held out for validation, for peers that would not use them


class Splits:
    """One stratified split, a given test set, or stratified folds. Rows of weight zero are in none."""

    def __init__(self, given: EvalSet, parameters: Parameters, task: str) -> None:
        self._given, self._parameters, self._task = given, parameters, task
        self.target, self.rows = encode_targets(given, parameters, task)
        self._is_used, self.n_rows = self.rows.is_weighed, int(self.rows.is_weighed.sum())
        weights = inputs.check_weights(given.sample_weight, len(self.rows))  # without the classes' weights
        self._weights = np.ones(len(self.rows)) if weights is None else weights
        labels = None if self.target.classes is None else self.rows.y
        self._shuffle = Shuffle(self._is_used, labels, self.rows.groups, parameters.random_state)
        self._test_set: EvalSet | None = None
        self._tested: list[np.ndarray] = []
        # Of the tested rows, fold after fold. The weights are None if all are equal.
        self.test_weights: Floats | None = None
        self.test_groups: np.ndarray | None = None
        self.n_tested = 0
        self.description = ""

    def use_test_set(self, test_set: Any) -> None:
        given = self._test_set = as_eval_set(test_set, "test_set")
        self._tested, n_rows = [np.empty(0, np.intp)], inputs.count_rows(given.X)
        weights = inputs.check_weights(given.sample_weight, n_rows)
        weights = np.ones(n_rows) if weights is None else weights
        groups = None if given.groups is None else inputs.encode_groups(given.groups, n_rows)
        self._describe_tested(weights, groups, np.flatnonzero(weights))
        self.description = f"{self.n_rows:,} training and {self.n_tested:,} test rows"

    def hold_out(self, fraction: float) -> None:
        fraction = check_number("test_fraction", fraction, at_most=0.99)
        self._tested = [np.flatnonzero(self._shuffle.share(fraction))]
        if not len(self._tested[0]):
            raise ValueError(f"test_fraction={fraction} of {self._shuffle} leaves none to test on")
        self._describe_tested(self._weights, self.rows.groups, self._tested[0])
        self.description = f"{self.n_rows - self.n_tested:,} training and {self.n_tested:,} test rows"

    def fold(self, n_folds: int) -> None:
        if check_integer("folds", n_folds, 2) > (n_spare := self._shuffle.n_spare_units):
            raise ValueError(
                f"folds={n_folds} is more than the {n_spare} {self._shuffle.unit}s that can be tested"
            )
        masks = (self._shuffle.fold(fold, n_folds) for fold in range(n_folds))
        self._tested = [np.flatnonzero(mask) for mask in masks if mask.any()]
        if not self._tested:
            raise ValueError("no group can be tested without taking all the rows of some class with it")
        self._describe_tested(self._weights, self.rows.groups, np.concatenate(self._tested))
        self.description = f"{self.n_rows:,} rows in {len(self)} folds"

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

    def _describe_tested(self, weights: Floats, groups: np.ndarray | None, tested: np.ndarray) -> None:
        if not len(tested):
            raise ValueError("test_set has no rows")
        self.n_tested, weights = len(tested), weights[tested]
        self.test_weights = None if weights.min() == weights.max() else weights / weights.max()
        self.test_groups = None if groups is None else renumber(groups[tested])

    def _encode(self, tested: np.ndarray, parameters: Parameters) -> Split:
        weights = self._weights.copy()
        weights[tested] = 0  # which keeps the rows out of everything that training learns, levels included
        data = prepare(self._given._replace(sample_weight=weights), None, parameters, self._task)
        test_set = self._test_set or EvalSet(
            *(
                part if part is None or np.isscalar(part) else inputs.take_rows(part, tested)
                for part in self._given
            )
        )
        unseen, name = inputs.UnseenLevels(), "the test set"
        test = encode_eval_set(test_set, data.schema, data.target, None, unseen, name)
        if self._test_set is None:
            test = dataclasses.replace(test, positions=tested)
        else:  # rows drawn from X cannot be spelt otherwise than X
            unseen.warn(data.schema.columns, name)
        weights = weights * self._is_used
        untested = dataclasses.replace(self.rows, weights=weights).select(weights > 0)
        return Split(data, test, untested, self._test_set and name)
