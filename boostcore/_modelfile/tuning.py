"""What tuning found, as a model keeps it."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

from boostcore._base.parameters import TUNED_PARAMETERS, Parameters

_MEASURED = ("n_rounds", "best_n_rounds", "value")


@dataclass(frozen=True)
class Tuning:
    """docs/tuning.md describes the fields."""

    chosen: dict[str, Any]
    scale: float
    shift: list[float]  # for each score, or empty
    metric: str | None  # None if the rows were too few to hold any out
    n_held_out: int
    trials: list[dict[str, Any]]  # the winner first

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, obj: Any) -> "Tuning":
        """Rebuild it from untrusted parsed JSON, or raise ValueError or TypeError."""
        if type(obj) is not dict or obj.keys() != {field.name for field in fields(cls)}:
            raise ValueError(
                "tuning must have just the fields chosen, scale, shift, metric, n_held_out and trials"
            )
        tuning = cls(**obj)
        if not (
            type(tuning.chosen) is dict
            and tuning.chosen.keys() <= {"n_estimators", *TUNED_PARAMETERS}
            and type(tuning.scale) is float
            and 0 < tuning.scale < math.inf
            and type(tuning.shift) is list
            and all(type(shift) is float and math.isfinite(shift) for shift in tuning.shift)
            and type(tuning.metric) in (str, type(None))
            and type(tuning.n_held_out) is int
            and type(tuning.trials) is list
            and all(map(_is_trial, tuning.trials))
        ):
            raise ValueError("a field of tuning has the wrong type")
        Parameters(**tuning.chosen)
        return tuning


def _is_trial(trial: Any) -> bool:
    if type(trial) is not dict or trial.keys() != {*TUNED_PARAMETERS, *_MEASURED}:
        return False
    Parameters(**{name: trial[name] for name in TUNED_PARAMETERS})
    return all(type(trial[name]) in (int, float) and math.isfinite(trial[name]) for name in _MEASURED)
