"""Tests of the baseline estimators against direct least-squares computations."""

from itertools import combinations

import numpy as np
import pytest
from sklearn import linear_model

import denseridge as dr
from denseridge.errors import InputError
from denseridge.estimators.baselines import ARByBIC, CompleteSubsets, ElasticNet, TargetFactors
from denseridge.runner.job_factory import prepare_job

N = 80
BASELINES = [ARByBIC(), CompleteSubsets(), ElasticNet(), TargetFactors()]


@pytest.fixture
def sample():
    rng = np.random.default_rng(3)
    lags = rng.normal(size=(N, 3)) + 2
    X = (rng.normal(size=(N, 7)) + rng.normal(size=(N, 1)) + lags[:, :1]) * np.arange(1, 8) + 5
    return X, lags[:, 1] + X[:, 0] - 0.3 * X[:, 2] + rng.normal(size=N), lags


def compute_fitted_values(y, *regressors):
    D = np.column_stack([np.ones(N), *regressors])
    return D @ np.linalg.lstsq(D, y)[0]


def compute_t_statistics(X, y, lags):
    rss = np.array([np.sum((y - compute_fitted_values(y, lags, x)) ** 2) for x in X.T])
    return np.sqrt((np.sum((y - compute_fitted_values(y, lags)) ** 2) / rss - 1) * (N - 5))


def select_by_bic(y, candidates):
    scores = [N * np.log(np.sum((y - f) ** 2)) + k * np.log(N) for k, f in enumerate(candidates)]
    return candidates[np.argmin(scores)]


def test_ar_by_bic_matches_reference(sample):
    X, _, lags = sample
    y = lags[:, 1] + np.random.default_rng(0).normal(size=N)
    fit = ARByBIC().solve(dr.Design(X), y, lags)
    assert fit.diagnostics == {"n_lags": 2}
    expected = select_by_bic(y, [compute_fitted_values(y, lags[:, :order]) for order in range(4)])
    np.testing.assert_allclose(fit.predict(X, lags), expected)


def test_target_factors_matches_reference(sample):
    X, y, lags = sample
    X_selected = X[:, compute_t_statistics(X, y, lags) > 1.65]
    assert 1 < X_selected.shape[1] < 7
    scores = np.linalg.svd(
        (X_selected - X_selected.mean(0)) / X_selected.std(0), full_matrices=False
    )[0]
    expected = select_by_bic(
        y, [compute_fitted_values(y, lags, scores[:, :count]) for count in range(5)]
    )
    fit = TargetFactors().solve(dr.Design(X), y, lags)
    np.testing.assert_allclose(fit.predict(X, lags), expected)


def test_complete_subsets_matches_reference(sample):
    X, y, lags = sample
    top_columns = np.argsort(-compute_t_statistics(X, y, lags))[:5]
    expected = np.mean(
        [compute_fitted_values(y, lags, X[:, pair]) for pair in combinations(top_columns, 2)],
        axis=0,
    )
    fit = CompleteSubsets(size=2, candidates=5).solve(dr.Design(X), y, lags)
    np.testing.assert_allclose(fit.predict(X, lags), expected, atol=1e-7)


def test_elastic_net_does_not_penalise_lags(sample):
    X, y, lags = sample
    fit = ElasticNet().solve(dr.Design(X), y, lags)
    Z, residual = (
        (X - compute_fitted_values(X, lags)) / X.std(0),
        y - compute_fitted_values(y, lags),
    )
    model = linear_model.ElasticNet(fit.diagnostics["penalty"], tol=1e-12).fit(
        Z, residual / residual.std()
    )
    expected = compute_fitted_values(y, lags) + residual.std() * model.predict(Z)
    np.testing.assert_allclose(fit.predict(X, lags), expected, atol=0.02)
    assert fit.coef[0] > 0.7


@pytest.mark.parametrize("baseline", BASELINES[1:])
def test_redundant_predictors_reduce_fit_to_autoregression(sample, baseline):
    _, y, lags = sample
    X = np.column_stack([np.zeros(N), lags[:, 0], lags[:, 0]])
    fit = baseline.solve(dr.Design(X), y, lags)
    np.testing.assert_allclose(fit.predict(X, lags), compute_fitted_values(y, lags))


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        (CompleteSubsets(size=8, candidates=60), "over 200,000 subsets"),
        (CompleteSubsets(size=0), "between 1 and candidates"),
        (ElasticNet(l1_ratio=0), "above 0"),
        (TargetFactors(threshold="high"), "a non-negative number"),
    ],
)
def test_invalid_setting_raises_input_error(baseline, message):
    with pytest.raises(InputError, match=message):
        baseline.check(120, 100, 3)


def test_horse_race_ar_rmse_ratio_matches_published_value(fred_directory):
    overrides = ["experiment=horse_race", f"data.path='{fred_directory / '2025-09.csv'}'"]
    job = prepare_job([*overrides, "estimators=[random_walk,ar]", "grid.horizon=[1,12]"])
    assert len(job.request.trial_indices) == 312
    loss_sums = np.zeros((2, 2))
    for trial_index in job.request.trial_indices:
        for record in job.trials.evaluate_trial([0, 1], [0, 1], trial_index):
            loss_sums[record.cell, record.estimator] += record.values["test_loss"]
    assert np.sqrt(loss_sums[:, 1] / loss_sums[:, 0]) == pytest.approx([0.902, 0.753], abs=0.01)
