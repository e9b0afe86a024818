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

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"nulls": list(self.nulls)}

    @classmethod
    def from_json(cls, obj: Any) -> "Notation":
        """Rebuild it from untrusted parsed JSON, or raise ValueError."""
        if not (
            type(obj) is dict
            and obj.keys() == cls().to_json().keys()
            and obj["decimal"] in (None, ".", ",")
            and all(obj[key] is None or type(obj[key]) is str for key in ("separator", "dates"))
            and type(obj["nulls"]) is list
            and all(type(spelling) is str for spelling in obj["nulls"])
        ):
            raise ValueError("notation must have just a separator, a decimal mark, dates and a list of nulls")
        return cls(obj["separator"], obj["decimal"], obj["dates"], tuple(obj["nulls"]))
