import numpy as np
from numpy.typing import NDArray

from boostcore._core.team import Team

def compute(
    heads: NDArray[np.void],
    terms: NDArray[np.void],
    columns: NDArray[np.float64],
    out: NDArray[np.float64],
    team: Team,
) -> None: ...
