from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostcore._core.dataset import Dataset
from boostcore._core.team import Team

class Grown(NamedTuple):
    n_leaves: NDArray[np.int32]  # (trees,); -1 where the statistics were not valid
    splits: NDArray[np.void]  # (trees, max_leaves - 1) of records.SPLIT
    level_sets: NDArray[np.uint8]  # (trees, max_leaves - 1, bytes): a bit for each level that goes right
    leaf_sums: NDArray[np.float64]  # (trees, max_leaves, ...): G, H, sum of |g|, sample weight, class weights
    leaf_of_row: NDArray[np.uint16]  # (trees, rows)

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
        outputs: NDArray[np.int32],
        bases: NDArray[np.int32],
        criterion: str,
        splits_by_rows: bool,
        seed: int,
        directions: NDArray[np.int8] | None = None,
    ) -> Grown: ...
    def grow_on_classes(
        self,
        labels: NDArray[np.int32],
        n_classes: int,
        weights: NDArray[np.float64],
        criterion: str,
        seed: int,
    ) -> Grown: ...
