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
from boostcore.comparison._criterion import Criterion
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
    auc: float | None = None
    rmse: float | None = None
    mae: float | None = None
    test_loss: float | None = None  # by the comparison's yardstick
    score: float = np.nan  # what ranks it: the first `eval_metric`, or else `error`
    train_seconds: float | None = None
    predict_seconds: float | None = None
    n_rounds: int | None = None
    n_trees: int | None = None
    note: str | None = None
    failure: str | None = None
    is_peer: bool = False
    same_as: str | None = None  # the loss that stands for it in the report, since the two predict alike
    recall: Floats | None = field(default=None, repr=False)  # by class or label; NaN if no tested row has it
    class_shares: Floats | None = field(default=None, repr=False)  # of the tested rows
    fold_settings: list[dict[str, Any]] = field(default_factory=list, repr=False)  # what each model had
    mistakes: np.ndarray | None = field(default=None, repr=False)  # by tested row: wrong, or squared error
    terms: np.ndarray | None = field(default=None, repr=False)  # what the paired test takes, by row or block
    block_weights: Floats | None = field(default=None, repr=False)  # if the terms are the jackknife's
    curves: Curves | None = field(default=None, repr=False)
    margins: Floats | None = field(default=None, repr=False)  # evenly spaced quantiles, least to greatest

    @property
    def error(self) -> float:
        """The error rate, the RMSE or the loss, and infinity after a failure."""
        return next(
            (value for value in (self.error_rate, self.rmse, self.test_loss) if value is not None), np.inf
        )


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    results: list[Result]
    baseline: Result  # a constant prediction, which is none of the results
    criterion: Criterion
    title: str | None
    target: Target
    yardstick: str | None  # the loss that measures all results, if their predictions are no estimates of y
    why_untested: str | None  # if there are no P-values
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

    def distinct(self) -> Self:
        """Without the losses that another stands for."""
        return dataclasses.replace(self, results=[result for result in self if result.same_as is None])

    def cost(self, result: Result) -> float:
        return -result.score if self.criterion.higher_is_better else result.score

    def ranked(self) -> list[Result]:
        """The results that did not fail, from the best to the worst."""
        self._require_one_setting()
        finished = [result for result in self.results if result.failure is None]
        return sorted(finished, key=lambda result: (self.cost(result), result.log_loss or 0))

    def p_value(self, first: str | Result, second: str | Result, test: str = "paired") -> float:
        """One-sided: small if `second` really is better than `first`. `test` is "paired" or "binomial"."""
        if self.why_untested:
            raise ValueError(f"there is no P-value, because {self.why_untested}")
        check_choice("test", test, self.tests)
        a, b = (self[result] if isinstance(result, str) else result for result in (first, second))
        if a.terms is None or b.terms is None:
            raise ValueError(f"a failed result has no P-value: {a.failure or b.failure}")
        if a.block_weights is not None:
            sign = -1 if self.criterion.higher_is_better else 1
            return significance.paired_p_value(sign * a.terms, sign * b.terms, a.block_weights)
        if test == "paired":
            return significance.paired_p_value(a.terms, b.terms, self.test_weights, self.test_groups)
        n_rows = significance.effective_rows(self.n_tested, self.test_weights)
        return significance.binomial_p_value(a.error * n_rows, b.error * n_rows, n_rows)

    def p_values(self, test: str = "paired") -> Floats:
        """`p_value(row, column)` for every pair in `ranked()`."""
        ranked = self.ranked()
        values = [self.p_value(row, column, test) for row in ranked for column in ranked]
        return np.reshape(values, (len(ranked), len(ranked)))

    @property
    def tests(self) -> tuple[str, ...]:
        if self.classes is not None and self.test_groups is None and self.criterion.column == "error_rate":
            return "binomial", "paired"
        return () if self.why_untested else ("paired",)

    def _require_one_setting(self) -> None:
        if len(self.settings) > 1:
            raise ValueError("this is a grid: choose a cell with .at(max_leaf_nodes, learning_rate)")
