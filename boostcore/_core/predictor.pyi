from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from boostcore._core.team import Team

ROWS_IN_A_TILE: int

def repeat_scores(start: NDArray[np.float64], n_rows: int) -> NDArray[np.float64]: ...

class Predictor:
    def __init__(
        self,
        shapes: NDArray[np.void],
        splits: NDArray[np.void],
        level_counts: NDArray[np.int32],
        levels: NDArray[np.uint16],
        values: NDArray[np.float64],
        n_features: int,
        n_outputs: int,
    ) -> None: ...
    def add_scores(
        self, X: object, scores: NDArray[np.float64], team: Team, softmax_scale: float = 0
    ) -> None: ...
    def add_in_stages(
        self, X: object, scores: NDArray[np.float64], team: Team, stops: Sequence[int], copies: bool
    ) -> Iterator[NDArray[np.float64]]: ...
    def find_leaves(self, X: object, team: Team) -> NDArray[np.int32]: ...
