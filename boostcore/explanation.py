"""SHAP values with the names and values that they are about."""

from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from boostcore._base.numerics import Floats
from boostcore.inputs import Matrix, Schema
from boostcore.inputs._records import RecordTable
from boostcore.inputs._tables import ArrayTable, PandasTable, Table

if TYPE_CHECKING:
    import shap

__all__ = ["Explanation"]

_MOST_TIME_TICKS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `Model.explain` returns. `base_values + values.sum(axis=1)` is each row's score."""

    values: Floats  # (rows, features), or (rows, features, outputs)
    base_values: Floats  # (rows,), or (rows, outputs)
    units: Literal["log-odds", "scores"]  # scores are those of `decision_function`
    data: Matrix  # (rows, features), with categories and dates as they were given
    output_names: list[str] | None  # None without an axis of outputs
    _encoded: Matrix
    _schema: Schema

    def __repr__(self) -> str:
        return f"<boostcore.Explanation of shape {self.values.shape}, in {self.units}>"

    @cached_property
    def feature_names(self) -> list[str]:
        return list(map(self._schema.feature_name, range(self._schema.n_split_features)))

    def to_shap(self) -> "shap.Explanation":
        """The argument for the functions in `shap.plots`."""
        if find_spec("shap") is None:
            raise ImportError("to_shap needs shap: pip install 'boostcore[shap]'", name="shap")
        import shap

        numbers = (
            np.array(self._encoded) if isinstance(self._encoded, np.ndarray) else self._encoded.toarray()
        )
        non_numbers = self._schema.columns.non_numbers
        shown = numbers.astype(object) if non_numbers else numbers
        for index, column in non_numbers.items():
            numbers[:, index], shown[:, index] = _lay_out(self.data[:, index], numbers[:, index], column.kind)
        # Between two dollar signs, Matplotlib would read a formula.
        names = [name.replace("$", r"\$") if name.count("$") > 1 else name for name in self.feature_names]
        return shap.Explanation(
            self.values, self.base_values, numbers, shown, feature_names=names, output_names=self.output_names
        )


class _Time(float):
    """A number to shap's axes, which would give every text a tick, and text to its waterfall."""

    text: str

    def __str__(self) -> str:
        return self.text


def _label(cell: Any) -> str:
    if not isinstance(cell, str) and str(cell) in ("None", "nan", "NaT", "<NA>"):  # a level may be "None"
        return "(missing)"
    return str(cell).removesuffix(" 00:00:00").replace("$", r"\$")


def _lay_out(cells: np.ndarray, encoded: Floats, kind: str) -> tuple[np.ndarray, Any]:
    """Where shap should plot each category or time, and how it should label it."""
    texts = list(map(_label, cells))
    # The space keeps shap from stripping the zeros off "A100".
    labels, codes = np.unique([text + " " * text.endswith("0") for text in texts], return_inverse=True)
    if kind == "category" or len(labels) <= _MOST_TIME_TICKS:
        return codes, labels[codes].tolist()
    days = encoded / 86_400
    places = days if kind == "duration" else 1970 + days / 365.2425
    times = list(map(_Time, places))
    for time, text in zip(times, texts, strict=True):
        time.text = text
    return places, times


def given_values(X: Any, schema: Schema, encoded: Matrix) -> Matrix:
    """The encoded matrix, with X's own cells in place of the codes of categories and dates."""
    if not schema.columns.non_numbers:
        return encoded
    values, table = encoded.astype(object), schema._open(X)
    positions = schema._locate(table)
    for index in schema.columns.non_numbers:
        values[:, index] = _given_cells(table, positions[index])
    return values


def _given_cells(table: Table | RecordTable, at: int) -> Any:
    if isinstance(table, RecordTable):
        return table._cells[at :: table.shape[1]]
    if isinstance(table, ArrayTable):
        return list(table.array[:, at])
    if isinstance(table, PandasTable):
        return table.frame.iloc[:, at].to_numpy(object)
    return table.frame[:, at].to_list()
