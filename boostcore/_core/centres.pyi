import numpy as np
from numpy.typing import NDArray

from boostcore._core.team import Team

def find_quantiles(
    team: Team,
    leaf_of_row: NDArray[np.uint16],
    weights: NDArray[np.float64] | None,
    values: NDArray[np.float64],
    level: float,
    out: NDArray[np.float64],
) -> None: ...
def find_clipped_means(
    team: Team,
    leaf_of_row: NDArray[np.uint16],
    weights: NDArray[np.float64] | None,
    values: NDArray[np.float64],
    reach: float,
    l2: float,
    out: NDArray[np.float64],
) -> None: ...
