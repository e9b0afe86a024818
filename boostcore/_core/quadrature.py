"""Gauss-Legendre rules. NumPy's come from LAPACK, whose last bits vary with the processor."""

import functools

import numpy as np
from numpy.typing import NDArray


@functools.cache
def gauss_legendre(n_points: int) -> NDArray[np.float64]:
    """Points and weights, as two rows, that integrate a polynomial of degree 2 n - 1 over [0, 1] exactly."""
    # Newton's method finds the roots of the Legendre polynomial. Rounding hides the cosine's last bits.
    x = np.cos(np.pi * (np.arange(n_points) + 0.75) / (n_points + 0.5)).round(12)
    for _ in range(6):
        lower, value = np.ones(n_points), x
        for degree in range(2, n_points + 1):
            lower, value = value, ((2 * degree - 1) * x * value - (degree - 1) * lower) / degree
        slope = n_points * (lower - x * value) / ((1 - x) * (1 + x))
        x = x - value / slope
    return np.array([(1 - x) / 2, 1 / ((1 - x) * (1 + x) * slope * slope)])
