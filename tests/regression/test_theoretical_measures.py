from dataclasses import replace

import numpy as np
import pytest

import denseridge as dr
from denseridge.core.records import Record
from denseridge.regression.measures import coefficients, theoretical
from denseridge.regression.method import RegressionMethod
from denseridge.runner.job_factory import prepare_job


def draw_truths(*overrides, trial_count=1):
    source = prepare_job(["experiment=figure1", "grid.tau2=[1]", *overrides]).trials.source
    return [source.create_input_factory(trial_index)(0) for trial_index in range(trial_count)]


def fit_estimator(estimator, truth):
    record = Record(0, 0)
    RegressionMethod(estimator, [])(truth, record)
    return record.result


@pytest.fixture(scope="module")
def truth():
    overrides = "dgp.rotation=haar", "dgp/covariance=bai_silverstein", "dgp/autoregression=ar3"
    return draw_truths(*overrides)[0]


@pytest.mark.parametrize(
    "estimator", [dr.FixedRidge(2.0), dr.PCR(3), dr.SpectralRegressor("cutoff", 2.0, n_factors=1)]
)
def test_degrees_of_freedom_equal_smoother_trace(estimator):
    truth = draw_truths("dgp.n=12", "dgp.p=20")[0]
    columns = [
        fit_estimator(estimator, replace(truth, y=y)).predict(truth.design.X) for y in np.eye(12)
    ]
    record = Record(0, 0)
    RegressionMethod(estimator, [theoretical.degrees_of_freedom])(truth, record)
    assert record.values["degrees_of_freedom"] == pytest.approx(np.trace(columns) - 1)


# The theory omits a term of order ‖θ‖²/p, so θ is large only where its shrinkage is tested.
@pytest.mark.parametrize(("penalty", "theta"), [(1.0, [0.6, 0.2]), (100.0, [2, 1])])
def test_approximation_matches_simulated_losses(penalty, theta):
    overrides = "dgp.n=300", "dgp.p=150", "dgp.rotation=haar", "dgp/covariance=bai_silverstein"
    simulated, predicted = np.zeros((2, 2))
    for truth in draw_truths(*overrides, f"dgp.theta={theta}", trial_count=40):
        fit = fit_estimator(dr.FixedRidge(penalty), truth)
        train_loss = np.mean((truth.mean - fit.predict(truth.design.X)) ** 2)
        simulated += truth.law.variance(fit.coef), train_loss
        predicted += list(theoretical.approximation(fit, truth).values())
    assert predicted == pytest.approx(simulated, rel=0.08)


def test_limit_uses_process_spectrum_and_fit_penalty(truth):
    variances = truth.facts["predictors"].variances
    expected = dr.theory.ridge_limit(3, 1, 1, eigenvalues=variances)
    actual = theoretical.limit(fit_estimator(dr.FixedRidge(3), truth), truth)
    assert actual == {"test_limit": expected.test, "train_limit": expected.train}
    pcr = theoretical.limit(fit_estimator(dr.PCR(2), truth), truth)
    assert pcr["train_limit"] == pytest.approx(variances.mean())


def test_measures_return_no_outputs_where_theory_does_not_apply(truth):
    lasso, ridge = (
        fit_estimator(dr.FactorAdjustedLasso(2), truth),
        fit_estimator(dr.FixedRidge(), truth),
    )
    for measure in (theoretical.limit, theoretical.approximation, theoretical.degrees_of_freedom):
        assert measure(lasso, truth) == {}
    for measure in (theoretical.limit, coefficients.lag_error, coefficients.coefficient_loss):
        assert measure(ridge, replace(truth, facts={})) == {}


def test_plugin_is_treated_as_ridge_only_with_ridge_tag(truth):
    class Penalised:
        def solve(self, design, y, lags):
            return dr.Fit(coef=np.zeros(design.p), diagnostics={"penalty": 3.0})

    class Ridge(Penalised):
        tags = ("ridge",)

    for measure in (theoretical.limit, theoretical.approximation, theoretical.degrees_of_freedom):
        assert measure(fit_estimator(Penalised(), truth), truth) == {}
        expected = measure(fit_estimator(dr.FixedRidge(3), truth), truth)
        assert expected
        assert measure(fit_estimator(Ridge(), truth), truth) == expected


def test_coefficient_loss_and_lag_error_match_definitions(truth):
    fit = fit_estimator(dr.FixedRidge(), truth)
    actual = coefficients.coefficient_loss(fit, truth) | coefficients.lag_error(fit, truth)
    assert actual == pytest.approx(
        {
            "coefficient_loss": truth.law.variance(fit.coef),
            "lag_error": np.sum((fit.lag_coef - [0.29, 0.07, 0.11]) ** 2) ** 0.5,
        }
    )


@pytest.mark.parametrize("lags", ["none", "ar3"])
def test_fitted_variance_equals_variance_of_predictions(lags):
    (truth,) = draw_truths(f"dgp/autoregression={lags}")
    fit = fit_estimator(dr.FixedRidge(), truth)
    variance = fit.predict(truth.design.X, truth.lags).var()
    assert coefficients.fitted_variance(fit, truth) == pytest.approx({"fitted_variance": variance})
