"""Tests of the SIMD kernels against NumPy, mostly at sizes not divisible by LANE_COUNT."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from denseridge.linalg import products, reflections, simd, tridiagonalization
from denseridge.linalg.jit import kernel
from denseridge.linalg.orthogonal import orthonormalise_rows
from denseridge.linalg.subsample import Fold, Matrix

SEEDS, SIZES = st.integers(0, 999), st.integers(1, 40)


def apply_all_operations(matrix, column):
    first, second = simd.load_lanes(matrix, 0, column), simd.broadcast_entry(matrix, 1, column)
    selected = simd.select_if_greater(
        first, 0.5, abs(first - second) / 4, simd.fill_lanes(2.0) * second + 1
    )
    simd.store_lanes(matrix, 1, column, selected)
    return simd.sum_lanes(selected)


def test_compiled_simd_matches_reference_and_stays_within_the_row():
    rng, compiled = np.random.default_rng(0), kernel(apply_all_operations)
    for column in range(11):
        expected = rng.normal(size=(3, 11))
        actual = expected.copy()
        assert compiled(actual, column) == pytest.approx(
            apply_all_operations(expected, column), rel=1e-13
        )
        assert_allclose(actual, expected, rtol=1e-15)


@given(SEEDS, SIZES, st.integers(0, 300), SIZES)
def test_products_match_numpy(seed, rows, depth, columns):
    rng = np.random.default_rng(seed)
    left = rng.normal(size=(rows, depth)) * (rng.random(depth) < rng.random((rows, 1)))
    right, initial = rng.normal(size=(depth, 3 * columns)), rng.normal(size=(rows, 3 * columns))
    inner_indices = np.flatnonzero(rng.random(depth) < 0.7)
    indexed, sparse, triangle = initial.copy(), initial.copy(), np.ones((3 * columns, 3 * columns))
    products.add_product(indexed, left, right, inner_indices, 3 * columns)
    assert_allclose(indexed, initial + left[:, inner_indices] @ right[inner_indices], atol=1e-12)
    products.add_sparse_product(sparse, left, right)
    assert_allclose(sparse, initial + left @ right, atol=1e-12)
    products.add_to_triangle(triangle, -right, right, inner_indices)
    assert_allclose(
        np.tril(triangle), np.tril(1 - right[inner_indices].T @ right[inner_indices]), atol=1e-11
    )


@pytest.mark.parametrize("blocked", [False, True])
@given(SEEDS, SIZES, st.integers(0, 50), st.sampled_from([1.0, 1e-130, 1e130, "graded", "split"]))
def test_tridiagonal_form_reconstructs_the_matrix(blocked, seed, size, rank, scale):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(size, rank))
    if scale == "graded":
        factor *= 10.0 ** rng.integers(-60, 60, (size, 1))
    elif scale == "split":
        factor *= rng.random(factor.shape) < 0.05
    else:
        factor *= scale
    gram = factor @ factor.T
    with pytest.MonkeyPatch.context() as patch:
        if blocked:  # force the LAPACK routines that larger inputs use
            patch.setattr(tridiagonalization, "_BLOCKED_SIZE", 2)
            patch.setattr(reflections, "_BLOCKED_ROWS", 2)
            patch.setattr(reflections, "_BLOCKED_VALUES", 2)
        diagonal, off_diagonal, basis = tridiagonalization.tridiagonalise_matrix(gram)
        Q = basis.apply_to_rows(np.eye(size)).T
        inverse = basis.apply_to_rows(np.eye(size), transpose=True).T
    T = np.diag(diagonal) + np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)
    assert_allclose(Q @ inverse, np.eye(size), atol=1e-14)
    assert_allclose(Q @ T @ Q.T, gram, rtol=0, atol=1e-14 * gram.max())


@given(SEEDS, st.integers(1, 12), SIZES, st.sampled_from([0.0, 1e-7, 1.0]))
def test_nearly_dependent_rows_give_an_orthonormal_basis(seed, count, n, perturbation_scale):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=n) + perturbation_scale * rng.normal(size=(count, n))
    basis, transform = orthonormalise_rows(vectors)
    assert len(basis) == np.linalg.matrix_rank(vectors, rtol=1e-13)
    assert_allclose(basis @ basis.T, np.eye(len(basis)), atol=1e-14)
    assert_allclose(transform @ vectors, basis, atol=1e-14 * np.abs(transform).sum())


@pytest.mark.parametrize("omitted_count", [0, 3])
def test_gram_matrix_is_summed_only_over_a_partition(omitted_count):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(3000, 30)), np.arange(3000)
    splits = [
        (np.delete(rows, block), block[omitted_count:])
        for block in np.split(rng.permutation(rows), 4)
    ]
    matrix = Matrix(X)
    matrix.sum_gram_over_folds([Fold(matrix, *split) for split in splits])
    assert ("column_gram" in vars(matrix)) == (omitted_count == 0)
    for subset in (slice(None), *(train for train, _ in splits)):
        assert_allclose(matrix.get_column_gram(subset), X[subset].T @ X[subset], atol=1e-10)
