"""Tests of accuracy on columns of very different scales, against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import denseridge as dr


def solve_ridge_exactly(X, y, shift=0.0):
    rational = np.vectorize(Fraction, otypes=[object])(np.column_stack([X, y]))
    rational -= rational.sum(axis=0) / len(y)
    system = rational[:, :-1].T @ rational
    for i in range(len(system)):
        system[i, i] += Fraction(shift)
    for i in range(len(system)):
        row = system[i] / system[i, i]
        system -= np.outer(system[:, i], row)
        system[i] = row
    return system[:, -1].astype(float)


@pytest.fixture(scope="module")
def debt_and_rate():
    rng = np.random.default_rng(0)
    X = np.column_stack([3e14 + 1e13 * rng.normal(size=40), 0.02 + 0.01 * rng.normal(size=40)])
    return X, 300 * X[:, 1] + 1e-13 * X[:, 0] + 0.01 * rng.normal(size=40)


@pytest.mark.parametrize(
    "model",
    [
        dr.PCR(2),
        dr.PCRCV(),
        dr.FixedRidge(1e-9),
        dr.DoubleRidge(),
        dr.FactorAdjustedRidge(1),
        dr.MarginalRidge(standardize=False),
        dr.SpectralRegressor("cutoff", 1e-9),
        dr.FactorAdjustedLasso(1),
        dr.ComponentJamesStein(),
        dr.BlockJamesStein(),
    ],
    ids=repr,
)
def test_coefficients_are_recovered_for_tiny_and_huge_columns(model, debt_and_rate):
    assert_allclose(model.fit(*debt_and_rate).coef_, [1e-13, 300], rtol=0.01)


def test_duplicated_large_column_does_not_mask_small_column(debt_and_rate):
    X, y = debt_and_rate
    X = X[:, [1, 0, 0]]
    assert_allclose(
        dr.FixedRidge(1e-9).fit(X, y).coef_, solve_ridge_exactly(X, y, 40e-9), rtol=1e-8
    )


@pytest.mark.parametrize("shape", [(30, 12), (10, 14)], ids=["tall", "wide"])
def test_ridge_is_accurate_over_thirty_orders_of_magnitude(shape):
    rng = np.random.default_rng(1)
    scales = rng.permutation(np.logspace(-15, 15, shape[1]))
    X, y = rng.normal(size=shape) * scales, rng.normal(size=shape[0])
    for penalty in (1e-28, 1e-10):
        error = dr.FixedRidge(penalty).fit(X, y).coef_ - solve_ridge_exactly(X, y, len(y) * penalty)
        assert np.abs(error * scales).max() < 1e-8


@pytest.mark.parametrize(
    "model",
    [
        dr.PCR(10),
        dr.PCR(10, standardize=True),
        dr.FixedRidge(1e-40),
        dr.AR(unpenalized=range(10)),
    ],
    ids=repr,
)
def test_polynomial_fit_like_nist_filip_is_accurate(model):
    rng = np.random.default_rng(2)
    x = rng.uniform(-8.8, -3.1, 82)
    X, y = x[:, None] ** np.arange(1, 11), np.tanh(2 * x + 12) + 0.01 * rng.normal(size=82)
    expected = solve_ridge_exactly(X, y) * X.std(axis=0)
    error = model.fit(X, y).coef_ * X.std(axis=0) - expected
    assert np.abs(error).max() < 1e-6 * np.abs(expected).max()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_fit_is_equivariant_to_extreme_scale_of_unpenalized_column(scale):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    model, scales = dr.DoubleRidge(unpenalized=0), np.array([scale, 1, 1, 1])
    assert_allclose(model.fit(X * scales, y).coef_ * scales, model.fit(X, y).coef_)


@pytest.mark.parametrize(
    "model", [dr.PCR(4), dr.DoubleRidge(), dr.FactorAdjustedLasso(0)], ids=repr
)
def test_extreme_column_scale_is_fitted_or_raises_input_error(model):
    X = np.random.default_rng(3).normal(size=(30, 4))
    scales = np.array([1e-100, 1e25, 1, 1])
    assert_allclose(model.fit(X * scales, X.sum(axis=1)).coef_ * scales, 1, rtol=0.01)
    with pytest.raises(dr.InputError, match="Rescale"):
        model.fit(X * [1e-200, 1, 1, 1], X.sum(axis=1))


def test_fit_is_equivariant_to_extreme_response_scale(debt_and_rate):
    X, y = debt_and_rate
    assert_allclose(
        dr.FixedRidge(1e-9).fit(X, 1e160 * y).coef_, 1e160 * solve_ridge_exactly(X, y, 40e-9)
    )


@pytest.mark.parametrize(
    "model",
    [
        dr.AR(unpenalized=[0, 3]),
        dr.ComponentJamesStein(standardize=True),
        dr.DoubleRidge(standardize=True),
        dr.DoubleRidge(unpenalized=[3]),
        dr.FactorAdjustedLasso(0),
        dr.FactorAdjustedRidge(1, standardize=True),
        dr.FixedRidge(standardize=True),
        dr.MarginalRidge(),
        dr.PCR(3, standardize=True),
        dr.PCRCV(standardize=True),
        dr.SpectralRegressor(standardize=True),
    ],
    ids=repr,
)
def test_column_of_rounding_error_is_fitted_as_constant(model):
    rng = np.random.default_rng(4)
    X = np.column_stack([rng.normal(size=(50, 3)), rng.dirichlet(np.ones(30), 50).sum(axis=1)])
    y = X[:, 0] + rng.normal(size=50)
    assert np.ptp(X[:, 3]) > 0
    expected = model.fit(np.column_stack([X[:, :3], np.ones(50)]), y).coef_
    assert_allclose(model.fit(X, y).coef_, expected, atol=1e-12)
    assert abs(model.coef_[3]) < 1e-12


@pytest.mark.parametrize("weights", [None, np.arange(1.0, 41)], ids=["unweighted", "weighted"])
def test_design_zeroes_rounding_error_but_keeps_small_variation(weights):
    steps = np.arange(40.0)
    rounded_one = (0.1 * steps + 1) - 0.1 * steps
    X = np.column_stack([rounded_one, -1e20 * rounded_one, 1e-30 * steps, 1e12 + steps])
    design = dr.Design(X, weights=weights)
    assert np.ptp(X, axis=0).all()
    assert design.centred.any(axis=0).tolist() == [False, False, True, True]
    assert design.standardised().variances.tolist() == [0, 0, 1, 1]
