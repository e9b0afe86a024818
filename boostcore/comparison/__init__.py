"""Compare losses on the same rows (see docs/comparing.md)."""

from boostcore.comparison._output import Comparison
from boostcore.comparison._result import Result
from boostcore.comparison._run import compare
from boostcore.comparison._significance import binomial_p_value, mcnemar_p_value

__all__ = ["Comparison", "Result", "binomial_p_value", "compare", "mcnemar_p_value"]
