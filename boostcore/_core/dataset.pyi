import numpy as np
from numpy.typing import NDArray

from boostcore._core.team import Team

class Dataset:
    def __init__(
        self,
        X: object,
        is_categorical: NDArray[np.uint8],
        max_bins: int | None,
        team: Team,
        min_rows: int = 1,
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_usable_features(self) -> int: ...
