"""What a model knows about its input: learned from the training table, applied to later ones."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from boostcore.inputs import _inference as inference
from boostcore.inputs import _sparse as sparse
from boostcore.inputs._cells import Numbers, Times, as_coded, has_large_values
from boostcore.inputs._columns import Column, Columns, columns_from_json, columns_to_json
from boostcore.inputs._derived import Derived
from boostcore.inputs._derived_names import name_formulas
from boostcore.inputs._encoding import write_column
from boostcore.inputs._records import RecordTable, are_records
from boostcore.inputs._rows import check_row_mask, is_sparse
from boostcore.inputs._tables import (
    SHORT_FRAME,
    ArrayTable,
    Matrix,
    Table,
    check_shape,
    describe_column,
    is_matrix,
    open_table,
    refuse_missing,
)
from boostcore.inputs._unseen import UnseenLevels


@dataclass(frozen=True, init=False)
class Schema:
    """The columns of a training table, and the way to encode other tables to match.

    `n_features`, `names`, `level_counts` and `encode` speak of the table's own columns. To train on derived
    features, pass `derived.append_to(matrix)` with `schema.widened(len(derived))`. To make the result take
    the table itself, give it `Schema(schema.columns, derived)`.
    """

    columns: Columns
    derived: Derived  # a model keeps those that its trees use, once each, and appends them when it predicts

    def __init__(self, columns: Sequence[Column], derived: Derived | None = None) -> None:
        object.__setattr__(self, "columns", columns if isinstance(columns, Columns) else Columns.of(columns))
        object.__setattr__(self, "derived", derived or Derived())
        if derived:
            derived.check(self.level_counts)

    @property
    def n_features(self) -> int:
        return self.columns.length

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.columns.names

    @cached_property
    def derived_names(self) -> tuple[str, ...]:
        return name_formulas(self.derived, self.columns)

    @property
    def n_split_features(self) -> int:
        """The columns and the derived features, which is what the trees number."""
        return self.n_features + len(self.derived)

    def feature_name(self, index: int) -> str:
        """What to call a feature of the trees, even if it has no name."""
        if index >= self.n_features:
            return self.derived_names[index - self.n_features]
        return self.names[index] if self.names else f"feature {index}"

    @property
    def level_counts(self) -> np.ndarray:
        """A new int32 array: each category's number of levels, which may be 0, and -1 if ordered."""
        counts = np.full(self.n_features, -1, np.int32)
        for index, column in self.columns.non_numbers.items():
            if column.kind == "category":
                counts[index] = len(column.levels)
        return counts

    @classmethod
    def infer(cls, X: Any, categorical_features: Any = None, rows: Any = None) -> tuple["Schema", Matrix]:
        """Describe and encode X. Only the rows in the mask `rows` decide the levels and their order."""
        if is_sparse(X):
            matrix = _check_sparse_for_training(X, categorical_features, rows)
            return cls(Columns(matrix.shape[1])), matrix
        table = RecordTable(X) if are_records(X) else open_table(X)
        n_rows, n_features = table.shape
        rows = check_row_mask(rows, n_rows)
        requested = inference.resolve_categorical(categorical_features, table.names, n_features)
        if not requested and (floats := _as_exact_floats(table)) is not None:
            return cls(Columns(n_features, table.names)), floats
        columns, matrix = _infer_by_column(table, requested, rows)
        return cls(columns), matrix

    def extend(self, X: Any, rows: Any = None) -> tuple["Schema", Matrix]:
        """Like `infer`, for training that continues: the columns stay, and X's new levels get new codes."""
        if self.derived:
            raise ValueError(
                "training cannot continue a model that splits on derived features, such as "
                f'{self.derived_names[0]!r}. Start from a model trained with tuning="quick" or "off"'
            )
        categories = [index for index, c in self.columns.non_numbers.items() if c.kind == "category"]
        counts = {}
        if categories and not is_sparse(X):
            table = self._open(X)
            positions, rows = self._locate(table), check_row_mask(rows, table.shape[0])
            for index, cells in zip(categories, table.read([positions[i] for i in categories]), strict=True):
                if not isinstance(cells, Times):
                    counts[index] = inference.count_levels(as_coded(cells), rows)
        schema = self.with_categories(lambda i, column: inference.add_levels(column, counts.get(i, {})))
        return schema, schema.encode(X, UnseenLevels())

    def widened(self, n_extra: int) -> "Schema":
        """The schema of a matrix with further columns of plain numbers, and nothing left to derive."""
        names = self.names
        if names is not None:
            prefix = "derived"
            while any(name.startswith(prefix) for name in names):
                prefix = "_" + prefix
            names += tuple(f"{prefix} {index}" for index in range(n_extra))
        return Schema(replace(self.columns, length=self.n_features + n_extra, names=names))

    def keep_levels_of(self, features: Container[int]) -> "Schema":
        """A copy that holds no value of any other column."""
        return self.with_categories(
            lambda index, column: (
                column if index in features else replace(column, levels=(), unseen_share=0.0)
            )
        )

    def with_categories(self, change: Callable[[int, Column], Column]) -> "Schema":
        """A copy in which each category column is replaced by `change(its position, it)`."""
        columns = self.columns.non_numbers
        changed = {i: change(i, column) for i, column in columns.items() if column.kind == "category"}
        return Schema(replace(self.columns, non_numbers=columns | changed), self.derived)

    def encode(self, X: Any, unseen: UnseenLevels | None = None) -> Matrix:
        """Encode X like the training table: frames and records by name, anything else by position.

        Surprisingly many unknown levels cause a warning. If `unseen` is given they are counted in it instead,
        so that the caller can warn once for many batches.
        """
        if type(X) is np.ndarray and X.dtype.kind == "f":
            if not self.columns.non_numbers and is_matrix(X, self.columns.length):
                return X
            table: Table | RecordTable = ArrayTable(X)
        elif is_sparse(X):
            return self._encode_sparse(X)
        else:
            table = self._open(X)
        positions = self._locate(table)
        if not self.columns.non_numbers:
            if (floats := table.as_floats(positions)) is not None:
                return floats
            if (stored := table.as_sparse(positions)) is not None:
                return self._encode_sparse(stored)
        if isinstance(table, RecordTable) and not unseen:
            matrix, positions = table.encode_plain_cells()
            pending: Sequence[int] = positions
        else:
            matrix, pending = np.empty((table.shape[0], self.n_features), order="F"), range(self.n_features)
            # An unused column is often an ID, the slowest of all to read; but selecting has a cost too.
            unread = [index for index, column in self.columns.non_numbers.items() if column.is_unused]
            if unread and table.shape[0] > SHORT_FRAME:
                matrix[:, unread], pending = np.nan, sorted(set(pending).difference(unread))
                positions = [positions[index] for index in pending]
        tally = unseen
        for index, cells in zip(pending, table.read(positions), strict=True):
            column, out = self.columns[index], matrix[:, index]
            unknown = write_column(cells, column, out, describe_column(column.name, index))
            if unknown or (unseen and column.levels):
                tally = tally or UnseenLevels()
                tally.add(index, out, unknown)
        if tally and not unseen:
            tally.warn(self.columns)
        return matrix

    def to_json(self) -> dict[str, Any]:
        return columns_to_json(self.columns)

    @classmethod
    def from_json(cls, obj: Any) -> "Schema":
        """Rebuild a schema from untrusted parsed JSON, or raise ValueError."""
        return cls(columns_from_json(obj))

    def _open(self, X: Any) -> Table | RecordTable:
        return RecordTable(X, self.columns) if are_records(X) else open_table(X)

    def _locate(self, table: Table | RecordTable) -> Sequence[int]:
        """Return each feature's position in the table: a range if the table has just these."""
        names = self.names
        if names is None or table.names is None or names == table.names:
            self._check_width(table.shape[1])
            return range(self.n_features)
        position_of = {name: index for index, name in enumerate(table.names)}
        refuse_missing(names, position_of, "X")
        return [position_of[name] for name in names]

    def _check_width(self, width: int) -> None:
        if width != self.n_features:
            raise ValueError(f"X has {width} features, but the model is expecting {self.n_features} features")

    def _encode_sparse(self, X: Any) -> Matrix:
        _check_sparse_shape_and_dtype(X)
        self._check_width(X.shape[1])
        for index, column in self.columns.non_numbers.items():
            what = describe_column(column.name, index)
            raise ValueError(f"{what} is a {column.kind} column, which a sparse matrix cannot hold")
        return sparse.as_float64(sparse.canonical(X))


def _as_exact_floats(table: Table | RecordTable) -> Matrix | None:
    """Convert a table of numbers whole, unless integers may have merged on the way."""
    everything = range(table.shape[1])
    if isinstance(table, ArrayTable):
        return None if inference.may_merge(table.array) else table.as_floats(everything)
    if (stored := table.as_sparse(everything)) is not None and not has_large_values(stored.data):
        return sparse.as_float64(sparse.canonical(stored))
    floats = table.as_floats(everything)
    return None if floats is None or has_large_values(floats) else floats


def _infer_by_column(
    table: Table | RecordTable, requested: set[int], rows: np.ndarray | None
) -> tuple[Columns, Matrix]:
    matrix = np.empty(table.shape, order="F")
    is_string_array = isinstance(table, ArrayTable) and table.array.dtype.kind in "UST"
    non_numbers = {}
    for index, cells in enumerate(table.read(range(table.shape[1]))):
        name = table.names[index] if table.names else None
        what = describe_column(name, index)
        if is_string_array and index not in requested:
            inference.refuse_stringified_numbers(cells, what)
        column = inference.infer_column(cells, name, index in requested, rows, what)
        write_column(cells, column, matrix[:, index], what)
        if column.kind != "number":
            non_numbers[index] = column
    return Columns(table.shape[1], table.names, non_numbers), matrix


def _check_sparse_shape_and_dtype(X: Any) -> None:
    check_shape(X.shape)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X holds complex numbers")


def _check_sparse_for_training(X: Any, categorical_features: Any, rows: Any) -> Matrix:
    _check_sparse_shape_and_dtype(X)
    rows = check_row_mask(rows, X.shape[0])
    if inference.resolve_categorical(categorical_features, None, X.shape[1]):
        raise ValueError("categorical_features needs an array or a data frame, but X is a sparse matrix")
    matrix = sparse.canonical(X)
    if inference.may_merge(matrix.data):
        by_column = (matrix if rows is None else matrix[rows]).tocsc()
        for index in np.flatnonzero(np.diff(by_column.indptr) > 1).tolist():
            stored = by_column.data[by_column.indptr[index] : by_column.indptr[index + 1]]
            inference.refuse_merged_integers(Numbers(stored), None, describe_column(None, index))
    return sparse.as_float64(matrix)
