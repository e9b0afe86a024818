"""The settings that are raced, and how many rounds a table can afford."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from boostcore._base.parameters import TUNED_PARAMETERS, Parameters
from boostcore._tuning.task import Task

_MOST_ROUNDS, _FEWEST_ROUNDS = 1200, 200  # that are affordable
_SMALL_TABLE = 5000  # rows
_USUAL_DISTANCE = 150  # the rounds times the rate
_EVIDENCE_FOR_LARGE_TREES = 200
_MOST_LEAVES, _MOST_LEAF_VALUES = 512, 2**16
_MOST_LEAVES_TIMES_ROWS = 2**27  # beyond the processor's cache, each further level of a tree costs dearly


class Setting(NamedTuple):
    parameters: Parameters
    handicap: float  # the share by which its loss must beat that of the safest setting


def list_settings(task: Task, evidence: int) -> list[Setting]:
    """The safest comes first. The others' handicaps shrink as the held-out rows tell them apart better."""
    rate, l2 = _usual_rate(task), _usual_l2(task)
    most_leaves = max(
        32,
        min(
            _MOST_LEAVES,
            _MOST_LEAF_VALUES // task.data.target.n_outputs,
            _MOST_LEAVES_TIMES_ROWS // task.n_rows,
        ),
    )
    many_leaves = min(max(32, task.n_rows // 100), most_leaves)
    two_rows, ten_rows = _rows_in_a_leaf(task, 2), _rows_in_a_leaf(task, 10)
    # In the order of TUNED_PARAMETERS.
    for_noisy_targets = rate, 10, two_rows, 3 * l2, 0.7, "random"
    for_intricate_targets = rate, many_leaves, two_rows, 0.15 * l2, 0.8, "random"
    for_sharp_rules = 2 * rate, 24, ten_rows, 3 * l2, 1.0, "best"
    handicaps = {for_noisy_targets: 0, for_intricate_targets: 1, for_sharp_rules: 3}
    if evidence < _EVIDENCE_FOR_LARGE_TREES:
        del handicaps[for_intricate_targets]
    settings: dict[tuple[Any, ...], Setting] = {}  # the caller's values may make some the same
    for values, handicap in handicaps.items():
        parameters = fill_in(task.parameters, values)
        setting = Setting(parameters, handicap / math.sqrt(evidence))
        settings.setdefault(tuple(describe(parameters).values()), setting)
    return list(settings.values())


def for_linear_scores(task: Task) -> tuple[Any, ...]:
    """The features are many and alike, and each says much, so the trees are small and see few of them."""
    leaves = min(max(12, task.n_rows // 400), 64)
    return _usual_rate(task), leaves, _rows_in_a_leaf(task, 2), 0.05 * _usual_l2(task), 0.15, "random"


def for_second_loss(task: Task, max_features: float) -> tuple[Any, ...]:
    """It grows a tree for each class, so each can be smaller still."""
    return 0.15, min(max(8, task.n_rows // 250), 24), _rows_in_a_leaf(task, 2), 0.0, max_features, "random"


def _usual_rate(task: Task) -> float:
    return readable(min(_USUAL_DISTANCE / affordable_rounds(task), 0.3))


def _usual_l2(task: Task) -> float:
    """A row's hessian is at most a quarter in the log loss, and 1 in the squared error."""
    return float(task.loss.l2_regularization) * (5 if task.loss.is_regression else 1)


def _rows_in_a_leaf(task: Task, n_rows: int) -> int:
    return min(n_rows, max(1, task.n_rows // 20))


def readable(rate: float) -> float:
    return float(f"{rate:.3g}")


def reseeded(parameters: Parameters, step: int) -> Parameters:
    return dataclasses.replace(parameters, random_state=((parameters.random_state or 0) + step) % 2**63)


def fill_in(given: Parameters, values: Iterable[Any]) -> Parameters:
    named = zip(TUNED_PARAMETERS, values, strict=True)
    return dataclasses.replace(
        given, **{name: value for name, value in named if getattr(given, name) is None}
    )


def describe(parameters: Parameters) -> dict[str, Any]:
    return {name: getattr(parameters, name) for name in TUNED_PARAMETERS}


def affordable_rounds(task: Task) -> int:
    """For the final fit. Fewer on large tables, where each costs more and a higher rate does less harm."""
    n_outputs = task.data.target.n_outputs
    per_row = max(1, n_outputs / 16, task.loss.count_trees_grown(n_outputs) / 2)
    size = task.n_rows * per_row * max(1, task.data.schema.n_features / 200) / _SMALL_TABLE
    return max(_FEWEST_ROUNDS, round(_MOST_ROUNDS / math.sqrt(math.sqrt(max(1, size)))))
