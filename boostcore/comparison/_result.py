"""The results of a comparison, their ranking and their P-values."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from boostcore._base.checks import check_choice, suggest
from boostcore._base.numerics import Floats
from boostcore.comparison import _significance as significance
from boostcore.comparison._candidates import Setting
from boostcore.comparison._evaluation import Curves
from boostcore.comparison._measures import BY_LOSS
from boostcore.inputs import Target


@dataclass(frozen=True, eq=False)
class Result:
    """One loss or peer at one setting. Measures are None if it failed, or if they are the other task's."""

    name: str
    setting: Setting
    learning_rate: float | None  # the one that was used
    max_leaf_nodes: int | None  # likewise
    errors: int | None = None
    error_rate: float | None = None
    log_loss: float | None = None
    rmse: float | None = None
    mae: float | None = None
    test_loss: float | None = None  # by the comparison's yardstick
    train_seconds: float | None = None
    predict_seconds: float | None = None
    n_rounds: int | None = None
    n_trees: int | None = None
    note: str | None = None
    failure: str | None = None
    is_peer: bool = False
    fold_settings: list[dict[str, Any]] = field(default_factory=list, repr=False)  # what each model had
    mistakes: np.ndarray | None = field(default=None, repr=False)  # by tested row: wrong, or squared error
    curves: Curves | None = field(default=None, repr=False)
    margins: Floats | None = field(default=None, repr=False)  # evenly spaced quantiles, least to greatest

    @property
    def error(self) -> float:
        """What results are ranked by: the error rate, the RMSE or the loss, and infinity after a failure."""
        return next(
            (value for value in (self.error_rate, self.rmse, self.test_loss) if value is not None), np.inf
        )


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    results: list[Result]
    title: str | None
    target: Target
    yardstick: str | None  # the loss that measures all results, if their predictions are no estimates of y
    has_p_values: bool  # not if that loss ties every row to every other
    split: str  # in words
    n_folds: int
    n_tested: int
    test_weights: Floats | None
    test_groups: np.ndarray | None
    n_estimators: int | None  # None if they were tuned
    is_tuned: bool
    params: dict[str, Any]  # the other training parameters that were given

    @property
    def task(self) -> str:
        return self.target.task

    @property
    def classes(self) -> np.ndarray | None:
        return self.target.classes

    @property
    def kind(self) -> str:
        """Which measures the results have."""
        return self.task if self.yardstick is None else BY_LOSS

    @property
    def settings(self) -> list[Setting]:
        return list(dict.fromkeys(result.setting for result in self.results))

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, name: str) -> Result:
        self._require_one_setting()
        for result in self.results:
            if result.name == name:
                return result
        raise KeyError(f"{name!r} was not compared. {suggest(str(name), (r.name for r in self.results))}")

    def at(self, max_leaf_nodes: int | None = None, learning_rate: float | None = None) -> Self:
        """The part of a grid that has this setting."""
        results = [result for result in self.results if result.setting == (max_leaf_nodes, learning_rate)]
        if not results:
            known = [tuple(setting) for setting in self.settings]
            raise ValueError(f"the grid has no cell {max_leaf_nodes, learning_rate}, only {known}")
        return dataclasses.replace(self, results=results)

    def by_setting(self) -> list[Self]:
        return [self.at(*setting) for setting in self.settings]

    def ranked(self) -> list[Result]:
        """The results that did not fail, from the lowest error up."""
        self._require_one_setting()
        finished = [result for result in self.results if result.failure is None]
        return sorted(finished, key=lambda result: (result.error, result.log_loss or 0))

    def p_value(self, first: str | Result, second: str | Result, test: str = "paired") -> float:
        """One-sided: small if `second` really is better than `first`. `test` is "paired" or "binomial"."""
        if not self.tests:
            raise ValueError(f"under {self.yardstick} all rows depend on each other, so there is no P-value")
        check_choice("test", test, self.tests)
        a, b = (self[result] if isinstance(result, str) else result for result in (first, second))
        if a.mistakes is None or b.mistakes is None:
            raise ValueError(f"a failed result has no P-value: {a.failure or b.failure}")
        if test == "paired":
            return significance.paired_p_value(a.mistakes, b.mistakes, self.test_weights, self.test_groups)
        n_rows = significance.effective_rows(self.n_tested, self.test_weights)
        return significance.binomial_p_value(a.error * n_rows, b.error * n_rows, n_rows)

    def p_values(self, test: str = "paired") -> Floats:
        """`p_value(row, column)` for every pair in `ranked()`."""
        ranked = self.ranked()
        values = [self.p_value(row, column, test) for row in ranked for column in ranked]
        return np.reshape(values, (len(ranked), len(ranked)))

    @property
    def tests(self) -> tuple[str, ...]:
        if self.classes is not None and self.test_groups is None:
            return "binomial", "paired"
        return ("paired",) if self.has_p_values else ()

    def _require_one_setting(self) -> None:
        if len(self.settings) > 1:
            raise ValueError("this is a grid: choose a cell with .at(max_leaf_nodes, learning_rate)")
