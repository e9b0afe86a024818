import numpy as np
from numpy.typing import NDArray

from boostcore._core.dataset import Dataset
from boostcore._core.team import Team
from boostcore._core.trees import Trees

class Grower:
    def __init__(
        self,
        dataset: Dataset,
        team: Team,
        sample_weight: NDArray[np.float64] | None,
        *,
        max_leaves: int,
        max_depth: int,
        min_rows: float,
        l2: float,
        features_per_node: int,  # 0 for all
        random_thresholds: bool,
        pool_bytes: int | None = None,
    ) -> None: ...
    def constrain(
        self,
        slots: NDArray[np.int32] | None,
        set_starts: NDArray[np.int32] | None,
        set_members: NDArray[np.int32] | None,
        most: int,
    ) -> None: ...
    def sample(self, in_sample: NDArray[np.uint8] | None) -> None: ...
    def grow(
        self,
        gradients: NDArray[np.float64],
        hessians: NDArray[np.float64],
        coupling: NDArray[np.float64] | None,
        outputs: list[int],
        bases: list[int],
        criterion: str,
        splits_by_rows: bool,
        seed: int,
        directions: NDArray[np.int8] | None = None,
    ) -> Trees | None: ...
    def grow_on_classes(
        self,
        labels: NDArray[np.int32],
        n_classes: int,
        weights: NDArray[np.float64],
        criterion: str,
        seed: int,
    ) -> Trees | None: ...
