"""The array types of the numerical code."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]


def as_read_only(value: Any) -> Any:
    """Return a read-only view of an array, or of each array in a tuple.

    Any other value is returned unchanged.
    """
    if isinstance(value, np.ndarray):
        value = value.view()
        value.setflags(write=False)
    elif type(value) is tuple:
        return tuple(map(as_read_only, value))
    return value
