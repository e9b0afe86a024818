import numpy as np
from numpy.typing import NDArray

from boostcore._core.trees import Trees

def order_leaves(
    trees: Trees,
    slots: NDArray[np.int32],
    directions: NDArray[np.int8],
    l2: float,
    values: NDArray[np.float64],
) -> None: ...
