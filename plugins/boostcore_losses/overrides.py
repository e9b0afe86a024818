"""A `statistics` that does all its work in one pass calls neither `loss` nor `derivatives`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from boostcore.plugin import Fit, Floats, Loss, Statistics

Method = Callable[[Any, Fit, Floats], Statistics]


def _outdates_statistics(loss_type: type, method: str) -> bool:
    """Whether a subclass has overridden the method since `statistics` was last defined."""
    nearest = next(
        vars(base) for base in inspect.getmro(loss_type) if {method, "statistics"} & vars(base).keys()
    )
    return "statistics" not in nearest


# Asked in every round, where it would take a twentieth of the time on a small table.
outdates_statistics: Callable[[type, str], bool] = functools.cache(_outdates_statistics)


def unless_overridden(statistics: Method) -> Method:
    """Make a one-pass `statistics` give way to a subclass's `loss` or `derivatives`."""

    @functools.wraps(statistics)
    def chosen(self: Loss, fit: Fit, scores: Floats) -> Statistics:
        if outdates_statistics(type(self), "derivatives"):
            return Loss.statistics(self, fit, scores)
        result = statistics(self, fit, scores)
        if outdates_statistics(type(self), "loss"):
            return result._replace(loss=self.loss(fit.y, scores))
        return result

    return chosen
