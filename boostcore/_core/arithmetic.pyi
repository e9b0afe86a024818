import numpy as np
from numpy.typing import NDArray

from boostcore._core.team import Team

def softmax(
    team: Team,
    scores: NDArray[np.float64],
    labels: NDArray[np.int32] | None = None,
    losses: NDArray[np.float64] | None = None,
    probabilities: NDArray[np.float64] | None = None,
    gradients: NDArray[np.float64] | None = None,
    hessians: NDArray[np.float64] | None = None,
) -> None: ...
def argmax(team: Team, scores: NDArray[np.float64], out: NDArray[np.int32]) -> None: ...
def exp(team: Team, values: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
def log(team: Team, values: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
def sum_all(team: Team, values: NDArray[np.float64]) -> float: ...
def sum_rows(values: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
def hash_counters(seed: int, stream: int, out: NDArray[np.uint64]) -> None: ...
def add_leaves(
    team: Team,
    scores: NDArray[np.float64],
    out: NDArray[np.float64],
    shapes: NDArray[np.void],
    values: NDArray[np.float64],
    leaf_of_row: NDArray[np.uint16],
    which: NDArray[np.int64],
) -> None: ...
