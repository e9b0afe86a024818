from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostcore._core.team import Team
from boostcore._core.trees import Trees

class Update:
    def __init__(
        self,
        trees: Trees,
        values: NDArray[np.float64],
        has_vector_leaves: bool,
        n_outputs: int,
        is_mirrored: bool,
        limit: float,
        rate: float,
    ) -> None: ...
    @property
    def values(self) -> NDArray[np.float64]: ...
    @property
    def largest(self) -> float: ...
    @property
    def has_splits(self) -> bool: ...
    def apply(self, team: Team, scores: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
    def pack(self) -> tuple[NDArray[Any], ...]: ...
