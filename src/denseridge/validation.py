"""Validation of numeric arguments. Each error names the parameter, the constraint and the value."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denseridge.errors import InputError


def validate_non_negative(name: str, value: Any) -> float:
    """Return `value`, the argument `name`, as a float. It must be finite and at least 0."""
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise InputError(f"{name} must be a finite, non-negative number, got {value!r}.")
    return float(value)


def validate_positive(name: str, value: Any) -> float:
    """Return `value`, the argument `name`, as a float. It must be finite and above 0."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a finite, positive number, got {value!r}.")
    return float(value)


def to_float_array(name: str, values: Any) -> NDArray[np.float64]:
    """Convert `values`, the argument `name`, to a float64 array."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numeric, got {values!r}.") from None


def validate_finite_array(name: str, values: Any, *shape: int | None) -> NDArray[np.float64]:
    """Return `values` as a finite float64 array of `shape`, in which None matches any length."""
    array = to_float_array(name, values)
    if array.ndim != len(shape) or any(
        expected_size not in (None, size)
        for expected_size, size in zip(shape, array.shape, strict=True)
    ):
        shape_text = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{name} must have shape ({shape_text}), got {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but has missing or infinite values.")
    return array


def check_count(name: str, value: Any, minimum: int = 0) -> None:
    """Raise InputError unless `value`, the argument `name`, is an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, got {value!r}.")


def check_boolean(name: str, value: Any) -> None:
    """Raise InputError unless `value`, the argument `name`, is a Python or NumPy boolean."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, got {value!r}.")
