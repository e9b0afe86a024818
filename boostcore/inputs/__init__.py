"""Turns what users pass as X, y and weights into checked arrays for the core."""

from boostcore.inputs.columns import Column
from boostcore.inputs.labels import classes_from_json, classes_to_json, encode_labels, match_labels
from boostcore.inputs.notation import Notation
from boostcore.inputs.rows import count_rows, take_rows
from boostcore.inputs.schema import Schema
from boostcore.inputs.tables import Matrix
from boostcore.inputs.vectors import encode_values
from boostcore.inputs.weights import check_weights, class_weights

__all__ = [
    "Column",
    "Matrix",
    "Notation",
    "Schema",
    "check_weights",
    "class_weights",
    "classes_from_json",
    "classes_to_json",
    "count_rows",
    "encode_labels",
    "encode_values",
    "match_labels",
    "take_rows",
]
