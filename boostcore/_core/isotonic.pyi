import numpy as np
from numpy.typing import NDArray

from boostcore._core.grower import Grown

def order_leaves(
    grown: Grown,
    which: NDArray[np.int64],
    slots: NDArray[np.int32],
    directions: NDArray[np.int8],
    l2: float,
    values: NDArray[np.float64],
) -> None: ...
