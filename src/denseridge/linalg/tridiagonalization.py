"""Reduction of a symmetric matrix to Q T Q', with T tridiagonal and Q a product of reflections."""

import numpy as np
import scipy

from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel
from denseridge.linalg.products import pad_to_lanes
from denseridge.linalg.reflections import Reflections
from denseridge.linalg.simd import LANE_COUNT, fill_lanes, load_lanes, store_lanes, sum_lanes

# LAPACK is used from this size. It reads the matrix twice per step, which costs more than its
# blocking saves while the matrix fits in the CPU cache.
_BLOCKED_SIZE = 500
# The row indices of `workspace`: the vectors v and w of the rank-two update, the next Householder
# vector u, and the matrix times u.
_V, _W, _U, _IMAGE = range(4)


def tridiagonalise_matrix(matrix: Array) -> tuple[Array, Array, Reflections]:
    """Return T's diagonal, T's off-diagonal, and Q."""
    size = len(matrix)
    if size >= _BLOCKED_SIZE:  # `lwork` gives 16-column panels, faster than the default 32
        packed, diagonal, off_diagonal, scales, _ = scipy.linalg.lapack.dsytrd(
            matrix.T, lower=1, lwork=16 * size
        )
        return diagonal, off_diagonal, Reflections(packed.T, scales, 1)
    vectors, diagonal = np.empty((size - 1, size)), np.empty(size)
    off_diagonal, scales = np.empty(size - 1), np.empty(size - 1)
    _reduce_to_tridiagonal(matrix, vectors, diagonal, off_diagonal, scales)
    return diagonal, off_diagonal, Reflections(vectors, scales, 1)


@kernel
def _reduce_to_tridiagonal(
    matrix: Array, vectors: Array, diagonal: Array, off_diagonal: Array, scales: Array
) -> None:
    """Run Householder's method.

    One pass over the trailing matrix applies the update of a step and computes the product for the
    next step.
    """
    size, max_diagonal = len(matrix), 0.0
    for i in range(size):
        max_diagonal = max(max_diagonal, matrix[i, i])
    # Scaling by a power of two keeps the squares from overflowing or underflowing.
    scale_factor = np.ldexp(1.0, int(np.log2(max_diagonal))) if max_diagonal > 0.0 else 1.0
    width = pad_to_lanes(size)
    trailing_matrix, workspace = np.empty((width, width | LANE_COUNT)), np.zeros((4, width))
    for i in range(width):
        for j in range(i // LANE_COUNT * LANE_COUNT, width, LANE_COUNT):
            store_lanes(
                trailing_matrix,
                i,
                j,
                load_lanes(matrix, i, j) * (1.0 / scale_factor) if i < size else fill_lanes(0.0),
            )
    for i in range(size):
        first_column = i // LANE_COUNT * LANE_COUNT
        for j in range(first_column, width, LANE_COUNT):
            update = workspace[_V, i] * load_lanes(workspace, _W, j)
            update += workspace[_W, i] * load_lanes(workspace, _V, j)
            store_lanes(workspace, _U, j, load_lanes(trailing_matrix, i, j) - update)
        diagonal[i] = scale_factor * workspace[_U, i]
        if i == size - 1:
            break
        off_diagonal[i], scales[i] = _build_reflector(workspace, first_column, i + 1, size)
        off_diagonal[i] *= scale_factor
        for j in range(first_column, size, LANE_COUNT):
            store_lanes(vectors, i, j, load_lanes(workspace, _U, j))
            store_lanes(workspace, _IMAGE, j, fill_lanes(0.0))
        for row in range(i + 1 - (i + 1) % 2, size, 2):
            _update_and_multiply(trailing_matrix, workspace, row)
        dot_product = fill_lanes(0.0)
        for j in range(first_column, width, LANE_COUNT):
            dot_product += load_lanes(workspace, _U, j) * load_lanes(workspace, _IMAGE, j)
        shift = scales[i] * sum_lanes(dot_product) / 2
        for j in range(first_column, width, LANE_COUNT):
            u = load_lanes(workspace, _U, j)
            store_lanes(workspace, _V, j, u)
            store_lanes(
                workspace, _W, j, scales[i] * (load_lanes(workspace, _IMAGE, j) - shift * u)
            )


@kernel
def _build_reflector(
    workspace: Array, first_column: int, pivot_index: int, size: int
) -> tuple[float, float]:
    """Overwrite u with the Householder vector that zeroes its entries after `pivot_index`.

    Return the reflected entry at `pivot_index`, and the scale of the reflection.
    """
    pivot = workspace[_U, pivot_index]
    for j in range(first_column, pivot_index + 1):
        workspace[_U, j] = 0.0
    lane_squares = fill_lanes(0.0)
    for j in range(first_column, size, LANE_COUNT):
        lane_squares += load_lanes(workspace, _U, j) * load_lanes(workspace, _U, j)
    tail_sum_squares = sum_lanes(lane_squares)
    if tail_sum_squares < 1e-280:
        return pivot, 0.0
    reflected_pivot = -np.copysign(np.sqrt(pivot * pivot + tail_sum_squares), pivot)
    for j in range(first_column, size, LANE_COUNT):
        store_lanes(
            workspace, _U, j, load_lanes(workspace, _U, j) * (1.0 / (pivot - reflected_pivot))
        )
    workspace[_U, pivot_index] = 1.0
    return reflected_pivot, (reflected_pivot - pivot) / reflected_pivot


@kernel
def _update_and_multiply(trailing_matrix: Array, workspace: Array, a: int) -> None:
    """Apply the rank-two update to rows `a` and `a` + 1, and accumulate their product with u.

    Only the upper triangle is stored, with complete blocks on the diagonal.
    """
    b, start = a + 1, a // LANE_COUNT * LANE_COUNT
    va, wa, vb, wb = workspace[_V, a], workspace[_W, a], workspace[_V, b], workspace[_W, b]
    # Fusing this loop with the next one would spill registers.
    for j in range(start, workspace.shape[1], LANE_COUNT):
        v, w = load_lanes(workspace, _V, j), load_lanes(workspace, _W, j)
        upper = load_lanes(trailing_matrix, a, j) - va * w - wa * v
        lower = load_lanes(trailing_matrix, b, j) - vb * w - wb * v
        store_lanes(trailing_matrix, a, j, upper)
        store_lanes(trailing_matrix, b, j, lower)
    ua, ub, u = workspace[_U, a], workspace[_U, b], load_lanes(workspace, _U, start)
    sum_a = load_lanes(trailing_matrix, a, start) * u
    sum_b = load_lanes(trailing_matrix, b, start) * u
    for j in range(start + LANE_COUNT, workspace.shape[1], LANE_COUNT):
        upper = load_lanes(trailing_matrix, a, j)
        lower = load_lanes(trailing_matrix, b, j)
        u = load_lanes(workspace, _U, j)
        sum_a, sum_b = sum_a + upper * u, sum_b + lower * u
        store_lanes(
            workspace, _IMAGE, j, load_lanes(workspace, _IMAGE, j) + ua * upper + ub * lower
        )
    workspace[_IMAGE, np.uint64(a)] += sum_lanes(sum_a)
    workspace[_IMAGE, np.uint64(b)] += sum_lanes(sum_b)
