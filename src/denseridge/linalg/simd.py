"""Explicit SIMD for kernels. A `Lanes` value is 64 bytes of consecutive entries of a matrix row.

Lanes support abs, and + - * / with other lanes or with scalars, and stay in registers. numba's
auto-vectoriser cannot keep a block of sums in registers, and checks for aliasing before every short
loop.

The functions here are NumPy reference implementations, and `simd_codegen` provides the compiled
ones. Rows must be contiguous, and indices must be non-negative.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Lanes = Any
FloatArray = NDArray[np.floating[Any]]
VECTOR_BYTES = 64
LANE_COUNT = VECTOR_BYTES // 8


def load_lanes(matrix: FloatArray, row: int, column: int) -> Lanes:
    """Load the entries that start at matrix[row, column], with zeros beyond the end of the row."""
    lanes = np.zeros(VECTOR_BYTES // matrix.itemsize, matrix.dtype)
    entries = matrix[row, column : column + len(lanes)]
    lanes[: len(entries)] = entries
    return lanes


def store_lanes(matrix: FloatArray, row: int, column: int, lanes: Lanes) -> None:
    """Store `lanes` starting at matrix[row, column], truncated at the end of the row."""
    entries = matrix[row, column : column + len(lanes)]
    entries[:] = lanes[: len(entries)]


def broadcast_entry(matrix: FloatArray, row: int, column: int) -> Lanes:
    """Return matrix[row, column] in every lane. The matrix may have any memory layout."""
    return np.full(VECTOR_BYTES // matrix.itemsize, matrix[row, column])


def fill_lanes(value: float) -> Lanes:
    return np.full(LANE_COUNT, value)


def select_if_greater(left: Lanes, right: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Select `if_true` where left > right, else `if_false`. All but `left` may be scalars."""
    return np.where(left > right, if_true, if_false)


def sum_lanes(lanes: Lanes) -> float:
    return lanes.sum()
