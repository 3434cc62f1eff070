import numpy as np
import pytest

import denseridge as dr
from denseridge import theory


@pytest.mark.parametrize("p", [8, 20, 45])
def test_approximation_without_factors_equals_exact_risk(p):
    rng, n, penalty, tau2, sigma2 = np.random.default_rng(p), 20, 0.6, 1.5, 0.7
    root = rng.normal(size=(p, p)) / np.sqrt(p)
    X, covariance = rng.normal(size=(n, p)) @ root + 3, root.T @ root
    centred = X - X.mean(axis=0)
    solver = np.linalg.solve(centred.T @ centred + n * penalty * np.eye(p), centred.T)
    bias_matrix = np.eye(p) - solver @ centred
    error_covariance = tau2 / p * bias_matrix @ bias_matrix.T + sigma2 * solver @ solver.T
    ridge = theory.shrinker("ridge", penalty)
    losses = theory.SampleSpectrum(X, covariance).loss(ridge, tau2, sigma2)
    assert losses.test == pytest.approx(np.trace(error_covariance @ covariance))
    assert losses.train == pytest.approx(np.trace(error_covariance @ centred.T @ centred) / n)
    assert theory.SampleSpectrum(X).loss(ridge, tau2, sigma2).test == pytest.approx(
        np.trace(error_covariance)
    )
    eigenvalues = np.linalg.eigvalsh(centred.T @ centred / n)
    for shrinkage in (penalty, ridge):
        df = theory.degrees_of_freedom(eigenvalues, shrinkage)
        assert df == pytest.approx(np.trace(centred @ solver))
    assert theory.degrees_of_freedom(eigenvalues, [0, np.inf]).tolist() == [min(n - 1, p), 0]


def test_shrunk_factors_add_their_squared_bias():
    spectrum = theory.SampleSpectrum(np.random.default_rng(0).normal(size=(9, 4)))
    losses = spectrum.loss(
        lambda x: [0.5, 0.75, 0, 0], 0, theta=[2, 8], factor_covariance=[[2, 1], [1, 3]]
    )
    assert (losses.train, losses.test) == pytest.approx((1 + 4, 2 + 2 * 2 + 3 * 4))


def test_optimal_penalty_matches_its_formula():
    assert theory.optimal_penalty(ratio=2, tau2=0.5, sigma2=3) == 12
    assert theory.optimal_penalty(2, 0) == np.inf


def test_eigenvalue_penalties_match_their_formulas():
    eigenvalues = [0.1, 1, 100, 10]
    assert theory.diverging_penalty(eigenvalues, 2) == pytest.approx(10)
    assert theory.diverging_penalty(eigenvalues, 2, [0.25, 0, 0.75]) == pytest.approx(10**0.5)
    assert theory.preliminary_penalty(eigenvalues, 2) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.diverging_penalty([3, 2], 1, [1, 0]), "last positive"),
        (lambda: theory.diverging_penalty([3, 2], 1, [1, 1]), "sum to 1"),
        (lambda: theory.diverging_penalty([3, 2], 1, [1]), "shape"),
        (lambda: theory.preliminary_penalty([3, 2, 0], 2), "3 positive eigenvalues"),
        (lambda: theory.preliminary_penalty([3, 2], -1), "max_factors"),
        (lambda: theory.SampleSpectrum([[1, np.nan], [2, 3]]), "missing"),
        (lambda: theory.SampleSpectrum([[1, 2]]), "2 rows"),
        (lambda: theory.SampleSpectrum(np.eye(3), np.eye(2)), "covariance"),
        (lambda: theory.SampleSpectrum(np.eye(2)).loss(np.ones_like, 1, theta=[1, 1]), "rank 1"),
    ],
)
def test_invalid_argument_raises_input_error(call, message):
    with pytest.raises(dr.InputError, match=message):
        call()
