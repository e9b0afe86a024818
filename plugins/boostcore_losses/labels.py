"""Reach each row's own class in a (classes, rows) array without a pass over the whole of it."""

import numpy as np
from numpy.typing import NDArray


def own_cells(y: np.ndarray) -> NDArray[np.intp]:
    """Each row's index into the flattened array."""
    cells = np.multiply(y, len(y), dtype=np.intp)
    cells += np.arange(len(y))
    return cells
