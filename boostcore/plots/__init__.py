"""Plots of one model, and of a `Comparison`. They need matplotlib: pip install 'boostcore[plot]'.

Each draws on `ax`, or on a new pyplot figure, and returns the axes. A model is a `Model` or a fitted
estimator. From a grid of comparisons, pass `comparison.at(...)`.
"""

from boostcore.comparison._plots import (
    error_by_round,
    error_by_time,
    loss_by_round,
    margin_distribution,
    p_value_matrix,
)
from boostcore.plots._calibration import calibration
from boostcore.plots._effect import partial_dependence
from boostcore.plots._summaries import importances, learning_curves
from boostcore.plots._tree import tree

__all__ = [
    "calibration",
    "error_by_round",
    "error_by_time",
    "importances",
    "learning_curves",
    "loss_by_round",
    "margin_distribution",
    "p_value_matrix",
    "partial_dependence",
    "tree",
]
