"""Centring and orthonormal bases. Vectors are rows throughout."""

from typing import Any

import numpy as np

from denseridge.linalg.arrays import Array, Indices, as_read_only
from denseridge.linalg.jit import kernel, ordered_kernel
from denseridge.linalg.simd import LANE_COUNT, fill_lanes, load_lanes, store_lanes, sum_lanes

# A vector is treated as lying in a span if less than this fraction of its norm is outside it.
DEPENDENCE_TOLERANCE = 1e-10
# Means up to this multiple of the predictions' magnitude lose at most four significant digits.
_MAX_OFFSET_RATIO = 1e4
# The number of values centred per block, so that the second pass reads them from the CPU cache.
_CENTRING_BLOCK_VALUES = 2**17
# A column is constant if its standard deviation is at most this fraction of its absolute mean. The
# fraction is n times the machine epsilon, as in scikit-learn's scalers, within these limits.
_EPSILON = 2.0**-52
_MIN_CONSTANT_TOLERANCE, _MAX_CONSTANT_TOLERANCE = 32 * _EPSILON, 1e-12
_RESCALE_FACTOR = 2.0**500
_NO_WEIGHTS: Array = as_read_only(np.empty(0))


def centre_columns(X: Array, roots: Array | None = None) -> tuple[Array, Array, Array]:
    """Return X minus its column means, the means and the variances.

    Columns that are constant up to rounding error become exactly 0. If `roots`, the square roots
    of the weights, are given, the moments are weighted and each centred row is multiplied by its
    root.
    """
    centred = np.empty(X.shape)
    if not X.flags.c_contiguous:
        centred[:] = X
        X = centred
    means, variances = np.zeros((2, X.shape[1]))
    _centre_in_blocks(
        as_read_only(X), _NO_WEIGHTS if roots is None else roots, centred, means, variances
    )
    return centred, means, variances


@ordered_kernel
def _centre_in_blocks(
    X: Array, roots: Array, centred: Array, means: Array, variances: Array
) -> None:
    n, p = X.shape
    block_width, first_row = max(_CENTRING_BLOCK_VALUES // n, 1024), np.empty(p)
    weight_sum = 0.0
    for start in range(0, p, block_width):
        block = slice(start, start + block_width)
        origin, mean, variance, weight_sum = first_row[block], means[block], variances[block], 0.0
        for j in range(len(mean)):  # subtracting a row is exact, whereas a large mean is rounded
            origin[j] = X[0, start + j]
        for i in range(n):
            weight, row = roots[i] * roots[i] if len(roots) else 1.0, X[i, block]
            weight_sum += weight
            for j in range(len(mean)):
                mean[j] += weight * (row[j] - origin[j])
        for j in range(len(mean)):
            mean[j] /= weight_sum
        for i in range(n):
            root, row, out = roots[i] if len(roots) else 1.0, X[i, block], centred[i, block]
            for j in range(len(mean)):
                out[j] = value = root * ((row[j] - origin[j]) - mean[j])
                variance[j] += value * value
        for j in range(len(mean)):
            mean[j] += origin[j]
            variance[j] /= weight_sum
    _zero_constant_columns(centred, means, variances, weight_sum)


@ordered_kernel
def _zero_constant_columns(centred: Array, means: Array, variances: Array, size: float) -> None:
    """Set the values and the variance of each column that is only rounding error to 0."""
    tolerance = min(max(size * _EPSILON, _MIN_CONSTANT_TOLERANCE), _MAX_CONSTANT_TOLERANCE)
    for j in range(len(means)):
        max_std = tolerance * abs(means[j])
        if max_std > 0.0 and variances[j] <= max_std * max_std:
            # Both squares may have overflowed or underflowed, so confirm with scaled values.
            scaled_sum = 0.0
            for i in range(len(centred)):
                scaled_value = centred[i, j] / max_std
                scaled_sum += scaled_value * scaled_value
            if scaled_sum <= size:
                variances[j] = 0.0
                for i in range(len(centred)):
                    centred[i, j] = 0.0


def compute_centred_product(X: Array, center: Array, coef: Array) -> Array:
    """Return (X - center) @ coef, without copying X and without cancellation from large means."""
    prediction_scale = np.abs((X[:8] - center) @ coef).max(axis=0)
    if np.all(np.abs(center) @ np.abs(coef) < _MAX_OFFSET_RATIO * prediction_scale):
        return X @ coef - center @ coef
    blocks = np.array_split(X, 1 + X.size // 2**16)
    return np.concatenate([(block - center) @ coef for block in blocks])


def orthonormalise_rows(vectors: Array) -> tuple[Array, Array]:
    """Return an orthonormal `basis` of the rows' span, and `transform`.

    They satisfy basis = transform @ vectors. A row that depends linearly on earlier rows gets zero
    weight.
    """
    basis, transform = np.array(vectors, order="C"), np.eye(len(vectors))
    rank = run_gram_schmidt(basis, DEPENDENCE_TOLERANCE, transform, np.empty(len(vectors), np.intp))
    return basis[:rank], transform[:rank]


def find_spanning_rows(vectors: Array, tolerance: float) -> tuple[Array, Indices]:
    """Return an orthonormal basis of the rows' span, and the source row index of each vector."""
    basis, source_indices = np.array(vectors, order="C"), np.empty(len(vectors), np.intp)
    rank = run_gram_schmidt(basis, tolerance, np.empty((len(vectors), 0)), source_indices)
    return basis[:rank], source_indices[:rank]


@kernel
def run_gram_schmidt(
    vectors: Array, tolerance: float, augmented_rows: Array, source_indices: Indices
) -> int:
    """Overwrite the leading rows of `vectors` with an orthonormal basis, and return the rank.

    The same row operations are applied to `augmented_rows`. `source_indices` receives the index of
    the row from which each basis vector comes.
    """
    rank: Any = np.intp(0)
    for row in range(len(vectors)):
        if rank == vectors.shape[1]:
            break
        squared_norm, scale = _compute_row_dot(vectors, row, row), 1.0
        if not 1e-200 < squared_norm < 1e200:  # rescale to avoid overflow and underflow
            scale = 1 / _RESCALE_FACTOR if squared_norm > 1 else _RESCALE_FACTOR
        if remove_span(vectors, augmented_rows, rank, row, scale) > tolerance * tolerance:
            scale = 1.0 / np.sqrt(_compute_row_dot(vectors, rank, rank))
            _copy_scaled_row(vectors, rank, rank, scale)
            _copy_scaled_row(augmented_rows, rank, rank, scale)
            source_indices[rank] = row
            rank += 1
    return rank


@kernel
def remove_span(vectors: Array, augmented_rows: Array, rank: int, row: int, scale: float) -> float:
    """Orthogonalise `scale` times row `row` against the first `rank` rows, into row `rank`.

    Return the fraction of its squared norm that remains.
    """
    _copy_scaled_row(vectors, rank, row, scale)
    _copy_scaled_row(augmented_rows, rank, row, scale)
    initial_squared_norm = residual_squared_norm = _compute_row_dot(vectors, rank, rank)
    for _ in range(2):  # a second pass restores the orthogonality lost to cancellation
        for basis_index in range(rank):
            dot_product = _compute_row_dot(vectors, basis_index, rank)
            _subtract_scaled_row(vectors, rank, dot_product, basis_index)
            _subtract_scaled_row(augmented_rows, rank, dot_product, basis_index)
        residual_squared_norm = _compute_row_dot(vectors, rank, rank)
        if residual_squared_norm > initial_squared_norm / 4:
            break
    return residual_squared_norm / initial_squared_norm


@kernel
def _compute_row_dot(rows: Array, row_a: int, row_b: int) -> float:
    sums = fill_lanes(0.0)
    for i in range(0, rows.shape[1], LANE_COUNT):
        sums += load_lanes(rows, row_a, i) * load_lanes(rows, row_b, i)
    return sum_lanes(sums)


@kernel
def _copy_scaled_row(rows: Array, target: int, source: int, scale: float) -> None:
    for i in range(0, rows.shape[1], LANE_COUNT):
        store_lanes(rows, target, i, scale * load_lanes(rows, source, i))


@kernel
def _subtract_scaled_row(rows: Array, target: int, multiplier: float, source: int) -> None:
    for i in range(0, rows.shape[1], LANE_COUNT):
        store_lanes(
            rows, target, i, load_lanes(rows, target, i) - multiplier * load_lanes(rows, source, i)
        )
