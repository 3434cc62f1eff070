import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import denseridge as dr
from denseridge.dgp.coefficients import Decaying
from denseridge.dgp.correlation import AR1Correlation
from denseridge.dgp.linear_process import GaussianLinearProcess
from denseridge.estimators.blocks.candidates import merge_in_candidate_order
from denseridge.regression.measures.prediction_error import (
    compute_total_variation,
    compute_true_risks,
    prediction_error,
)
from denseridge.regression.source import SimulationSource


def create_source(n, p):
    process = GaussianLinearProcess(n=n, p=p, coefficients=Decaying(), correlation=AR1Correlation())
    return SimulationSource([process], [0], seed=0)


def fit_estimator(estimator, truth):
    return estimator.solve(truth.design, truth.y, truth.lags)


def test_exact_error_and_coverage_match_new_rows():
    truth = create_source(14, 8).create_input_factory(0)(0)
    test_sample = create_source(200_000, 8).create_input_factory(1)(0)
    model = dr.BlockJamesStein([4, 4]).fit(truth.design.X, truth.y)
    values = prediction_error(fit_estimator(model, truth), truth, level=0.8)
    lower, upper = model.predict_interval(test_sample.design.X, 0.8).T
    errors = test_sample.y - model.predict(test_sample.design.X)
    assert_allclose(values["true_risk"], np.mean(errors**2), rtol=0.01)
    assert_allclose(
        values["coverage"], np.mean((lower < test_sample.y) & (test_sample.y < upper)), atol=0.004
    )
    assert_allclose(values["interval_length"], upper[0] - lower[0])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("candidates", [None, [[[4, 1], [7]], [[4]], [[0, 1, 2], [9, 3]]]])
def test_oracle_risk_is_minimum_over_separately_fitted_candidates(candidates, intercept):
    truth = create_source(25, 10).create_input_factory(0)(0)
    fit = fit_estimator(dr.BlockJamesSteinSelector(candidates, fit_intercept=intercept), truth)
    expected_risks = []
    for candidate in candidates or [sizes[sizes > 0] for sizes in fit.details["block_sizes"]]:
        candidate_fit = fit_estimator(
            dr.BlockJamesSteinSelector([candidate], fit_intercept=intercept), truth
        )
        expected_risks.append(prediction_error(candidate_fit, truth)["true_risk"])
    families, actual_risks = zip(
        *((f, compute_true_risks(f, fits, truth.law)) for f, fits in fit.iter_nested_fits()),
        strict=True,
    )
    assert_allclose(merge_in_candidate_order(families, actual_risks), expected_risks)
    values = prediction_error(fit, truth)
    assert_allclose(
        values["risk_over_best"], expected_risks[fit.details["best_index"]] / min(expected_risks)
    )
    assert_allclose(
        values["length_over_oracle"] ** 2, fit.diagnostics["risk"] / min(expected_risks)
    )


@given(st.floats(-3, 3), st.floats(0.2, 5))
@example(0, 1)
@example(0.5, 1)
@example(0.5, 1 + 1e-15)
@example(0, 1 - 1e-15)
def test_total_variation_is_half_the_area_between_the_densities(mean, variance):
    x = np.linspace(-20, 20, 20_001)
    density_difference = np.exp(-(x**2) / 2) - np.exp(
        -((x - mean) ** 2) / (2 * variance)
    ) / np.sqrt(variance)
    area = np.trapezoid(np.abs(density_difference), x) / np.sqrt(2 * np.pi)
    assert_allclose(compute_total_variation(mean, variance), area / 2, atol=1e-5)


@pytest.mark.slow
def test_fixed_model_has_consistent_risk_estimate_and_nominal_coverage():
    log_ratio_stds = []
    for n in (100, 400):
        model, source = dr.BlockJamesStein([n // 4, n // 4]), create_source(n, n // 2)
        truths = (source.create_input_factory(trial_index)(0) for trial_index in range(300))
        values = [prediction_error(fit_estimator(model, truth), truth) for truth in truths]
        log_ratio_stds.append(np.std([value["log_risk_ratio"] for value in values]))
    # The expected ratio is 1/2, and the bounds are three standard errors.
    assert 0.42 < log_ratio_stds[1] / log_ratio_stds[0] < 0.58
    assert 0.94 < np.mean([value["coverage"] for value in values]) < 0.96


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "plot"),
    [
        ("block_stein", "intervals"),
        ("block_stein_fixed", "fixed_model"),
        ("block_stein_factors", "against_drr"),
    ],
)
def test_block_stein_experiment_runs_and_writes_plot(experiment, plot, tmp_path):
    overrides = ["replications=3", "grid.n=[40]", "workers=1", "progress=false"]
    cube = dr.run(experiment, [*overrides, f"output={tmp_path}"])
    assert (cube.status == 0).all()
    assert (tmp_path / f"{plot}.png").exists()
