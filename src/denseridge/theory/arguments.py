"""Validation of the penalties and eigenvalues that the formulas take."""

from typing import Any

import numpy as np

from denseridge.errors import InputError
from denseridge.linalg.arrays import Array
from denseridge.validation import to_float_array, validate_finite_array


def validate_penalty_array(values: Any) -> Array:
    """Return `values` as a float array of non-negative, possibly infinite penalties."""
    array = to_float_array("penalty", values)
    if not (array >= 0).all():
        raise InputError(f"penalty must be non-negative, got {values!r}.")
    return array


def validate_eigenvalues(eigenvalues: Any) -> Array:
    """Return `eigenvalues` in descending order, with an eigensolver's rounding noise set to 0."""
    values = np.sort(validate_finite_array("eigenvalues", eigenvalues, None))[::-1]
    if len(values) == 0 or values[0] <= 0:
        raise InputError("eigenvalues must contain at least one positive value.")
    tolerance = values[0] * len(values) * np.finfo(float).eps
    if values[-1] < -tolerance:
        raise InputError(f"eigenvalues must be non-negative, got {values[-1]:g}.")
    return np.where(values > tolerance, values, 0.0)
