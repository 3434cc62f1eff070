"""Tests of the partial eigensolvers against LAPACK's full eigensolver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import Reference

import denseridge as dr
from denseridge.linalg import eigenpairs


def assert_leading_eigenpairs(matrix, values, vectors):
    expected = np.linalg.eigvalsh(matrix)[::-1][: len(values)]
    assert_allclose(values, expected, rtol=0, atol=1e-13 * expected[0])
    assert_allclose(vectors @ matrix, values[:, None] * vectors, rtol=0, atol=1e-12 * expected[0])
    assert_allclose(vectors @ vectors.T, np.eye(len(values)), rtol=0, atol=1e-12)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 999),
    size=st.integers(23, 60),
    coupling=st.sampled_from([1.0, 1e-4, 1e-9, 0.0]),
    structure=st.sampled_from(["random", "repeated", "integers", "graded", "split"]),
)
def test_tridiagonal_eigenpairs_match_lapack(seed, size, coupling, structure):
    rng = np.random.default_rng(seed)
    diagonal, off_diagonal = 2 + rng.random(size), coupling * rng.uniform(-1, 1, size - 1)
    if structure == "repeated":
        diagonal[:] = 2.0
    elif structure == "integers":
        diagonal = 2.0 + rng.permutation(size)
    elif structure == "graded":
        diagonal += np.logspace(5, 0, size)
    elif structure == "split":
        off_diagonal[::3] = 0.0
    matrix = np.diag(diagonal) + np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)
    assert_leading_eigenpairs(matrix, *eigenpairs.compute_from_tridiagonal(diagonal, off_diagonal))


def make_planted_matrix(n, p, singular_values):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(size, min(n, p))))[0] for size in (n, p))
    return left * np.append(singular_values, rng.random(min(n, p) - len(singular_values))) @ right.T


@pytest.mark.parametrize("shape", [(80, 50), (50, 80)])
@pytest.mark.parametrize("singular_values", [[9, 7, 5], [6, 6, 6], [30, 6, 6]])
def test_lanczos_finds_well_separated_eigenpairs(shape, singular_values):
    X = make_planted_matrix(*shape, singular_values)
    assert_leading_eigenpairs(X.T @ X, *eigenpairs.compute_by_lanczos(X, 3))


def test_lanczos_returns_none_without_a_spectral_gap():
    assert eigenpairs.compute_by_lanczos(make_planted_matrix(200, 200, [9]), 2) is None
    assert eigenpairs.compute_by_lanczos(np.zeros((20, 20)), 2) is None


@pytest.mark.parametrize("count", [3, 5], ids=["lanczos", "fallback"])
def test_large_pcr_is_exact_and_independent_of_earlier_fits(count):
    X = make_planted_matrix(200, 200, [9, 7, 5])
    y, lags = X.sum(axis=1) + X[:, 0] ** 2, X[:, :1] ** 3
    assert eigenpairs.should_use_lanczos(*X.shape, count)
    fit, shared_design = dr.PCR(count).solve(dr.Design(X), y, lags), dr.Design(X)
    assert_allclose(
        fit.predict(X, lags), Reference(X, y, lags, X, lags, []).predict_pcr(count), atol=1e-11
    )
    dr.FactorAdjustedRidge(count).solve(shared_design, y, lags)
    assert np.array_equal(dr.PCR(count).solve(shared_design, y, lags).coef, fit.coef)
