import numpy as np
import pytest
from numpy.testing import assert_allclose

import denseridge as dr


def draw_sample(n, p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 3)) @ rng.standard_normal((3, p)) + rng.standard_normal((n, p)) + 5
    return X, X @ rng.standard_normal(p) + rng.standard_normal(n)


@pytest.mark.parametrize(("n", "p"), [(40, 62), (100, 14)])
def test_fit_equals_block_james_stein_on_component_scores(n, p):
    X, y = draw_sample(n + 10, p)
    centred = X[:, 2:] - X[:n, 2:].mean(axis=0)
    component_count = min(p - 2, n // 2)
    scores = np.c_[X[:, :2], centred @ np.linalg.svd(centred[:n])[2][:component_count].T]
    reference_model = dr.BlockJamesStein([2, 3, component_count - 3], shrinkage=[0, 1, 1]).fit(
        scores[:n], y[:n]
    )
    model = dr.ComponentJamesStein(3, unpenalized=[0, 1]).fit(X[:n], y[:n])
    assert_allclose(model.predict(X), reference_model.predict(scores), rtol=1e-9)
    assert not hasattr(model, "risk_")
    assert not hasattr(model, "predict_interval")


def test_full_shrinkage_of_second_block_equals_pcr():
    X, y = draw_sample(50, 30)
    model = dr.ComponentJamesStein(3, shrinkage=[0, 1e12], unpenalized=[0]).fit(X, y)
    assert_allclose(model.coef_, dr.PCR(3, unpenalized=[0]).fit(X, y).coef_, atol=1e-10)


@pytest.mark.parametrize("p", [1, 6])
def test_lag_duplicated_as_predictor_does_not_change_predictions(p):
    X, y = draw_sample(50, p)
    X_duplicated = np.c_[X[:, 0], X]
    model = dr.ComponentJamesStein(1, shrinkage=0, unpenalized=[0]).fit(X_duplicated, y)
    assert_allclose(
        model.predict(X_duplicated), dr.BlockJamesStein(shrinkage=0).fit(X, y).predict(X)
    )


def test_duplicate_and_constant_predictors_do_not_change_predictions():
    X, y = draw_sample(50, 5)
    X_padded = np.c_[X, X[:, :2], np.ones(50)]
    model = dr.ComponentJamesStein(2, shrinkage=0).fit(X_padded, y)
    assert_allclose(model.predict(X_padded), dr.BlockJamesStein(shrinkage=0).fit(X, y).predict(X))
