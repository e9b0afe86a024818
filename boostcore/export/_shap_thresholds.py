"""Thresholds for shap with a background set, where it rounds them to float32 but leaves the rows as they are.

A threshold is halfway between two values, so on rounded data other rows lie right on it: 0.2 between 0.1 and
0.3. The nearest float32 may be on either side of those rows.
"""

import numpy as np

from boostcore._base.numerics import Floats
from boostcore.export._ensemble import ExportError
from boostcore.inputs._tables import describe_column
from boostcore.model import Model


class Float32Thresholds:
    def __init__(self, model: Model, rows: Floats | None) -> None:
        self._columns = model.schema.columns
        self._sorted_rows = None if rows is None else np.sort(rows.T)

    def move(self, features: np.ndarray, thresholds: Floats) -> list[float]:
        """Each threshold as it is if its nearest float32 splits the rows alike, or else the other float32."""
        with np.errstate(over="ignore", invalid="ignore"):
            return list(map(self._move_one, features, thresholds))

    def _move_one(self, feature: int, threshold: np.float64) -> float:
        values = _likely_values(threshold) if self._sorted_rows is None else self._sorted_rows[feature]
        nearest = np.float32(threshold)
        other = np.nextafter(nearest, np.float32(np.inf if nearest < threshold else -np.inf))
        n_left, n_nearest, n_other = values.searchsorted(np.array([threshold, nearest, other]), "right")
        if n_left in (n_nearest, n_other):
            return float(threshold if n_left == n_nearest else other)
        hint = ", or give to_shap all the rows as rows=" if self._sorted_rows is None else ""
        raise ExportError(
            "with a background set, shap rounds thresholds to float32, which cannot separate the values "
            f"around {threshold} in {describe_column(self._columns[feature].name, feature)}. "
            f"Leave the background set out{hint}"
        )


def _likely_values(threshold: np.float64) -> Floats:
    """The values that unknown rows tend to have at a threshold: whole numbers, and decimals or float32s."""
    values = [np.floor(threshold), np.ceil(np.nextafter(threshold, np.inf))]
    decimal = float(f"{threshold:.7g}")
    if abs(decimal - threshold) <= 1e-12 * abs(threshold):
        values.append(decimal)
    elif threshold.view(np.uint64) % 2**16 == 0:  # so few bits suggest the midpoint of two float32s
        values.append(np.float32(threshold))
    return np.sort(values)
