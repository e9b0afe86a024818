"""What tuning found, as a model keeps it."""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from boostcore._base.parameters import TUNED_PARAMETERS, Parameters

_MEASURED = ("n_rounds", "best_n_rounds", "value")
_MEASURED_OF_MEMBER = ("n_rounds", "value", "weight")
_NAMED_OF_MEMBER = ("loss", "features")


@dataclass(frozen=True)
class Tuning:
    """docs/tuning.md describes the fields."""

    chosen: dict[str, Any]
    scale: float
    shift: list[float]  # for each score, or empty
    metric: str | None  # None if the rows were too few to hold any out
    n_held_out: int
    trials: list[dict[str, Any]]  # the winner first
    members: list[dict[str, Any]] = field(default_factory=list)  # of thorough tuning, the heaviest first

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or name != "members"}

    @classmethod
    def from_json(cls, obj: Any) -> "Tuning":
        """Rebuild it from untrusted parsed JSON, or raise ValueError or TypeError."""
        names = [known.name for known in fields(cls)]
        if type(obj) is not dict or obj.keys() | {"members"} != set(names):
            raise ValueError(f"tuning must have just the fields {', '.join(names)}")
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
            and all(_is_trial(trial, _MEASURED) for trial in tuning.trials)
            and type(tuning.members) is list
            and all(_is_trial(member, _MEASURED_OF_MEMBER, _NAMED_OF_MEMBER) for member in tuning.members)
        ):
            raise ValueError("a field of tuning has the wrong type")
        Parameters(**tuning.chosen)
        return tuning


def _is_trial(trial: Any, numbers: tuple[str, ...], texts: tuple[str, ...] = ()) -> bool:
    if type(trial) is not dict or trial.keys() != {*TUNED_PARAMETERS, *numbers, *texts}:
        return False
    Parameters(**{name: trial[name] for name in TUNED_PARAMETERS})
    are_finite = all(type(trial[name]) in (int, float) and math.isfinite(trial[name]) for name in numbers)
    return are_finite and all(type(trial[name]) is str for name in texts)
