"""Linear recursions."""

import numpy as np

from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel


def build_companion_matrix(coefficients: Array) -> Array:
    """Return the transition matrix of the stacked state (s_t, s_{t-1}, ...).

    `coefficients` has shape (lag_count, r, r).
    """
    lag_count, r, _ = coefficients.shape
    matrix = np.eye(lag_count * r, k=-r)
    matrix[:r] = np.concatenate(coefficients, axis=1)
    return matrix


def compute_spectral_radius(coefficients: Array) -> float:
    """Return the spectral radius of the companion matrix. Below 1, the recursion is stable."""
    if len(coefficients) == 0:
        return 0.0
    return float(np.abs(np.linalg.eigvals(build_companion_matrix(coefficients))).max())


@kernel
def apply_recursion(coefficients: Array, series: Array) -> None:
    """Add Σ_l coefficients[l] @ series[t - 1 - l] to series[t] in place.

    The first len(coefficients) rows of `series` are the initial values, and are not changed.
    """
    lag_count, r, _ = coefficients.shape
    for t in range(lag_count, len(series)):
        for i in range(r):
            total = series[t, i]
            for lag in range(lag_count):
                for j in range(r):
                    total += coefficients[lag, i, j] * series[t - 1 - lag, j]
            series[t, i] = total
