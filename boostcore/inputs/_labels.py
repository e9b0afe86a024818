"""Class labels: their codes, and their JSON form."""

from typing import Any, Literal

import numpy as np

from boostcore import limits
from boostcore.inputs._cells import Coded, Numbers, Times, as_coded, gaps, is_text
from boostcore.inputs._rows import check_row_mask, count_rows
from boostcore.inputs._series import declared_order
from boostcore.inputs._vectors import read_vector

_REGRESSION_ADVICE = 'To predict a quantity, use a regression loss such as loss="squared-error"'

# The dtypes of `classes` by their names in JSON, with the Python type of their labels.
_LABEL_TYPES: dict[str, type] = {
    **{f"{sign}int{bits}": int for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": float for bits in (16, 32, 64)},
    "bool": bool,
    "str": str,
    "object": str,
}
# A fixed-width array pads every label to the longest.
_MAX_FIXED_WIDTH = 256
# Whole numbers are plainly classes if there are few or none is rare, and a quantity if most are rare.
_VERY_FEW_CLASSES, _FEW_CLASSES, _ROWS_OF_A_CLASS, _ROWS_OF_A_VALUE = 10, 30, 10, 5


def encode_labels(y: Any, n_rows: int, rows: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, sorted unless y declares an order, and each row's int32 code.

    Only the rows in the mask `rows` supply classes; a label that they lack gets code -1.
    """
    cells = _read_labels(y, n_rows)
    rows = check_row_mask(rows, n_rows)
    coded = as_coded(cells)
    counts = coded.counts(rows)
    labels = list(counts)
    _check_types(labels)
    _check_class_count(labels, sum(counts.values()), n_rows)
    place = {label: index for index, label in enumerate(declared_order(y))}
    labels.sort(key=place.__getitem__ if place else None)
    classes = _as_classes(labels, _class_dtype(y, cells, labels))
    return classes, _codes(coded, classes)


def match_labels(y: Any, classes: np.ndarray, n_rows: int, rows: Any = None) -> np.ndarray:
    """Return the int32 code of each row's label. Outside the mask `rows`, one that is no class gets -1."""
    coded = as_coded(_read_labels(y, n_rows))
    codes = _codes(coded, classes)
    is_stray = codes < 0 if rows is None else (codes < 0) & rows
    if is_stray.any():
        label = coded.values[coded.codes[is_stray.argmax()]]
        raise ValueError(f"y holds the label {label!r}, which is not one of the training classes {classes}")
    return codes


def list_labels(y: Any, n_rows: int) -> tuple[list[Any], np.ndarray]:
    """Return the sorted labels of all rows, whether or not they become classes, and each row's code."""
    coded = as_coded(_read_labels(y, n_rows))
    labels = sorted(
        coded.counts(), key=lambda label: (isinstance(label, str), isinstance(label, bytes), label)
    )
    return labels, _codes(coded, np.array(labels, object))


def kind_of_target(y: Any, rows: Any = None) -> tuple[Literal["classes", "quantity", "unclear"], int]:
    """What y looks like if no loss says what it is, and its number of different values in the mask `rows`."""
    cells = read_vector(y, count_rows(y), "y")
    if isinstance(cells, Times):  # encoding the labels will say what is wrong
        return "classes", 0
    coded = as_coded(cells)
    counts = coded.counts(rows)
    n_values, n_rows = len(counts), sum(counts.values())
    if not counts or any(map(is_text, counts)):  # even "1" and "2"
        return "classes", n_values
    if any(map(_is_fractional, counts)):
        return "quantity", n_values
    are_few = n_values <= min(_FEW_CLASSES, max(_VERY_FEW_CLASSES, n_rows / 2))
    if coded.declared_category or are_few or min(counts.values()) >= _ROWS_OF_A_CLASS:
        return "classes", n_values
    return "quantity" if n_rows < _ROWS_OF_A_VALUE * n_values else "unclear", n_values


def has_fractions(y: Any) -> bool:
    """Whether y is numbers that are not all whole, and so cannot be classes."""
    try:
        cells = read_vector(y, count_rows(y), "y")
    except (ValueError, TypeError):  # encoding the labels will say what is wrong
        return False
    if isinstance(cells, Numbers):
        return cells.data.dtype.kind == "f" and bool((np.floor(cells.data) < cells.data).any())
    return (
        isinstance(cells, Coded)
        and not any(map(is_text, cells.values))
        and any(map(_is_fractional, cells.counts()))
    )


def refuse_quantity(y: Any, rows: Any = None) -> None:
    """For a caller who named no loss, and so has not said that y's numbers are classes."""
    kind, n_values = kind_of_target(y, rows)
    if kind != "classes":
        raise ValueError(
            f"y holds {n_values:,} different whole numbers, some of them rare, like a quantity. "
            f'{_REGRESSION_ADVICE}. If they are classes, name a loss for them, such as loss="vector-logit" '
            "(--loss on the command line)"
        )


def classes_to_json(classes: np.ndarray) -> dict[str, Any]:
    return {"dtype": "str" if classes.dtype.kind == "U" else classes.dtype.name, "labels": classes.tolist()}


def classes_from_json(obj: Any) -> np.ndarray:
    """Rebuild the classes from untrusted parsed JSON, or raise ValueError."""
    if type(obj) is not dict or obj.keys() != {"dtype", "labels"}:
        raise ValueError("invalid classes: expected an object with the keys dtype and labels")
    dtype, labels = obj["dtype"], obj["labels"]
    if type(dtype) is not str or dtype not in _LABEL_TYPES:
        raise ValueError("invalid classes: the dtype is unknown")
    if type(labels) is not list or not 2 <= len(labels) <= limits.MAX_CLASSES:
        raise ValueError(f"invalid classes: expected a list of 2 to {limits.MAX_CLASSES:,} labels")
    if any(type(v) is not _LABEL_TYPES[dtype] or _is_fractional(v) for v in labels):
        raise ValueError(f"invalid classes: a label is not valid for dtype {dtype}")
    if len(labels) != len(set(labels)):
        raise ValueError("invalid classes: the labels are repeated")
    return _as_classes(labels, dtype)


def _read_labels(y: Any, n_rows: int) -> Numbers | Coded:
    cells = read_vector(y, n_rows, "y")
    missing = gaps(cells)
    if missing.any():
        raise ValueError(f"y has {missing.sum()} missing (NaN) label(s), the first in row {missing.argmax()}")
    if isinstance(cells, Times):
        raise ValueError(f"Unknown label type: y holds {cells.kind}s. Convert them to text to use as classes")
    return cells


def _is_fractional(label: Any) -> bool:
    return type(label) is float and not label.is_integer()


def _check_types(labels: list[Any]) -> None:
    examples = {type(label): label for label in labels}
    if bytes in examples:
        raise ValueError(f"y holds bytes such as {examples[bytes]!r}: decode them to text")
    if len(examples) > 1 and examples.keys() != {int, float}:
        raise ValueError(f"y mixes labels of different types, such as {list(examples.values())}")
    for label in filter(_is_fractional, labels):
        raise ValueError(
            f"Unknown label type: continuous. y holds {label}, not a whole number. {_REGRESSION_ADVICE}"
        )


def _check_class_count(labels: list[Any], n_counted: int, n_rows: int) -> None:
    n_classes = len(labels)
    if n_classes < 2:
        found = f"only one class, {labels[0]!r}" if labels else "no class"
        among = " among the rows used for training" if n_counted < n_rows else ""
        raise ValueError(f"y has {found}{among}; classification needs at least two")
    # A small sample of an honest target can have few rows per class, so it gets more slack.
    if (n_classes > 50 and n_classes > n_counted / 2) or (n_counted > 20 and n_classes > 0.9 * n_counted):
        raise ValueError(
            f"y is nearly unique, with {n_classes:,} classes in {n_counted:,} rows, "
            f"like an identifier or a quantity. {_REGRESSION_ADVICE}"
        )
    limits.check_limit("classes", n_classes, limits.MAX_CLASSES)
    limits.check_limit("scores (rows times classes)", n_rows * n_classes, limits.MAX_SCORE_CELLS)


def _class_dtype(y: Any, cells: Numbers | Coded, labels: list[Any]) -> str:
    if isinstance(cells, Numbers):
        return cells.data.dtype.name if cells.data.dtype.name in _LABEL_TYPES else "float64"
    types = set(map(type, labels))
    if str in types:
        fixed_width = isinstance(y, (list, tuple)) or (isinstance(y, np.ndarray) and y.dtype.kind == "U")
        return "str" if fixed_width else "object"
    if types == {int}:
        return "int64" if max(labels) < 2**63 else "uint64"
    return "bool" if bool in types else "float64"


def _as_classes(labels: list[Any], dtype: str) -> np.ndarray:
    # Fixed-width strings also drop trailing NUL characters.
    if dtype == "str" and any(len(label) > _MAX_FIXED_WIDTH or label.endswith("\0") for label in labels):
        dtype = "object"
    try:
        with np.errstate(over="ignore"):
            classes = np.array(labels, dtype=dtype)
        if classes.tolist() == labels:
            return classes
    except OverflowError:
        pass
    raise ValueError(f"the class labels do not fit {dtype}")


def _codes(coded: Coded, classes: np.ndarray) -> np.ndarray:
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    return coded.spread([code_of.get(value, -1) for value in coded.values], -1, np.int32)
