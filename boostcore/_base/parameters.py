"""The training parameters, defined once for `train`, the estimators and the command line."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from boostcore import limits
from boostcore._base.checks import check_choice, check_integer, check_number, is_integer, suggest
from boostcore._base.metrics import FORMULAS, check_metrics

# ruff: noqa: RUF009  (_parameter returns a dataclasses.field)

Check = Callable[[str, Any], Any]

DEFAULT_ROUNDS = 100
REGRESSION_LOSS = "squared-error"
_MONOTONE_LOSS = "robust-logit"  # which is what the tuned one comes to under such constraints
_TUNED_LOSS, _FIXED_LOSS, _MULTILABEL_LOSS = "vector-logit", "abc-logit", "multilabel"


class DefaultLoss(str):
    """The name of a loss that the caller did not choose, so that thorough tuning may add a second."""

    second = _FIXED_LOSS, {"search": 1}  # with its parameters


def _parameter(default: Any, help: str, check: Check | None = None, *, optional: bool = False) -> Any:
    """Parameters without a check are checked against the loss or the data."""
    metadata = {"help": help, "check": check, "optional": optional or default is None}
    return field(default=default, metadata=metadata)


def _integer(low: int, high: int = 2**63 - 1) -> Check:
    return partial(check_integer, low=low, high=high)


def _check_mapping(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict, not {value!r}")
    return dict(value)


def _check_max_features(name: str, value: Any) -> int | float | str:
    if isinstance(value, str):
        return check_choice(name, value, ("sqrt", "log2"))
    return check_integer(name, value, 1) if is_integer(value) else check_number(name, value, at_most=1)


def _plain(value: Any) -> Any:
    """Without NumPy's types, so that the way a value was given changes no byte of a model."""
    return value.tolist() if hasattr(value, "tolist") else value


def _check_monotonic(name: str, value: Any) -> dict[Any, Any] | list[Any]:
    def check(sign: Any, may_nest: bool = True) -> Any:
        if isinstance(sign, Mapping) and may_nest:
            return {_plain(key): check(inner, False) for key, inner in sign.items()}
        if not isinstance(sign := _plain(sign), (int, float)) or sign not in (-1, 0, 1):
            raise ValueError(f"each direction in {name} must be -1, 0 or 1, not {sign!r}")
        return int(sign)

    if hasattr(value, "items"):
        return {_plain(key): check(sign) for key, sign in value.items()}
    if not isinstance(_plain(value), (list, tuple)):
        raise TypeError(f"{name} must be a dict by column, or a list with an entry for each, not {value!r}")
    return list(map(check, _plain(value)))


def _check_interactions(name: str, value: Any) -> str | list[list[Any]]:
    def is_list(items: Any) -> bool:
        return isinstance(items, Collection) and not isinstance(items, (str, bytes, Mapping))

    if isinstance(value, str):
        return check_choice(name, value, ("pairwise", "no_interactions"))
    if is_list(value) and all(map(is_list, value)):
        sets = [sorted(map(_plain, members), key=repr) for members in value]
        if all(type(key) in (int, str) for members in sets for key in members):
            return sorted(sets, key=repr)
    raise TypeError(f'{name} must be lists of columns, such as [["age", "income"]], not {value!r}')


def _check_n_jobs(name: str, value: Any) -> int:
    if check_integer(name, value, -limits.MAX_THREADS, limits.MAX_THREADS) == 0:
        raise ValueError(f"{name} must be a number of threads, or -1 for all, not 0")
    return int(value)


def _check_verbose(name: str, value: Any) -> bool:
    return value if isinstance(value, bool) else bool(check_integer(name, value, 0))


@dataclass(frozen=True, kw_only=True)
class Parameters:
    loss: Any = _parameter(
        None,
        f"A registered loss's name, or a loss object. By default {_TUNED_LOSS}; "
        f"without tuning, {_FIXED_LOSS}; for a target with fractions, {REGRESSION_LOSS}; "
        f"for several columns of 0 and 1, {_MULTILABEL_LOSS}.",
    )
    loss_params: Mapping[str, Any] | None = _parameter(None, "The loss's own parameters.", _check_mapping)
    tuning: str | None = _parameter(
        None,
        '"quick" chooses the settings that are not given on held-out rows, and "off" uses fixed defaults. '
        '"thorough" also derives features and averages several models, in about ten times as long. '
        'By default "quick", unless n_estimators or init_model is given or the loss is an AdaBoost.',
        partial(check_choice, choices=("off", "quick", "thorough")),
    )
    time_limit: float | None = _parameter(
        None, "Seconds after which training ends with the best model so far.", check_number
    )
    n_estimators: int | None = _parameter(
        None, f"Boosting rounds; by default tuned, or {DEFAULT_ROUNDS}.", _integer(1, limits.MAX_ROUNDS)
    )
    learning_rate: float | None = _parameter(
        None,
        "Shrinkage of each round; by default tuned, or the loss's own.",
        partial(check_number, at_most=1e6),
    )
    max_leaf_nodes: int | None = _parameter(
        None, "Leaves in a tree; by default tuned, or the loss's own.", _integer(2, limits.MAX_LEAVES)
    )
    min_samples_leaf: int | None = _parameter(
        None,
        "Fewest rows in a leaf; by default tuned, or the loss's own up to a twentieth of the rows.",
        _integer(1),
    )
    max_depth: int | None = _parameter(None, "Most splits from a tree's root to a leaf.", _integer(1))
    l2_regularization: float | None = _parameter(
        None,
        "Added to a leaf's summed hessian; by default tuned, or the loss's own (1; for the AdaBoosts, 0).",
        partial(check_number, allow_zero=True),
    )
    max_bins: int | None = _parameter(
        None,
        "Split only between this many bins of a feature; by default splits are exact.",
        _integer(2, 4096),
    )
    subsample: float = _parameter(
        1.0, "Share of the rows drawn for each round.", partial(check_number, at_most=1)
    )
    max_features: int | float | str | None = _parameter(
        None,
        'Features drawn for each node: a count, a share, "sqrt" or "log2"; by default tuned, or all.',
        _check_max_features,
    )
    splitter: str | None = _parameter(
        None,
        '"best", or "random" for the best of one random threshold per feature; by default tuned, or "best".',
        partial(check_choice, choices=("best", "random")),
    )
    monotonic_cst: Any = _parameter(
        None,
        "Columns with which predictions must rise (1) or fall (-1): a dict by column, or a list. "
        "With many classes, an entry is a dict that names the class.",
        _check_monotonic,
    )
    interaction_cst: Any = _parameter(
        None,
        'Lists of the columns that a branch may combine; or "pairwise", or "no_interactions".',
        _check_interactions,
    )
    categorical_features: Any = _parameter(
        None, "Number columns to treat as categories, besides text and category columns."
    )
    class_weight: Any = _parameter(None, '"balanced", or a weight for each label.')
    eval_metric: Any = _parameter(
        None,
        f"What to measure on validation rows: {', '.join(FORMULAS)}, or in Python a function or a list. "
        "Early stopping follows the first.",
        check_metrics,
    )
    n_iter_no_change: int | None = _parameter(
        None,
        "Stop after this many rounds without a better validation result, and keep the best.",
        _integer(1),
    )
    validation_fraction: float | None = _parameter(
        None,
        "Share of the rows held out for validation; 0.1 if early stopping has no eval_set.",
        partial(check_number, at_most=0.99),
    )
    random_state: int | None = _parameter(
        0, "Seed of all sampling; None draws a new one.", _integer(0), optional=True
    )
    n_jobs: int | None = _parameter(
        None, "Threads; by default one for each usable processor, within OMP_NUM_THREADS.", _check_n_jobs
    )
    verbose: bool | None = _parameter(
        None,
        "Whether to show progress; by default on long fits at a terminal or in a notebook.",
        _check_verbose,
    )

    def __post_init__(self) -> None:
        for parameter in fields(self):
            value, check = getattr(self, parameter.name), parameter.metadata["check"]
            if check and not (value is None and parameter.metadata["optional"]):
                object.__setattr__(self, parameter.name, check(parameter.name, value))

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Parameters":
        for name in keywords:
            if name not in PARAMETER_NAMES:
                raise TypeError(f"there is no parameter {name!r}. {suggest(name, PARAMETER_NAMES)}")
        return cls(**keywords)

    def is_tuned(self, loss_default: str = "quick") -> bool:
        return (self.tuning or ("off" if self.n_estimators else loss_default)) != "off"

    def default_loss(self, task: str) -> str:
        """For a caller who names none. Any `loss_params` are taken to be those of the untuned default."""
        if task != "classification":
            return REGRESSION_LOSS if task == "regression" else _MULTILABEL_LOSS
        if not self.is_tuned() or self.loss_params:
            return _FIXED_LOSS
        return _MONOTONE_LOSS if self.monotonic_cst else DefaultLoss(_TUNED_LOSS)

    def rows_per_leaf(self, default: int, n_rows: int) -> int:
        return self.min_samples_leaf or min(default, max(1, n_rows // 20))

    def feature_share(self, n_features: int) -> float:
        return count_features(self.max_features or 1.0, n_features) / n_features

    def is_randomised(self, n_features: int) -> bool:
        return self.subsample < 1 or self.feature_share(n_features) < 1 or self.splitter == "random"


PARAMETER_NAMES = tuple(parameter.name for parameter in fields(Parameters))

# What tuning chooses, besides the rounds.
TUNED_PARAMETERS = (
    "learning_rate",
    "max_leaf_nodes",
    "min_samples_leaf",
    "l2_regularization",
    "max_features",
    "splitter",
)

# The parameters that a model keeps, and that a run which continues it inherits.
KEPT_PARAMETERS = (
    "learning_rate",
    "max_leaf_nodes",
    "min_samples_leaf",
    "max_depth",
    "l2_regularization",
    "max_bins",
    "subsample",
    "max_features",
    "splitter",
    "monotonic_cst",
    "interaction_cst",
    "eval_metric",
    "n_iter_no_change",
    "validation_fraction",
    "random_state",
)


def count_features(max_features: int | float | str, n_features: int) -> int:
    """How many of the features `max_features` asks for: at least one."""
    if isinstance(max_features, str):
        count = int(math.sqrt(n_features) if max_features == "sqrt" else math.log2(n_features or 1))
    else:
        count = int(max_features * n_features + 0.5) if isinstance(max_features, float) else max_features
    return max(1, min(count, n_features))
