"""Check and encode the user's data, drop rows of weight zero, and set validation rows aside."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostcore import inputs
from boostcore._base.numerics import Floats
from boostcore._base.parameters import Parameters
from boostcore._training.holdout import Shuffle, find_strata
from boostcore.inputs import CLASSIFICATION, Rows, Schema, Target, UnseenLevels
from boostcore.model import Model

_DEFAULT_VALIDATION_FRACTION = 0.1
_SOLE_SET = "eval"


class EvalSet(NamedTuple):
    """Rows to measure a model on, with all that `train` takes for its own rows."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    groups: Any = None


@dataclass(frozen=True)
class TrainingData:
    schema: Schema
    target: Target
    training: Rows
    # By the names that start their entries in the history. Early stopping follows the first.
    eval_sets: dict[str, Rows] = field(default_factory=dict)
    # By where they were found. Only the finished model tells which columns matter, so the warnings wait.
    unseen: dict[str, UnseenLevels] = field(default_factory=dict)

    @property
    def validation(self) -> Rows | None:
        return next(iter(self.eval_sets.values()), None)


def prepare(
    given: EvalSet, eval_set: Any, parameters: Parameters, task: str | None, init_model: Model | None = None
) -> TrainingData:
    """`task` is None if no loss was named: y must then be plainly classes."""
    target, rows = encode_targets(given, parameters, task, init_model)
    is_held_out = _hold_out(rows, target, eval_set, parameters)
    is_training = rows.is_weighed & ~is_held_out
    counted = None if is_training.all() else is_training
    if init_model is None:
        schema, matrix = Schema.infer(given.X, parameters.categorical_features, counted)
    else:
        schema, matrix = init_model.schema.extend(given.X, counted)
        if target.has_offset and rows.offset is None:
            raise ValueError("init_model was trained with an offset: pass offset=..., or offset=0 for none")
    rows, target = replace(rows, X=matrix), replace(target, has_offset=rows.offset is not None)
    sets = {_SOLE_SET: rows.select(is_held_out)} if is_held_out.any() else {}
    unseen = {}
    for name, listed in name_eval_sets(eval_set).items():
        unseen[where := describe_set(name)] = UnseenLevels()
        sets[name] = encode_eval_set(listed, schema, target, parameters.class_weight, unseen[where], where)
    return TrainingData(schema, target, rows.select(is_training), sets, unseen)


def encode_targets(
    given: EvalSet, parameters: Parameters, task: str | None, init_model: Model | None = None
) -> tuple[Target, Rows]:
    """All but X. The weights include those of the classes, and no row is left out yet."""
    n_rows = inputs.count_rows(given.X)
    weights = inputs.check_weights(given.sample_weight, n_rows)
    target, y, weights = _encode_y(given.y, n_rows, weights, parameters, task, init_model)
    return target, _with_extras(Rows(None, y, weights), given, target)


def describe_set(name: str) -> str:
    return "eval_set" if name == _SOLE_SET else f"eval_set {name!r}"


def name_eval_sets(eval_set: Any) -> dict[str, Any]:
    """The sets of a list are named as LightGBM names them, unless there is just one."""
    if eval_set is None:
        return {}
    if isinstance(eval_set, Mapping):
        if not eval_set or not all(isinstance(name, str) and name for name in eval_set):
            raise ValueError(f"eval_set must have a name, as text, for each set, not {list(eval_set)}")
        return dict(eval_set)
    if not (isinstance(eval_set, (tuple, list)) and eval_set and all(map(_is_set, eval_set))):
        return {_SOLE_SET: eval_set}
    if len(eval_set) == 1:
        return {_SOLE_SET: eval_set[0]}
    return {f"valid_{position}": given for position, given in enumerate(eval_set)}


def _is_set(item: Any) -> bool:
    """Tells (X, y) from a y of two or three labels."""
    return _is_tuple(item) and isinstance(item[1], Sized) and not isinstance(item[1], (str, bytes))


def _is_tuple(item: Any) -> bool:
    return isinstance(item, EvalSet) or (isinstance(item, (tuple, list)) and len(item) in (2, 3))


def as_eval_set(given: Any, what: str) -> EvalSet:
    if not _is_tuple(given):
        raise TypeError(f"{what} must be (X, y), (X, y, sample_weight) or a boostcore.EvalSet")
    return EvalSet(*given)


def _with_extras(rows: Rows, given: EvalSet, target: Target) -> Rows:
    offset = None if given.offset is None else inputs.read_offset(given.offset, len(rows), target.score_names)
    groups = None if given.groups is None else inputs.encode_groups(given.groups, len(rows))
    return replace(rows, offset=offset, groups=groups)


def _encode_y(
    y: Any, n_rows: int, weights: Floats | None, parameters: Parameters, task: str | None, init: Model | None
) -> tuple[Target, np.ndarray, Floats | None]:
    class_weight = parameters.class_weight
    if task not in (None, CLASSIFICATION):
        if class_weight is not None:
            raise ValueError(f"class_weight does not apply to a {task} loss")
        if init is not None:
            return init.target, init.target.encode(y, n_rows), weights
        return *Target.of_numbers(task, y, n_rows), weights
    if (n_columns := inputs.count_columns(y)) > 1:
        raise ValueError(
            f"y should be a 1d array of classes, but has {n_columns} columns. For labels of 0 and 1, use "
            "a multi-label loss such as multilabel, and for quantities one such as squared-error"
        )
    # An inherited key was checked against the earlier rows, and if its weight is zero it is no class now.
    if isinstance(class_weight, Mapping) and (init is None or class_weight != init.class_weight):
        known = () if init is None or init.classes_ is None else init.classes_.tolist()
        inputs.check_class_keys(class_weight, y, weights, known)
    weights = inputs.class_weights(class_weight, y, n_rows, weights)
    is_used = None if weights is None else weights > 0  # a label of weight zero is no class
    if init is not None:
        return init.target, init.target.encode(y, n_rows, is_used), weights
    classes, codes = inputs.encode_labels(y, n_rows, is_used)
    if task is None:
        inputs.refuse_quantity(y, is_used)
    return Target.plain(classes), codes, weights


def _hold_out(rows: Rows, target: Target, eval_set: Any, parameters: Parameters) -> NDArray[np.bool_]:
    if eval_set is not None or not (parameters.validation_fraction or parameters.n_iter_no_change):
        return np.zeros(len(rows), bool)
    fraction = parameters.validation_fraction or _DEFAULT_VALIDATION_FRACTION
    strata = find_strata(rows.y * rows.is_weighed, target.task)
    shuffle = Shuffle(rows.is_weighed, strata, rows.groups, parameters.random_state)
    if not (is_held_out := shuffle.share(fraction)).any():
        raise ValueError(f"validation_fraction={fraction} of {shuffle} leaves none to validate on")
    return is_held_out


def encode_eval_set(
    eval_set: Any, schema: Schema, target: Target, class_weight: Any, unseen: UnseenLevels, what: str
) -> Rows:
    """Class weights apply here too, so that these rows are judged by the loss being minimised."""
    given = as_eval_set(eval_set, what)
    if target.has_offset and given.offset is None:
        raise ValueError(
            f"{what} needs an offset, as the training rows have: boostcore.EvalSet(X, y, offset=...)"
        )
    try:
        matrix = schema.encode(given.X, unseen)
        n_rows = matrix.shape[0]
        weights = inputs.check_weights(given.sample_weight, n_rows)
        weights = inputs.class_weights(class_weight, given.y, n_rows, weights)
        y = target.encode(given.y, n_rows, None if weights is None else weights > 0)
        rows = _with_extras(Rows(matrix, y, weights), given, target)
    except ValueError as error:
        raise ValueError(f"in {what}: {error}") from error
    return rows.select(rows.is_weighed)
