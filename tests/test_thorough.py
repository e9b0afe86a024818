"""Thorough tuning: derived features, the average of several models, and the limit on time."""

import numpy as np

from boostcore._core.vectors import solve_ridge


def test_the_ridge_solver_agrees_with_numpy():
    table = np.random.default_rng(0).normal(size=(6, 40))
    Z, y, penalties = table[:-1].T, table[-1], np.array([0.1, 30.0])
    for penalty, coefficients, error in zip(penalties, *solve_ridge(table, penalties), strict=True):
        solver = np.linalg.solve(Z.T @ Z + penalty * np.eye(5), Z.T)
        np.testing.assert_allclose(coefficients, solver @ y)
        left_out = (y - Z @ coefficients) / (1 - 1 / 40 - np.diag(Z @ solver))
        np.testing.assert_allclose(error, left_out @ left_out)
