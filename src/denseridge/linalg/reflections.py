"""Products of Householder reflections. Vectors are rows."""

import numpy as np
import scipy

from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel
from denseridge.linalg.simd import LANE_COUNT, fill_lanes, load_lanes, store_lanes, sum_lanes

# With at least this many rows and values, LAPACK's blocked routine is faster.
_BLOCKED_ROWS, _BLOCKED_VALUES = 48, 60_000


class Reflections:
    """The orthogonal matrix Q = H_0 H_1 ..., with H_i = I - scales[i] v_i v_i'.

    Row i of `vectors` contains v_i from column i + `offset` onwards. As in LAPACK, the first entry
    of v_i is implicitly 1. Q does not change the first `offset` coordinates. `vectors` is
    overwritten.
    """

    def __init__(self, vectors: Array, scales: Array, offset: int = 0) -> None:
        self._vectors, self._scales, self._offset = vectors, scales, offset
        # The first two arguments of `apply_reflections`.
        self.kernel_arguments = vectors, _build_block_factors(vectors, scales, offset)

    @classmethod
    def create_identity(cls) -> "Reflections":
        """Return the identity, which applies to rows of any length."""
        return cls(np.empty((0, 0)), np.empty(0))

    def apply_to_rows(self, rows: Array, *, transpose: bool = False) -> Array:
        """Return Qr for each row r, or Q'r if `transpose` is true."""
        return self.apply_in_place(np.array(rows, np.float64, order="C"), transpose)

    def apply_in_place(self, rows: Array, transpose: bool) -> Array:
        """Like `apply_to_rows`, but `rows` must be C-contiguous and may be overwritten."""
        if len(rows) < _BLOCKED_ROWS or rows.size < _BLOCKED_VALUES or len(self._scales) == 0:
            apply_reflections(*self.kernel_arguments, rows, transpose)
            return rows
        # When Q is applied from the right, each step reads contiguous values of all rows.
        result = np.array(rows, order="F")
        packed_vectors = self._vectors[: len(self._scales), self._offset :].T
        active_columns, workspace_size = result[:, self._offset :], 64 * (len(rows) + 65)
        transpose_flag = "N" if transpose else "T"
        scipy.linalg.lapack.dormqr(
            "R",
            transpose_flag,
            packed_vectors,
            self._scales,
            active_columns,
            workspace_size,
            overwrite_c=1,
        )
        return np.ascontiguousarray(result)


@kernel
def _build_block_factors(vectors: Array, scales: Array, offset: int) -> Array:
    """Return, for each block of four reflections, the T for which their product is I - V'TV.

    The implicit zeros and ones are written into `vectors`.
    """
    for i in range(len(scales)):
        for j in range(i // LANE_COUNT * LANE_COUNT, i + offset):
            vectors[i, j] = 0.0
        vectors[i, i + offset] = 1.0
    blocks = np.zeros(((len(scales) + 3) // 4, 4, 4))
    for i in range(len(scales)):
        block, k = i // 4, i % 4
        dot_products = _compute_block_dots(vectors, 4 * block, vectors, i)
        blocks[block, k, k] = scales[i]
        for a in range(k):
            for b in range(a, k):
                blocks[block, a, k] -= scales[i] * blocks[block, a, b] * dot_products[b]
    return blocks


@kernel
def _compute_block_dots(
    vectors: Array, first_index: int, rows: Array, row: int
) -> tuple[float, ...]:
    """Return the dot products of rows[row] with the four vectors that start at `first_index`.

    If fewer than four remain, the last vector is repeated.
    """
    last_index = len(vectors) - 1
    a = b = c = d = fill_lanes(0.0)
    for j in range(first_index // LANE_COUNT * LANE_COUNT, rows.shape[1], LANE_COUNT):
        entries = load_lanes(rows, row, j)
        a += entries * load_lanes(vectors, first_index, j)
        b += entries * load_lanes(vectors, min(first_index + 1, last_index), j)
        c += entries * load_lanes(vectors, min(first_index + 2, last_index), j)
        d += entries * load_lanes(vectors, min(first_index + 3, last_index), j)
    return sum_lanes(a), sum_lanes(b), sum_lanes(c), sum_lanes(d)


@kernel
def apply_reflections(vectors: Array, blocks: Array, rows: Array, transpose: bool) -> None:
    """Apply the reflections to `rows` in place. Other kernels can call this function."""
    last_index = len(vectors) - 1
    for step in range(len(blocks)):
        block = step if transpose else len(blocks) - 1 - step
        first_index, t = 4 * block, blocks
        k = np.uint64(block)  # an unsigned index skips the check for a negative index
        for row in range(len(rows)):
            a, b, c, d = _compute_block_dots(vectors, first_index, rows, row)
            if transpose:
                d = t[k, 0, 3] * a + t[k, 1, 3] * b + t[k, 2, 3] * c + t[k, 3, 3] * d
                c = t[k, 0, 2] * a + t[k, 1, 2] * b + t[k, 2, 2] * c
                b, a = t[k, 0, 1] * a + t[k, 1, 1] * b, t[k, 0, 0] * a
            else:
                a = t[k, 0, 0] * a + t[k, 0, 1] * b + t[k, 0, 2] * c + t[k, 0, 3] * d
                b = t[k, 1, 1] * b + t[k, 1, 2] * c + t[k, 1, 3] * d
                c, d = t[k, 2, 2] * c + t[k, 2, 3] * d, t[k, 3, 3] * d
            for j in range(first_index // LANE_COUNT * LANE_COUNT, rows.shape[1], LANE_COUNT):
                update = a * load_lanes(vectors, first_index, j)
                update += b * load_lanes(vectors, min(first_index + 1, last_index), j)
                update += c * load_lanes(vectors, min(first_index + 2, last_index), j)
                update += d * load_lanes(vectors, min(first_index + 3, last_index), j)
                store_lanes(rows, row, j, load_lanes(rows, row, j) - update)
