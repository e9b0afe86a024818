"""Turns what users pass as X, y, weights, offsets and groups into checked arrays for the core."""

from boostcore.inputs._columns import Column
from boostcore.inputs._derived import Derived, Formula
from boostcore.inputs._examples import Rows
from boostcore.inputs._labels import (
    classes_from_json,
    classes_to_json,
    encode_labels,
    kind_of_target,
    match_labels,
    refuse_quantity,
)
from boostcore.inputs._notation import Notation
from boostcore.inputs._records import are_records
from boostcore.inputs._rows import count_rows, take_rows
from boostcore.inputs._schema import Schema
from boostcore.inputs._tables import Matrix
from boostcore.inputs._target import CLASSIFICATION, MULTILABEL, REGRESSION, TASKS, Target, guess_task
from boostcore.inputs._unseen import UnseenLevels
from boostcore.inputs._vectors import count_columns, encode_groups, encode_values, read_offset
from boostcore.inputs._weights import check_class_keys, check_weights, class_weights

__all__ = [
    "CLASSIFICATION",
    "MULTILABEL",
    "REGRESSION",
    "TASKS",
    "Column",
    "Derived",
    "Formula",
    "Matrix",
    "Notation",
    "Rows",
    "Schema",
    "Target",
    "UnseenLevels",
    "are_records",
    "check_class_keys",
    "check_weights",
    "class_weights",
    "classes_from_json",
    "classes_to_json",
    "count_columns",
    "count_rows",
    "encode_groups",
    "encode_labels",
    "encode_values",
    "guess_task",
    "kind_of_target",
    "match_labels",
    "read_offset",
    "refuse_quantity",
    "take_rows",
]
