import numpy as np
from numpy.typing import NDArray

from boostcore._core.team import Team

def project(
    team: Team,
    direction: NDArray[np.float64],
    gradient: NDArray[np.float64],
    hessian: NDArray[np.float64],
    coupling: NDArray[np.float64] | None,
) -> NDArray[np.float64]: ...
def solve_leaves(
    team: Team,
    leaf_of_row: NDArray[np.uint16],
    weights: NDArray[np.float64] | None,
    l2: float,
    gradient: NDArray[np.float64],
    hessian: NDArray[np.float64],
    coupling: NDArray[np.float64] | None,
    steps: NDArray[np.float64],
) -> None: ...
def solve_ridge(
    table: NDArray[np.float64], penalties: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
