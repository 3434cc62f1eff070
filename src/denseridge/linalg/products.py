"""Matrix products for kernels. Unlike BLAS, they copy neither operand and can skip rows."""

import numpy as np

from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.jit import kernel
from denseridge.linalg.simd import LANE_COUNT, broadcast_entry, fill_lanes, load_lanes, store_lanes

# The number of rows whose sums stay in registers. With 6, the compiler spills some on AVX2.
_BAND_ROWS = 4
# A block of rows of `right` fits in _CACHED_BYTES, but has at least _MIN_BLOCK_DEPTH rows.
_MIN_BLOCK_DEPTH, _CACHED_BYTES = 128, 2**16


@kernel
def pad_to_lanes(size: int) -> int:
    """Round `size` up to a multiple of `LANE_COUNT`, which avoids slow masked loads and stores."""
    return (size + LANE_COUNT - 1) // LANE_COUNT * LANE_COUNT


@kernel
def add_product(
    out: Array, left: Array, right: Array, inner_indices: Indices, column_count: int
) -> None:
    """Add left[:, inner_indices] @ right[inner_indices] to `out`.

    At least the first `column_count` columns of `out` are updated.
    """
    depth = max(_MIN_BLOCK_DEPTH, _CACHED_BYTES // max(right.strides[0], 1))
    for start in range(0, len(inner_indices), depth):
        block_indices = inner_indices[start : start + depth]
        for first_row in range(0, len(out), _BAND_ROWS):
            _add_band_product(out, left, right, block_indices, first_row, column_count)


@kernel
def add_sparse_product(out: Array, left: Array, right: Array) -> None:
    """Add left[:, : len(right)] @ right to `out`, skipping zeros shared by adjacent `left` rows."""
    absolute_sums = np.empty((1, pad_to_lanes(len(right))))
    nonzero_columns = np.empty(len(right), np.intp)
    for first_row in range(0, len(out), _BAND_ROWS):
        for j in range(0, len(right), LANE_COUNT):
            lane_sums = fill_lanes(0.0)
            for i in range(first_row, min(first_row + _BAND_ROWS, len(out))):
                lane_sums += abs(load_lanes(left, i, j))
            store_lanes(absolute_sums, 0, j, lane_sums)
        nonzero_count = 0
        for j in range(len(right)):
            nonzero_columns[np.uint64(nonzero_count)] = j
            nonzero_count += absolute_sums[0, j] > 0.0
        for start in range(0, nonzero_count, _MIN_BLOCK_DEPTH):
            block_indices = nonzero_columns[start : min(start + _MIN_BLOCK_DEPTH, nonzero_count)]
            _add_band_product(out, left, right, block_indices, first_row, right.shape[1])


@kernel
def add_to_triangle(out: Array, left: Array, right: Array, rows: Indices) -> None:
    """Add left[rows].T @ right[rows] to the lower triangle of `out`.

    The upper triangle is undefined afterwards.
    """
    left_transposed = left.T
    for first_row in range(0, len(out), _BAND_ROWS):
        _add_band_product(
            out, left_transposed, right, rows, first_row, min(first_row + _BAND_ROWS, len(out))
        )


@kernel
def _add_band_product(
    out: Array, left: Array, right: Array, inner_indices: Indices, i0: int, column_count: int
) -> None:
    """Compute `add_product` for the `_BAND_ROWS` rows that start at row `i0`."""
    last_row = len(out) - 1  # a short band computes its last row several times
    i1, i2, i3 = min(i0 + 1, last_row), min(i0 + 2, last_row), min(i0 + 3, last_row)
    j, width = 0, LANE_COUNT if out.itemsize == 8 else 2 * LANE_COUNT
    while j < column_count:  # `range` with a variable step would need a division
        s0 = load_lanes(out, i0, j)
        s1 = load_lanes(out, i1, j)
        s2 = load_lanes(out, i2, j)
        s3 = load_lanes(out, i3, j)
        for index in range(len(inner_indices)):  # an iterator would add reference counting
            k = inner_indices[index]
            entries = load_lanes(right, k, j)
            s0 += broadcast_entry(left, i0, k) * entries
            s1 += broadcast_entry(left, i1, k) * entries
            s2 += broadcast_entry(left, i2, k) * entries
            s3 += broadcast_entry(left, i3, k) * entries
        store_lanes(out, i0, j, s0)
        store_lanes(out, i1, j, s1)
        store_lanes(out, i2, j, s2)
        store_lanes(out, i3, j, s3)
        j += width
