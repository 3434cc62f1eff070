"""The ridge penalties derived in He (2024), in the scale X'X + nγI."""

import math
from typing import Any

import numpy as np

from denseridge import validation
from denseridge.errors import InputError
from denseridge.linalg.arrays import Array
from denseridge.theory import arguments


def optimal_penalty(ratio: float, tau2: float, sigma2: float = 1.0) -> float:
    """Return the penalty γ* = (p/n)σ²/τ² of He (2024), equation (2.13).

    At τ² = 0 it is infinite: see `diverging_penalty`.

    Parameters
    ----------
    ratio : float
        p/n.
    tau2 : float
        The signal τ² = E‖β‖².
    sigma2 : float, default 1.0
        The error variance.

    Examples
    --------
    >>> optimal_penalty(ratio=2, tau2=0.5)
    4.0
    """
    scaled_variance = validation.validate_positive("ratio", ratio)
    scaled_variance *= validation.validate_non_negative("sigma2", sigma2)
    return scaled_variance / tau2 if validation.validate_non_negative("tau2", tau2) else math.inf


def diverging_penalty(eigenvalues: Any, max_factors: int = 10, weights: Any = None) -> float:
    """Return a weighted geometric mean of the `max_factors` + 1 largest eigenvalues.

    With positive weights it is the optimal penalty at τ² = 0 in Corollary 3 of He (2024).
    Theorem 6 also allows zero weights, except the last.

    Parameters
    ----------
    eigenvalues : array
        The eigenvalues of X'X/n, in any order.
    max_factors : int, default 10
        An upper bound on the number of factors.
    weights : array, optional
        One weight for each of those eigenvalues, summing to 1. By default they are equal.

    Examples
    --------
    >>> round(diverging_penalty([9, 4, 1], max_factors=1), 6)
    6.0
    """
    leading_eigenvalues = _select_leading_eigenvalues(eigenvalues, max_factors)
    if weights is None:
        return float(np.exp(np.log(leading_eigenvalues).mean()))
    weights = validation.validate_finite_array("weights", weights, len(leading_eigenvalues))
    if weights.min() < 0 or weights[-1] == 0 or not math.isclose(weights.sum(), 1):
        raise InputError(
            "weights must sum to 1, with none negative and the last positive, "
            f"got {weights.tolist()}."
        )
    return float(np.exp(weights @ np.log(leading_eigenvalues)))


def preliminary_penalty(eigenvalues: Any, max_factors: int = 10) -> float:
    """Return double ridge's first penalty, λ_{max_factors + 1}, from Theorem 6 of He (2024).

    Parameters
    ----------
    eigenvalues : array
        The eigenvalues of X'X/n, in any order.
    max_factors : int, default 10
        An upper bound on the number of factors.

    Examples
    --------
    >>> preliminary_penalty([9, 4, 1], max_factors=1)
    4.0
    """
    return float(_select_leading_eigenvalues(eigenvalues, max_factors)[-1])


def _select_leading_eigenvalues(eigenvalues: Any, max_factors: int) -> Array:
    validation.check_count("max_factors", max_factors)
    values = arguments.validate_eigenvalues(eigenvalues)
    if (rank := np.count_nonzero(values)) <= max_factors:
        raise InputError(
            f"max_factors={max_factors} needs {max_factors + 1} positive eigenvalues, got {rank}."
        )
    return values[: max_factors + 1]
