from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostcore._core.team import Team

OPERATIONS: dict[str, int]

class Program:
    def __init__(self, n_arrays: int, terms: list[Any], results: list[int]) -> None: ...
    @property
    def n_outputs(self) -> int: ...
    def run(
        self, team: Team, arrays: list[NDArray[np.float64]], outputs: list[NDArray[np.float64]]
    ) -> None: ...
