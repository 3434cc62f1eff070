import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import centre_columns
from sklearn.utils.estimator_checks import parametrize_with_checks

import denseridge as dr
from denseridge.linalg.shrinkage import FAMILIES, shrinker


def draw_sample(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + 5, p)) * rng.uniform(0.5, 3, p) + 2
    return X[:n], X[:n, 0] + rng.normal(size=n), X[n:]


@parametrize_with_checks([dr.SpectralRegressor()])
def test_regressor_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@given(st.integers(8, 25), st.integers(1, 35), st.integers(0, 2), st.integers(0, 99))
def test_coefficients_solve_the_penalised_problem(n, p, q, seed):
    def compute_shares(x):
        return 0.1 + 0.8 * np.sin(x) ** 2

    X, y, _ = draw_sample(n, q + p, seed)
    centred = centre_columns(X)
    _, singular_values, axes = np.linalg.svd(centred[:, q:], full_matrices=False)
    eigenvalues, axes = singular_values[: n - 1] ** 2 / n, axes[: n - 1]
    weight = np.zeros((q + p, q + p))  # W of (2.6)
    weight[q:, q:] = axes.T * eigenvalues * (1 / compute_shares(eigenvalues) - 1) @ axes
    expected = np.linalg.pinv(centred.T @ centred + n * weight, rcond=1e-12) @ centred.T @ y
    model = dr.SpectralRegressor(compute_shares, unpenalized=range(q)).fit(X, y)
    assert model.coef_ == pytest.approx(expected, abs=1e-7)
    assert model.eigenvalues_ == pytest.approx(eigenvalues)
    assert model.degrees_of_freedom_ == pytest.approx(compute_shares(eigenvalues).sum())


@pytest.mark.parametrize("shape", [(40, 12), (20, 20), (15, 50)])
@pytest.mark.parametrize("lags", [None, [0, 3]])
def test_ridge_and_pcr_are_special_cases(shape, lags):
    X, y, X_new = draw_sample(*shape)
    adjusted_ridge = dr.FactorAdjustedRidge(2, penalties=[0.3], bias_correction=False)
    for spectral, equivalent in [
        (dr.SpectralRegressor(penalty=0.3), dr.FixedRidge(0.3)),
        (dr.SpectralRegressor("pcr", n_factors=4), dr.PCR(4)),
        (dr.SpectralRegressor(penalty=0.3, n_factors=2), adjusted_ridge),
    ]:
        for model in (spectral, equivalent):
            model.set_params(unpenalized=lags).fit(X, y)
        assert spectral.predict(X_new) == pytest.approx(equivalent.predict(X_new))


def test_interpolating_fit_has_zero_lag_coefficients():
    X, y, _ = draw_sample(10, 30)
    model = dr.SpectralRegressor(np.ones_like, unpenalized=[0]).fit(X, y)
    assert model.coef_ == pytest.approx(
        [0, *np.linalg.pinv(centre_columns(X[:, 1:]), 1e-10) @ y], abs=1e-9
    )


def test_duplicate_and_constant_columns_add_no_components():
    X, y, _ = draw_sample(20, 3)
    model = dr.SpectralRegressor(np.ones_like).fit(np.column_stack([X, X, np.ones(20)]), y)
    half_coef = np.linalg.lstsq(centre_columns(X), y)[0] / 2
    assert model.coef_ == pytest.approx([*half_coef, *half_coef, 0])


def test_families_have_expected_shares_at_twice_the_penalty():
    actual = {name: shrinker(name, 3)(np.array([6.0]))[0] for name in FAMILIES}
    assert list(actual.values()) == pytest.approx([2 / 3, 8 / 9, 1 - np.exp(-2), 1 / 2, 1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shrinkage": "lasso"}, "Unknown shrinkage"),
        ({"shrinkage": "pcr"}, "needs n_factors"),
        ({"shrinkage": lambda x: x * np.nan}, r"\[0, 1\]"),
        ({"shrinkage": lambda x: [1, 0]}, "shape"),
        ({"penalty": 0}, "penalty"),
        ({"n_factors": 6}, "exceeds"),
        ({"n_factors": None}, "n_factors"),
    ],
)
def test_invalid_setting_raises_input_error(settings, message):
    with pytest.raises(dr.InputError, match=message):
        dr.SpectralRegressor(**settings).fit(*draw_sample(20, 5)[:2])
