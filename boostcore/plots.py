"""Plots of a `Comparison`. They need matplotlib: pip install 'boostcore[plot]'.

Each draws on `ax`, or on a new pyplot figure, and returns the axes. From a grid, pass `comparison.at(...)`.
"""

from boostcore.comparison._plots import (
    error_by_round,
    error_by_time,
    loss_by_round,
    margin_distribution,
    p_value_matrix,
)

__all__ = ["error_by_round", "error_by_time", "loss_by_round", "margin_distribution", "p_value_matrix"]
