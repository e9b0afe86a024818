"""Check and encode the user's data, drop rows of weight zero, and set validation rows aside."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostcore import inputs
from boostcore._base.numerics import Floats, random_words, total
from boostcore._base.parameters import Parameters
from boostcore.inputs import Matrix, Schema, UnseenLevels
from boostcore.model import Model

_DEFAULT_VALIDATION_FRACTION = 0.1
_SOLE_SET = "eval"


@dataclass(frozen=True)
class Rows:
    X: Matrix
    y: np.ndarray  # class numbers, or values
    weights: Floats | None  # positive, with mean 1

    @classmethod
    def select(cls, X: Matrix, y: np.ndarray, weights: Floats | None, mask: NDArray[np.bool_]) -> "Rows":
        if not mask.all():
            X, y, weights = X[np.flatnonzero(mask)], y[mask], None if weights is None else weights[mask]
        return cls(X, y, _normalise(weights))


@dataclass(frozen=True)
class TrainingData:
    schema: Schema
    classes: np.ndarray | None
    training: Rows
    validation: Rows | None  # the first validation set, which early stopping follows
    validation_name: str = _SOLE_SET
    other_sets: dict[str, Rows] = field(default_factory=dict)
    # By where they were found. Only the finished model tells which columns matter, so the warnings wait.
    unseen: dict[str, UnseenLevels] = field(default_factory=dict)

    @property
    def eval_sets(self) -> dict[str, Rows]:
        """All the validation sets, by the names that start their entries in the history."""
        return {} if self.validation is None else {self.validation_name: self.validation} | self.other_sets

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)


def prepare(
    X: Any,
    y: Any,
    sample_weight: Any,
    eval_set: Any,
    parameters: Parameters,
    is_regression: bool | None,
    init_model: Model | None,
) -> TrainingData:
    """`is_regression` is None if no loss was named: y must then be plainly classes."""
    n_rows = inputs.count_rows(X)
    weights = inputs.check_weights(sample_weight, n_rows)
    classes, targets, weights = _encode_targets(y, n_rows, weights, parameters, is_regression, init_model)
    is_used = np.ones(n_rows, bool) if weights is None else weights > 0
    is_held_out = _hold_out(is_used, None if is_regression else targets, eval_set, parameters)
    is_training = is_used & ~is_held_out
    counted = None if is_training.all() else is_training
    if init_model is None:
        schema, matrix = Schema.infer(X, parameters.categorical_features, counted)
    else:
        schema, matrix = init_model.schema.extend(X, counted)
    sets = {_SOLE_SET: Rows.select(matrix, targets, weights, is_held_out)} if is_held_out.any() else {}
    unseen = {}
    for name, given in name_eval_sets(eval_set).items():
        where = "eval_set" if name == _SOLE_SET else f"eval_set {name!r}"
        unseen[where] = UnseenLevels()
        sets[name] = encode_eval_set(given, schema, classes, parameters.class_weight, unseen[where], where)
    training, first = Rows.select(matrix, targets, weights, is_training), next(iter(sets), _SOLE_SET)
    return TrainingData(schema, classes, training, sets.pop(first, None), first, sets, unseen)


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
    is_sequence = isinstance(item, (tuple, list)) and len(item) in (2, 3)
    return is_sequence and isinstance(item[1], Sized) and not isinstance(item[1], (str, bytes))


def _encode_targets(
    y: Any,
    n_rows: int,
    weights: Floats | None,
    parameters: Parameters,
    is_regression: bool | None,
    init: Model | None,
) -> tuple[np.ndarray | None, np.ndarray, Floats | None]:
    if is_regression:
        if parameters.class_weight is not None:
            raise ValueError("class_weight does not apply to a regression loss")
        return None, inputs.encode_values(y, n_rows), weights
    classes, class_weight = None if init is None else init.classes_, parameters.class_weight
    # An inherited key was checked against the earlier rows, and if its weight is zero it is no class now.
    if isinstance(class_weight, Mapping) and (init is None or class_weight != init.class_weight):
        inputs.check_class_keys(class_weight, y, weights, () if classes is None else classes.tolist())
    weights = inputs.class_weights(class_weight, y, n_rows, weights)
    is_used = None if weights is None else weights > 0  # a label of weight zero is no class
    if classes is not None:
        return classes, inputs.match_labels(y, classes, n_rows, is_used), weights
    classes, codes = inputs.encode_labels(y, n_rows, is_used)
    if is_regression is None:
        inputs.refuse_quantity(y, is_used)
    return classes, codes, weights


def _hold_out(
    is_used: NDArray[np.bool_], labels: np.ndarray | None, eval_set: Any, parameters: Parameters
) -> NDArray[np.bool_]:
    is_held_out = np.zeros_like(is_used)
    if eval_set is not None or (
        parameters.validation_fraction is None and parameters.n_iter_no_change is None
    ):
        return is_held_out
    fraction = parameters.validation_fraction or _DEFAULT_VALIDATION_FRACTION
    is_held_out[draw_rows(is_used, labels, fraction, parameters.random_state)] = True
    if not is_held_out.any():
        raise ValueError(f"validation_fraction={fraction} of {is_used.sum()} rows leaves none to validate on")
    return is_held_out


def draw_rows(
    is_used: NDArray[np.bool_], labels: np.ndarray | None, fraction: float, seed: int | None
) -> np.ndarray:
    """Draw that share of the rows class by class, always leaving a class one row to train on."""
    rows, strata = shuffle_by_class(is_used, labels, seed)
    is_drawn = np.diff(np.floor(np.arange(len(rows) + 1) * fraction + 0.5)) > 0
    return rows[is_drawn & (np.diff(strata, prepend=-1) == 0)]


def shuffle_by_class(
    is_used: NDArray[np.bool_], labels: np.ndarray | None, seed: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The used rows, sorted by class and shuffled within it, and their classes."""
    rows = np.flatnonzero(is_used)
    rows = rows[random_words(seed or 0, -1, len(rows)).argsort()]
    strata = np.zeros(len(rows), int) if labels is None else labels[rows]
    by_stratum = np.argsort(strata, kind="stable")
    return rows[by_stratum], strata[by_stratum]


def encode_eval_set(
    eval_set: Any,
    schema: Schema,
    classes: np.ndarray | None,
    class_weight: Any,
    unseen: UnseenLevels,
    what: str,
) -> Rows:
    """Class weights apply here too, so that these rows are judged by the loss being minimised."""
    if not isinstance(eval_set, (tuple, list)) or len(eval_set) not in (2, 3):
        raise TypeError(f"{what} must be (X, y) or (X, y, sample_weight)")
    try:
        matrix = schema.encode(eval_set[0], unseen)
        n_rows = matrix.shape[0]
        weights = inputs.check_weights(eval_set[2] if len(eval_set) == 3 else None, n_rows)
        if classes is None:
            targets = inputs.encode_values(eval_set[1], n_rows)
        else:
            weights = inputs.class_weights(class_weight, eval_set[1], n_rows, weights)
            targets = inputs.match_labels(
                eval_set[1], classes, n_rows, None if weights is None else weights > 0
            )
    except ValueError as error:
        raise ValueError(f"in {what}: {error}") from error
    return Rows.select(matrix, targets, weights, np.ones(n_rows, bool) if weights is None else weights > 0)


def _normalise(weights: Floats | None) -> Floats | None:
    if weights is None:
        return None
    # Rounding to 36 bits removes the last-bit noise that scaling all weights would add, and with it any
    # difference in how ties between splits fall.
    fractions, exponents = np.frexp(np.maximum(weights / weights.max(), 1e-200))
    weights = np.ldexp(np.rint(fractions * 2.0**36), exponents - 36)
    return None if weights.min() == 1 else weights / (total(weights) / len(weights))
