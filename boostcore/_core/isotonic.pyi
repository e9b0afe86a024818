import numpy as np
from numpy.typing import NDArray

def order_leaves(
    splits: NDArray[np.void],
    n_leaves: NDArray[np.int32],
    slots: NDArray[np.int32],
    directions: NDArray[np.int8],
    weights: NDArray[np.float64],
    values: NDArray[np.float64],
) -> None: ...
