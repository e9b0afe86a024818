"""Compare losses on the same rows (see docs/comparing.md)."""

from boostcore.comparison.result import Comparison, Result
from boostcore.comparison.run import compare
from boostcore.comparison.significance import binomial_p_value, mcnemar_p_value

__all__ = ["Comparison", "Result", "binomial_p_value", "compare", "mcnemar_p_value"]
