import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import denseridge as dr
from denseridge.dgp import calibration
from denseridge.dgp.panel import model as panel_model
from denseridge.dgp.panel import planting, strength
from denseridge.dgp.panel.model import Observed, PanelModel
from denseridge.dgp.panel.null_bootstrap import RecursiveLikelihood
from denseridge.dgp.panel.process import PanelProcess
from denseridge.linalg.ridge import compute_restricted_deviance
from denseridge.runner.job_factory import prepare_job


def make_sample(n=150, p=30, signal=0.1, seed=0, scale=1.0):
    rng = np.random.default_rng(seed)
    factors, idiosyncratic, lags = (
        rng.normal(size=(n, 2)),
        rng.normal(size=(n, p)),
        rng.normal(size=(n, 2)),
    )
    y = lags @ [0.5, 0.2] + factors[:, 0] + signal * idiosyncratic @ rng.normal(size=p)
    x = factors @ rng.normal(size=(2, p)) + idiosyncratic
    return Observed(x, 3 + y + scale * rng.normal(size=n), lags)


@settings(max_examples=10)
@given(st.integers(45, 90), st.integers(5, 120), st.integers(0, 99))
def test_likelihood_matches_marginal_ridge(n, p, seed):
    model = PanelModel(make_sample(n, p, seed=seed), 2)
    design, ratios = model.design, panel_model.RATIO_GRID[:0:-1]
    penalties = design.variances.sum() / (design.n * np.append(ratios, 1e-12))
    y = model.response - model.response.mean()
    deviances = compute_restricted_deviance(design, y, np.empty((0, design.n)), penalties)
    assert model.observed_strength.likelihood_ratio[0] == pytest.approx(
        deviances[-1] - deviances.min(), abs=1e-6
    )


def test_error_magnitudes_without_signal_are_studentised_residuals():
    model = PanelModel(sample := make_sample(), 2)
    controls = np.column_stack(
        [np.ones(150), sample.lags, model.full_design.components(2).scores.T]
    )
    residual_projector = np.eye(150) - controls @ np.linalg.pinv(controls)
    magnitudes = np.abs(residual_projector @ sample.y) / np.sqrt(np.diag(residual_projector))
    assert_allclose(
        model.compute_error_magnitudes(0.0), magnitudes / np.sqrt(np.mean(magnitudes**2))
    )


def test_recursive_likelihood_matches_model_with_same_lags():
    rng = np.random.default_rng(1)
    sample = make_sample(signal=0.3)
    path = np.append(rng.normal(size=2), sample.y)
    model = PanelModel(Observed(sample.x, sample.y, np.column_stack([path[1:-1], path[:-2]])), 2)
    ratios = RecursiveLikelihood(model).compute_likelihood_ratios(path[None])
    # The model centres its contrasts, which discards one of 145 degrees of freedom.
    assert_allclose(ratios, model.observed_strength.likelihood_ratio, rtol=0.05)


def test_null_ratios_are_larger_with_lags_beside_persistent_predictors():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(120, 30)).cumsum(0), rng.normal(size=123)
    lags = np.column_stack([y[2:-1], y[1:-2], y[:-3]])
    with_lags, without_lags = (
        strength.simulate_null_ratios(
            PanelModel(Observed(x, y[3:], lags[:, :q]), 10), dr.Streams(0, 0), 500
        ).mean()
        for q in (3, 0)
    )
    assert with_lags > 1.5 * without_lags


def test_signal_test_has_nominal_size_under_heteroskedasticity():
    row_scales = np.where(np.arange(150) < 30, 3.0, 1.0)
    rejections = []
    for seed in range(60):
        sample = make_sample(signal=0, seed=seed, scale=row_scales)
        model = PanelModel(Observed(sample.x * row_scales[:, None], sample.y, sample.lags), 2)
        null_ratios = strength.simulate_null_ratios(model, dr.Streams(0, seed), 99)
        ratio = model.observed_strength.likelihood_ratio[0]
        rejections.append([strength.compute_p_value(null_ratios, ratio) <= 0.05, ratio > 2.71])
    simulated_size, asymptotic_size = np.mean(rejections, axis=0)
    assert simulated_size <= 0.12
    assert asymptotic_size > 0.5


def test_planted_signals_have_variance_one_and_their_number_of_terms():
    model, rng = PanelModel(make_sample(p=60), 2), np.random.default_rng(0)
    for draw_signals, term_count in (
        (planting.draw_dense_signals, 60),
        (planting.draw_sparse_signals, 5),
    ):
        signals = draw_signals(model, rng, 3)
        assert_allclose(np.mean(signals**2, axis=1), 1)
        assert np.linalg.matrix_rank(model.design.X) == 58  # the factors remove two dimensions
        betas = np.linalg.lstsq(model.design.X, signals.T, rcond=1e-9)[0]
        top_five_share = np.sort(betas**2, axis=0)[-5:].sum(axis=0) / (betas**2).sum(axis=0)
        assert ((top_five_share > 0.85) == (term_count == 5)).all()


@pytest.fixture(scope="module")
def observed():
    return make_sample()


@pytest.mark.parametrize(("share", "term_count"), [(0.001, 1), (0.2, 6), (1.0, 30)])
def test_process_keeps_observed_rows_and_matches_its_facts(observed, share, term_count):
    process = PanelProcess(nonzero_share=share, signal_to_noise=0.4, n_factors=2).on(observed)
    predictors = process.predictors(streams := dr.Streams(0, 5))
    sample, model = process.response(predictors, streams), process.model
    row_order = np.argsort(np.r_[predictors.train, predictors.test])
    assert (np.vstack([predictors.x, predictors.test_x])[row_order] == observed.x).all()
    assert (np.vstack([sample.lags, sample.test_lags])[row_order] == observed.lags).all()
    assert (*predictors.x.shape, 2) == process.shape == (135, 30, 2)
    facts, mean = sample.facts, np.r_[sample.mean, sample.test_mean][row_order]
    assert facts["support"].sum() == term_count
    assert np.ptp(mean - observed.x @ facts["coef"] - observed.lags @ facts["phi"]) < 1e-9
    signal = model.contrasts.T @ mean
    assert np.mean(signal**2) / facts["sigma2"] == pytest.approx(0.4)
    magnitudes = np.abs(sample.y - sample.mean) / np.sqrt(facts["sigma2"])
    assert_allclose(magnitudes, model.error_magnitudes[predictors.train])


def test_estimates_are_close_to_the_true_parameters():
    process = PanelProcess().on(make_sample(n=900, signal=0.15))
    facts = process.response(process.predictors(dr.Streams(0, 0)), dr.Streams(0, 0)).facts
    assert process.model.n_factors == 2
    assert facts["signal_to_noise"] == pytest.approx(30 * 0.15**2, rel=0.4)
    assert facts["sigma2"] == pytest.approx(1, rel=0.1)
    assert_allclose(facts["phi"], [0.5, 0.2], atol=0.15)


@pytest.mark.parametrize(
    ("sample", "n_factors", "message"),
    [
        (make_sample(n=33), 2, "has 33 periods, but 2 lags and 2 factors need at least 35"),
        (make_sample(p=2), 2, "explain every predictor"),
        (Observed(make_sample().x, np.ones(150), np.empty((150, 0))), 2, "target is constant"),
        (make_sample(), -1, "n_factors must be an integer of at least 0"),
    ],
)
def test_invalid_sample_or_factor_count_raises_input_error(sample, n_factors, message):
    with pytest.raises(dr.InputError, match=message):
        PanelModel(sample, n_factors)


def test_calibration_note_lists_settings_unchanged_from_the_paper():
    def get_notes(*overrides):
        return " ".join(
            prepare_job(["experiment=table1", *overrides]).trials.source.processes[0].notes
        )

    calibration_override = f"dgp.factors.calibration={calibration._DEFAULT_CALIBRATION_PATH}"
    assert get_notes() == ""
    for setting in ("dgp.p = 120", "scale = 10.8", "[0.29, 0.07, 0.11]", "Haar rotation"):
        assert setting in get_notes(calibration_override)
        overrides = (
            "dgp.p=50",
            "dgp.loadings.scale=1",
            "dgp/autoregression=none",
            "dgp.rotation=none",
        )
        assert setting not in get_notes(calibration_override, *overrides)
