"""The moment at which a call's `time_limit` is used up."""

import math
import time
from dataclasses import dataclass


@dataclass
class Deadline:
    """It goes by the calendar's clock, which the workers of a cluster share."""

    end: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        return cls() if seconds is None else cls(time.time() + seconds)

    @property
    def seconds_left(self) -> float:
        return self.end - time.time()

    @property
    def has_passed(self) -> bool:
        return self.seconds_left <= 0

    def share(self, fraction: float) -> "Deadline":
        """An earlier one, for a part of the work."""
        return Deadline.after(fraction * self.seconds_left)

    def cancel(self) -> None:
        """Stop the threads that work towards it."""
        self.end = -math.inf
