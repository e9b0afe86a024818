import numpy as np
from numpy.typing import NDArray

from boostcore._core.grower import Grown

def describe_trees(
    n_leaves: NDArray[np.int32],
    outputs: NDArray[np.int32],
    bases: NDArray[np.int32],
    n_outputs: int,
    is_mirrored: bool,
    has_vector_leaves: bool,
) -> NDArray[np.void]: ...
def newton_steps(leaf_sums: NDArray[np.float64], which: NDArray[np.int64], l2: float) -> NDArray[np.float64]: ...
def pack_values(
    values: NDArray[np.float64], n_leaves: NDArray[np.int32], limit: float, rate: float
) -> tuple[NDArray[np.float64], float]: ...
def pack_trees(
    grown: Grown, which: NDArray[np.int64]
) -> tuple[NDArray[np.void], NDArray[np.int32], NDArray[np.uint16], NDArray[np.float64]]: ...
