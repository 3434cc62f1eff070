"""A singular value decomposition that stays accurate when columns differ widely in scale."""

import numpy as np
import scipy

from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel
from denseridge.linalg.orthogonal import find_spanning_rows

# The standard algorithm gives few correct digits for singular values below this fraction of the
# largest.
_MIN_RELATIVE_SINGULAR_VALUE = 1e-8
# If the column norms lie within this ratio, per-column tolerances gain little accuracy.
_GRADED_NORM_RATIO = 1e3
_MAX_SWEEPS = 40  # about six sweeps are typical


def compute_truncated_svd(X: Array) -> tuple[Array, Array, Array]:
    """Return U, the singular values and V', truncated to the numerical rank."""
    column_norms = np.sqrt(np.einsum("ij,ij->j", X, X))
    # Small columns are resolved best when they come last.
    column_order = np.argsort(-column_norms, kind="stable")
    column_norms = column_norms[column_order][: np.count_nonzero(column_norms)]
    tolerance = 4 * np.finfo(float).eps * np.sqrt(max(X.shape))
    left_vectors, singular_values, right_vectors = scipy.linalg.svd(
        X[:, column_order], full_matrices=False, overwrite_a=True, check_finite=False
    )
    rank = int(np.sum(singular_values > tolerance * singular_values[0]))
    expected_rank = min(len(X) - 1, len(column_norms))  # centring removes one dimension
    is_graded = expected_rank > 0 and column_norms[0] > _GRADED_NORM_RATIO * column_norms[-1]
    if (
        is_graded
        and singular_values[expected_rank - 1] < _MIN_RELATIVE_SINGULAR_VALUE * singular_values[0]
    ):
        left_vectors, singular_values, right_vectors = _compute_graded_svd(
            X.T[column_order], 8 * tolerance
        )
        rank = len(singular_values)
    unpermuted_vectors = np.empty((rank, X.shape[1]))
    unpermuted_vectors[:, column_order] = right_vectors[:rank]
    return left_vectors[:, :rank], singular_values[:rank], unpermuted_vectors


def _compute_graded_svd(columns: Array, tolerance: float) -> tuple[Array, Array, Array]:
    """Return the truncated SVD of the matrix with these `columns`, sorted by descending norm.

    `tolerance` is relative to the norm of each column. Jacobi's method computes small singular
    values to high relative accuracy (Demmel and Veselić 1992).
    """
    basis, source_indices = find_spanning_rows(columns, tolerance)
    rows, rotation = basis @ columns.T, np.eye(len(basis))
    # Remove a large column's rounding errors along the direction of a later, small column.
    rows[np.arange(len(columns)) < source_indices[:, None]] = 0.0
    _orthogonalise_rows(rows, rotation, tolerance)
    singular_values = np.linalg.norm(rows, axis=1)
    sort_order = np.argsort(-singular_values, kind="stable")[: np.sum(singular_values > 1e-140)]
    return (
        (rotation[sort_order] @ basis).T,
        singular_values[sort_order],
        rows[sort_order] / singular_values[sort_order, None],
    )


@kernel
def _orthogonalise_rows(rows: Array, rotation: Array, tolerance: float) -> None:
    """Rotate pairs of `rows` in place until all their inner products are rounding error.

    The same rotations are applied to `rotation`. LAPACK stops earlier, at small angles, and so
    loses the small coefficients of large columns.
    """
    for _ in range(_MAX_SWEEPS):
        has_rotated = False
        for a in range(len(rows)):
            for b in range(a + 1, len(rows)):
                row_a, row_b = rows[a], rows[b]
                product = absolute_sum = norm_difference = 0.0
                for j in range(len(row_a)):
                    product += row_a[j] * row_b[j]
                    absolute_sum += abs(row_a[j] * row_b[j])
                    norm_difference += row_a[j] * row_a[j] - row_b[j] * row_b[j]
                if abs(product) > tolerance * absolute_sum:
                    angle = np.arctan(2 * product / norm_difference) / 2
                    _rotate_pair(row_a, row_b, angle)
                    _rotate_pair(rotation[a], rotation[b], angle)
                    has_rotated = True
        if not has_rotated:
            return


@kernel
def _rotate_pair(row_a: Array, row_b: Array, angle: float) -> None:
    cos, sin = np.cos(angle), np.sin(angle)
    for j in range(len(row_a)):
        row_a[j], row_b[j] = cos * row_a[j] + sin * row_b[j], cos * row_b[j] - sin * row_a[j]
