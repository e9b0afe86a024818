import numpy as np
from numpy.typing import NDArray

from boostcore._core.predictor import Predictor
from boostcore._core.team import Team

class Explainer:
    means: NDArray[np.float64]
    def __init__(self, predictor: Predictor, leaf_weights: NDArray[np.float64]) -> None: ...
    def contributions(
        self, X: object, blend: NDArray[np.float64] | None, team: Team
    ) -> NDArray[np.float64]: ...
