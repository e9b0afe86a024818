"""Everything that a loss may use. docs/plugins.md is the guide."""

from boostcore._base.checks import check_choice, check_integer, check_number, check_rows
from boostcore._base.link import Link
from boostcore._base.numerics import (
    Floats,
    argmax,
    cross_entropy,
    exp,
    log,
    sigmoid,
    softmax,
    sum_classes,
    total,
)
from boostcore._core.trees import Trees
from boostcore._trees.update import Step, Stop
from boostcore.plugin._base_class import BaseClassSearch
from boostcore.plugin._fit import Fit, Statistics
from boostcore.plugin._loss import CONTRACT_VERSION, Loss, MultiLabelLoss, RegressionLoss
from boostcore.plugin._vector import VectorLeaves

__all__ = [
    "CONTRACT_VERSION",
    "BaseClassSearch",
    "Fit",
    "Floats",
    "Link",
    "Loss",
    "MultiLabelLoss",
    "RegressionLoss",
    "Statistics",
    "Step",
    "Stop",
    "Trees",
    "VectorLeaves",
    "argmax",
    "check_choice",
    "check_integer",
    "check_number",
    "check_rows",
    "cross_entropy",
    "exp",
    "log",
    "sigmoid",
    "softmax",
    "sum_classes",
    "total",
]
