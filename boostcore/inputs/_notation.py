"""How a model's training file wrote its values."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Notation:
    """Settles what a later file leaves open, such as 01/02/2024 in its only row. None is "not known"."""

    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None  # "day first", "month first" or a format for strptime
    nulls: tuple[str, ...] = ()
    offsets: tuple[str, ...] = ()  # the names of the columns that held the offset

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"nulls": list(self.nulls), "offsets": list(self.offsets)}

    @classmethod
    def from_json(cls, obj: Any) -> "Notation":
        """Rebuild it from untrusted parsed JSON, or raise ValueError."""
        obj = {"offsets": []} | obj if type(obj) is dict else {}  # format 1 has no offsets
        if not (
            obj.keys() == cls().to_json().keys()
            and obj["decimal"] in (None, ".", ",")
            and all(obj[key] is None or type(obj[key]) is str for key in ("separator", "dates"))
            and type(obj["nulls"]) is type(obj["offsets"]) is list
            and all(type(text) is str for text in obj["nulls"] + obj["offsets"])
        ):
            raise ValueError("notation must have just a separator, a decimal mark, dates, nulls and offsets")
        return cls(**obj | {"nulls": tuple(obj["nulls"]), "offsets": tuple(obj["offsets"])})
