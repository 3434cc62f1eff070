"""Shrinkage functions δ, which map eigenvalues of X'X/n to their components' shrinkage factors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from denseridge.errors import InputError, make_unknown_name_error
from denseridge.linalg.arrays import Array
from denseridge.validation import validate_positive

Shrinkage = Callable[[Array], Any]
_RANGE_TOLERANCE = 1e-12


def _ridge(x: Array, penalty: float) -> Array:
    return x / (x + penalty)


def _iterated_ridge(x: Array, penalty: float) -> Array:
    ridge_factors = _ridge(x, penalty)
    return ridge_factors * (2 - ridge_factors)


def _gradient_flow(x: Array, penalty: float) -> Array:
    return -np.expm1(-x / penalty)


def _soft_threshold(x: Array, penalty: float) -> Array:
    return 1 - penalty / np.maximum(x, penalty)


def _cutoff(x: Array, penalty: float) -> Array:
    return np.greater(x, penalty).astype(float)


# The functions' names enter the fingerprint of a user's object that references a `shrinker` result.
FAMILIES = {
    "ridge": _ridge,
    "iterated_ridge": _iterated_ridge,
    "gradient_flow": _gradient_flow,
    "soft_threshold": _soft_threshold,
    "cutoff": _cutoff,
}


def shrinker(family: str, penalty: float) -> Shrinkage:
    """Return the shrinkage function of `family` that shrinks eigenvalues below about `penalty`.

    Parameters
    ----------
    family : {"ridge", "iterated_ridge", "gradient_flow", "soft_threshold", "cutoff"}
        The shape of the function.
    penalty : float
        A positive number on the scale of the eigenvalues of X'X/n.

    References
    ----------
    He (2024), Journal of the American Statistical Association 119, equations (2.3) to (2.6).

    Examples
    --------
    >>> import numpy as np
    >>> from denseridge import theory
    >>> theory.shrinker("ridge", 1.0)(np.array([3.0, 1.0])).tolist()
    [0.75, 0.5]
    """
    if family not in FAMILIES:
        raise make_unknown_name_error("shrinkage", family, FAMILIES)
    return partial(FAMILIES[family], penalty=validate_positive("penalty", penalty))


def evaluate_shrinkage(shrinkage: Shrinkage, eigenvalues: Array) -> Array:
    """Return δ at each eigenvalue. Raise InputError unless every value lies in [0, 1]."""
    if not callable(shrinkage):
        raise InputError(f"shrinkage must be a function of the eigenvalues, got {shrinkage!r}.")
    factors = np.asarray(shrinkage(eigenvalues.copy()), dtype=np.float64)
    if factors.shape not in ((), eigenvalues.shape):
        raise InputError(
            "The shrinkage function must return a scalar or one value per eigenvalue, "
            f"got shape {factors.shape} for {len(eigenvalues)} eigenvalues."
        )
    is_out_of_range = ~(np.abs(factors - 0.5) <= 0.5 + _RANGE_TOLERANCE)
    if is_out_of_range.any():
        raise InputError(
            "The shrinkage function must return values in [0, 1], "
            f"got {factors[is_out_of_range][0]:g}."
        )
    return factors if factors.ndim else np.full(eigenvalues.shape, factors)
