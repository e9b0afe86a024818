"""Turns what users pass as X, y and weights into checked arrays for the core."""

from boostcore.inputs._columns import Column
from boostcore.inputs._labels import (
    classes_from_json,
    classes_to_json,
    encode_labels,
    has_fractions,
    kind_of_target,
    match_labels,
    refuse_quantity,
)
from boostcore.inputs._notation import Notation
from boostcore.inputs._rows import count_rows, take_rows
from boostcore.inputs._schema import Schema
from boostcore.inputs._tables import Matrix
from boostcore.inputs._unseen import UnseenLevels
from boostcore.inputs._vectors import encode_values
from boostcore.inputs._weights import check_class_keys, check_weights, class_weights

__all__ = [
    "Column",
    "Matrix",
    "Notation",
    "Schema",
    "UnseenLevels",
    "check_class_keys",
    "check_weights",
    "class_weights",
    "classes_from_json",
    "classes_to_json",
    "count_rows",
    "encode_labels",
    "encode_values",
    "has_fractions",
    "kind_of_target",
    "match_labels",
    "refuse_quantity",
    "take_rows",
]
