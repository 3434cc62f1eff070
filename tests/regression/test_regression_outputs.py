from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from regression.toys import (
    BETA,
    FunctionEstimator,
    ToyProcess,
    evaluate_cell,
    evaluate_cells,
    fit_least_squares,
)
from sklearn.linear_model import Lasso

import denseridge as dr
from denseridge.core.outputs import get_declared_outputs
from denseridge.core.records import Record
from denseridge.estimators.adapter import SklearnAdapter
from denseridge.regression.measures import losses
from denseridge.regression.measures.coefficients import coefficient_loss
from denseridge.regression.measures.prediction_error import prediction_error
from denseridge.regression.method import RegressionMethod
from denseridge.runner.job_factory import prepare_job


class ProcessWithTestSet(ToyProcess):
    def predictors(self, streams):
        x = streams("x").standard_normal((self.n + 50, len(BETA)))
        return dr.Predictors(x[: self.n], test_x=x[self.n :])


def create_builtin_source(*overrides):
    tau2 = "~grid.tau2" if "dgp=linear" in overrides else "grid.tau2=[1]"
    return prepare_job(["experiment=table1", "grid.n=[30]", tau2, *overrides]).trials.source


def to_non_affine_fit(fit):
    """Return a fit with the same predictions that has a `predictor` instead of `coef`."""
    return dr.Fit(predictor=fit.predict)


def test_loss_is_test_set_mean_for_affine_and_non_affine_fits():
    estimators = [
        FunctionEstimator(fit_least_squares),
        FunctionEstimator(lambda d, y: to_non_affine_fit(fit_least_squares(d, y))),
    ]
    affine, non_affine = evaluate_cells([ProcessWithTestSet()], estimators)
    fit, truth = affine.result, affine.trial_input
    expected = np.mean([(row @ BETA - fit.predict(row[None])[0]) ** 2 for row in truth.test_x])
    assert affine.values.keys() == {"train_loss", "test_loss", "test_risk"}
    assert affine.values["test_loss"] == affine.values["test_risk"] == pytest.approx(expected)
    assert non_affine.values == pytest.approx(affine.values)


def test_scalar_test_mean_fails_for_test_set():
    class ScalarMeanProcess(ProcessWithTestSet):
        def response(self, predictors, streams):
            return replace(super().response(predictors, streams), test_mean=0.0)

    assert "test_mean must have shape (50,), got ()" in evaluate_cell(ScalarMeanProcess()).message


@pytest.mark.parametrize(
    "overrides", [["dgp.p=20", "dgp.shocks.persistence=0.6"], ["dgp=linear"]], ids=str
)
def test_sampled_test_set_estimates_the_exact_risk(overrides, monkeypatch):
    monkeypatch.setattr(losses, "TEST_SET_ROWS", 100_000)
    truth = create_builtin_source(*overrides).create_input_factory(0)(0)
    fit = dr.FixedRidge().solve(truth.design, truth.y, truth.lags)
    exact, sampled = losses.losses(fit, truth), losses.losses(to_non_affine_fit(fit), truth)
    assert sampled.keys() == {"train_loss", "test_loss", "test_risk"}
    for name in ("train_loss", "test_loss"):
        assert sampled[name] == pytest.approx(exact[name], rel=1e-12)
    assert sampled["test_risk"] == pytest.approx(exact["test_risk"], rel=0.015)
    assert losses.losses(to_non_affine_fit(fit), truth) == sampled


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_measures_accept_coefficients_of_any_dtype(dtype):
    truth = create_builtin_source("dgp.p=20").create_input_factory(0)(0)
    fit = dr.FixedRidge().solve(truth.design, truth.y, truth.lags)
    fit.coef = np.arange(20.0)
    converted_fit = replace(fit, coef=fit.coef.astype(dtype), intercept=np.array(fit.intercept))
    for measure in (losses.losses, coefficient_loss):
        assert measure(converted_fit, truth) == pytest.approx(measure(fit, truth), rel=1e-12)


def test_extras_are_read_only_and_passed_only_if_solve_accepts_them():
    class ProcessWithSupport(ToyProcess):
        def response(self, predictors, streams):
            return replace(super().response(predictors, streams), extras={"support": BETA != 0})

    class OracleEstimator:
        def solve(self, design, y, lags, extras):
            support = extras.pop("support")
            assert not support.flags.writeable
            return dr.Fit(np.where(support, BETA, 0))

    first, second, without_extras = evaluate_cells(
        [ProcessWithSupport()],
        [OracleEstimator(), OracleEstimator(), FunctionEstimator(fit_least_squares)],
    )
    assert first.values == second.values == {"train_loss": 0, "test_loss": 0}
    assert without_extras.message is None


def test_estimate_true_value_comes_from_fact_with_same_name():
    def solve(design, y):
        return dr.Fit(BETA, estimates={"beta": dr.Estimate(BETA + 1, se=0.5), "other": 3.0})

    def estimate_beta(fit, truth):
        return {"beta": dr.Estimate(fit.coef)}

    record = evaluate_cell(ToyProcess(4), FunctionEstimator(solve))
    np.testing.assert_array_equal(record.values["beta_truth"], 2 * BETA)
    np.testing.assert_array_equal(record.values["beta_se"], [0.5] * 4)
    assert record.outputs["other"].role == "estimate"
    assert "other_truth" not in record.values
    np.testing.assert_array_equal(
        evaluate_cell(measures=[estimate_beta]).values["beta_truth"], BETA
    )


def test_coefficients_measure_records_vector_and_available_true_value():
    record = evaluate_cell(measures=[losses.coefficients])
    assert record.values.keys() == {"coef"}
    np.testing.assert_array_equal(record.values["coef"], record.result.coef)
    truth = create_builtin_source("dgp=linear").create_input_factory(0)(0)
    RegressionMethod(dr.FixedRidge(), [losses.coefficients])(truth, record := Record(0, 0))
    np.testing.assert_array_equal(record.values["coef_truth"], truth.law.theta)


@pytest.mark.parametrize(
    ("coef", "expected"),
    [
        ([1, 1, 0, 0], [2, 1, 0, 0, 1]),
        ([1, 0, 1, 1], [3, 0.5, 1, 2 / 3, 0]),
        ([0, 0, 0, 0], [0, 0, 0, 0, 0]),
    ],
)
def test_selection_rates_match_expected_values(coef, expected):
    record = evaluate_cell(
        ToyProcess(), FunctionEstimator(lambda d, y: dr.Fit(coef)), [losses.selection_rates]
    )
    assert list(record.values) == ["n_nonzero", *get_declared_outputs(losses.selection_rates)]
    assert list(record.values.values()) == pytest.approx(expected)


def test_rate_with_zero_denominator_is_omitted():
    record = evaluate_cell(ToyProcess(0), measures=[losses.selection_rates])
    assert record.message is None
    assert "true_positive_rate" not in record.values


def test_selection_rates_use_the_lasso_support():
    def record_selection_rates(estimator, *overrides):
        truth = create_builtin_source("dgp.p=40", *overrides).create_input_factory(0)(0)
        RegressionMethod(estimator, [losses.selection_rates])(truth, record := Record(0, 0, truth))
        return record

    adapter_record = record_selection_rates(SklearnAdapter(Lasso(0.1)), "dgp.rotation=none")
    lag_count = adapter_record.trial_input.lags.shape[1]
    is_selected = adapter_record.result.details["model"].coef_[lag_count:] != 0
    assert 0 < adapter_record.values["n_nonzero"] == is_selected.sum() < 40
    assert (
        adapter_record.values["true_positive_rate"]
        == is_selected[adapter_record.trial_input.facts["beta"] != 0].mean()
    )
    rotated_values = record_selection_rates(dr.FactorAdjustedLasso(2)).values
    assert rotated_values["n_nonzero"] == rotated_values["n_selected"] < 40
    assert "true_positive_rate" not in rotated_values


def test_method_declares_outputs_with_configured_nominal_level():
    def get_outputs(**settings):
        measures = [losses.losses, partial(prediction_error, **settings)]
        return RegressionMethod(dr.FixedRidge(), measures).outputs

    assert get_outputs()["test_loss"].better == "lower"
    assert get_outputs()["coverage"].nominal == 0.95
    assert get_outputs(level=0.8)["coverage"].nominal == 0.8
    assert get_outputs(level=0.8)["length_over_oracle"].nominal == 1
