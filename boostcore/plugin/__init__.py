"""Everything that a loss may use. docs/plugins.md is the guide."""

from boostcore.checks import check_choice, check_integer, check_number
from boostcore.link import Link
from boostcore.numerics import Floats, argmax, cross_entropy, exp, softmax
from boostcore.plugin.base_class import BaseClassSearch
from boostcore.plugin.fit import Fit, Statistics
from boostcore.plugin.loss import CONTRACT_VERSION, Loss, RegressionLoss
from boostcore.plugin.step import Step, Stop
from boostcore.trees import Trees

__all__ = [
    "CONTRACT_VERSION",
    "BaseClassSearch",
    "Fit",
    "Floats",
    "Link",
    "Loss",
    "RegressionLoss",
    "Statistics",
    "Step",
    "Stop",
    "Trees",
    "argmax",
    "check_choice",
    "check_integer",
    "check_number",
    "cross_entropy",
    "exp",
    "softmax",
]
