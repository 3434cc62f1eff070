"""Partial eigensolvers, which cost much less than a full decomposition. Vectors are rows."""

import numpy as np
import scipy

from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel
from denseridge.linalg.orthogonal import orthonormalise_rows
from denseridge.linalg.tridiagonal import compute_norm_bound

MAX_LEADING_COUNT = 11
# The searches fill three SIMD registers. The extra eigenvalue gives the gap below the leading ones.
_SEARCH_COUNT = MAX_LEADING_COUNT + 1
# LAPACK is used if two eigenvalues are closer than this fraction of the norm.
_MIN_RELATIVE_GAP = 1e-6
_KRYLOV_STEPS = 14
_KRYLOV_TOLERANCE = 1e-13


def compute_from_tridiagonal(diagonal: Array, off_diagonal: Array) -> tuple[Array, Array]:
    """Return the `MAX_LEADING_COUNT` leading eigenpairs of a tridiagonal T, in descending order.

    T must be positive semidefinite and have more than `MAX_LEADING_COUNT` rows.
    """
    size, scale = len(diagonal), compute_norm_bound(diagonal, off_diagonal) or 1.0
    diagonal, off_diagonal = diagonal / scale, off_diagonal / scale
    values, vectors = np.zeros(_SEARCH_COUNT), np.empty((size, _SEARCH_COUNT))
    if _isolate_eigenvalues(diagonal, off_diagonal, values):
        for _ in range(3):  # each iteration triples the number of correct digits
            _refine_eigenpairs(diagonal, off_diagonal, values, vectors)
        eigenvectors, _ = orthonormalise_rows(vectors.T[:MAX_LEADING_COUNT].copy())
        return scale * values[:MAX_LEADING_COUNT], eigenvectors
    values, vectors = scipy.linalg.eigh_tridiagonal(
        diagonal,
        off_diagonal,
        select="i",
        select_range=(size - MAX_LEADING_COUNT, size - 1),
        check_finite=False,
    )
    return scale * values[::-1], vectors.T[::-1].copy()


@kernel
def _isolate_eigenvalues(diagonal: Array, off_diagonal: Array, values: Array) -> bool:
    """Bisect `values` in place, from zero, until their errors are far smaller than their gaps.

    Return whether that succeeded. The norm of T must be at most 1. Unlike in LAPACK, the searches
    are vectorised.
    """
    pivot, counts_above = np.empty(_SEARCH_COUNT), np.empty(_SEARCH_COUNT)
    width = 1.0
    while width > _MIN_RELATIVE_GAP / 256:
        width /= 2
        for k in range(_SEARCH_COUNT):
            pivot[k], counts_above[k] = 1.0, 0.0
        for i in range(len(diagonal)):
            entry = diagonal[i]
            coupling = max(off_diagonal[i - 1] * off_diagonal[i - 1], 1e-290) if i > 0 else 0.0
            for k in range(_SEARCH_COUNT):
                value = entry - (values[k] + width) - coupling / pivot[k]
                pivot[k] = value if value != 0.0 else 1e-300
                counts_above[k] += 1.0 if value >= 0.0 else 0.0
        min_gap = 1.0
        for k in range(_SEARCH_COUNT):
            values[k] += width if counts_above[k] > k else 0.0
            min_gap = min(min_gap, values[k - 1] - values[k]) if k else min_gap
        if min_gap >= 256 * width:
            return True
    return False


@kernel
def _refine_eigenpairs(diagonal: Array, off_diagonal: Array, values: Array, vectors: Array) -> None:
    """Run one step of Rayleigh quotient iteration, updating `values` and `vectors` in place.

    The step uses twisted factorisations (Dhillon and Parlett 2004).
    """
    size = len(diagonal)
    # The inverse pivots of the factorisations that start from the first row and from the last row.
    forward_inverse = np.empty((size, _SEARCH_COUNT))
    backward_inverse = np.empty((size, _SEARCH_COUNT))
    for i in range(size):
        j = size - 1 - i
        for k in range(_SEARCH_COUNT):
            forward_pivot, backward_pivot = diagonal[i] - values[k], diagonal[j] - values[k]
            if i:
                forward_pivot -= (
                    off_diagonal[i - 1] * off_diagonal[i - 1] * forward_inverse[i - 1, k]
                )
                backward_pivot -= off_diagonal[j] * off_diagonal[j] * backward_inverse[j + 1, k]
            forward_inverse[i, k] = 1.0 / (forward_pivot if abs(forward_pivot) > 1e-100 else 1e-100)
            backward_inverse[j, k] = 1.0 / (
                backward_pivot if abs(backward_pivot) > 1e-100 else 1e-100
            )
    for k in range(_SEARCH_COUNT):
        twist_index, min_pivot = 0, np.inf
        for i in range(size):
            pivot = (
                diagonal[i]
                - values[k]
                - (
                    off_diagonal[i - 1] * off_diagonal[i - 1] * forward_inverse[i - 1, k]
                    if i
                    else 0.0
                )
            )
            pivot -= (
                off_diagonal[i] * off_diagonal[i] * backward_inverse[i + 1, k]
                if i < size - 1
                else 0.0
            )
            if abs(pivot) < abs(min_pivot):
                twist_index, min_pivot = i, pivot
        vectors[twist_index, k] = squared_norm = entry = 1.0
        for i in range(twist_index - 1, -1, -1):
            vectors[i, k] = entry = -off_diagonal[i] * forward_inverse[i, k] * entry
            squared_norm += entry * entry
        entry = 1.0
        for i in range(twist_index + 1, size):
            vectors[i, k] = entry = -off_diagonal[i - 1] * backward_inverse[i, k] * entry
            squared_norm += entry * entry
        values[k] += min_pivot / squared_norm


def should_use_lanczos(n: int, p: int, count: int) -> bool:
    """Return whether `compute_by_lanczos` may be faster than tridiagonalising a Gram matrix."""
    size = min(n, p)
    return 0 < count <= MAX_LEADING_COUNT and size * (1 + 4 * size / max(n, p)) > 600 + 40 * count


def compute_by_lanczos(X: Array, count: int) -> tuple[Array, Array] | None:
    """Return the `count` leading eigenpairs of X'X, accurate to rounding error.

    Return None unless they are well separated from the other eigenvalues. Block Lanczos needs only
    products with X, and a block of `count` vectors also finds repeated eigenvalues.
    """
    basis, images = np.empty((2, _KRYLOV_STEPS * count, X.shape[1]))
    block = np.random.default_rng(0).standard_normal((count, len(X))) @ X
    error = 1.0
    for step in range(_KRYLOV_STEPS):
        start, stop = step * count, (step + 1) * count
        for _ in range(2):  # the second pass restores the orthogonality lost to cancellation
            block = orthonormalise_rows(block - block @ basis[:start].T @ basis[:start])[0]
        if len(block) < count:
            return None
        basis[start:stop] = block
        images[start:stop] = block = (X @ block.T).T @ X
        values, ritz_weights = np.linalg.eigh(basis[:stop] @ images[:stop].T)
        values, ritz_weights = values[::-1][:count], ritz_weights.T[::-1][:count]
        vectors = ritz_weights @ basis[:stop]
        residuals = ritz_weights @ images[:stop] - values[:, None] * vectors
        previous_error, error = error, (np.linalg.norm(residuals, axis=1) / values).max()
        if error < _KRYLOV_TOLERANCE:
            return values, vectors
        # Stop early if the current rate of convergence cannot reach the tolerance.
        if (
            step >= 2
            and error * (error / previous_error) ** (_KRYLOV_STEPS - step) > _KRYLOV_TOLERANCE
        ):
            break
    return None
