"""Tests that each component of the factor process has its documented moments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import denseridge as dr
from denseridge.dgp import beta, covariance, errors, factors, loadings
from denseridge.dgp.autoregression import Autoregression
from denseridge.dgp.rotation import Rotation
from denseridge.dgp.shocks import Shocks
from denseridge.linalg.reflections import Reflections
from denseridge.regression.measures.losses import losses
from denseridge.runner.job_factory import prepare_job


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build_process(*overrides):
    base_overrides = ["experiment=table1", "grid.n=40", "grid.tau2=1", "dgp.p=20"]
    return prepare_job([*base_overrides, *overrides]).trials.source.processes[0]


def compute_autocorrelation(series):
    return np.corrcoef(series[1:], series[:-1])[0, 1]


def test_calibrated_factors_follow_their_var_from_a_stationary_start(rng):
    model = factors.CalibratedFactors(count=7)
    f = model.draw(rng, 200_000).values
    lagged_factors = np.hstack([f[4 - lag : -lag] for lag in (1, 2, 3, 4)])
    coefficients = np.linalg.lstsq(lagged_factors, f[4:])[0]
    assert_allclose(coefficients.T, np.hstack(model.fitted.var_coefficients), atol=0.04)
    assert_allclose(
        np.cov((f[4:] - lagged_factors @ coefficients).T),
        model.fitted.innovation_covariance,
        atol=0.01,
    )
    first_values = np.array([model.draw(rng, 1).values[0] for _ in range(8000)])
    assert_allclose(np.cov(first_values.T), np.cov(f.T), atol=0.08)


@pytest.mark.parametrize("persistence", [0.0, 0.7])
def test_independent_factors_and_shocks_have_unit_variance_and_their_persistence(rng, persistence):
    for series in (
        factors.IndependentFactors(count=2, persistence=persistence).draw(rng, 60_000).values,
        Shocks(persistence=persistence).draw(rng, 60_000, 2),
        Shocks(persistence=persistence, df=8).draw(rng, 60_000, 2),
    ):
        assert_allclose(np.cov(series.T), np.eye(2), atol=0.04)
        assert compute_autocorrelation(series[:, 0]) == pytest.approx(persistence, abs=0.015)


@pytest.mark.parametrize("strength", [1.0, 0.5])
def test_loadings_have_their_scale_and_strength(rng, strength):
    p = 40_000
    model = loadings.CalibratedLoadings(scale=10.8, strength=strength)
    matrix = model.draw(rng, p, 7)
    assert np.sum(matrix**2) == pytest.approx(10.8 * p**strength, rel=0.02)
    fitted = model.fitted
    assert_allclose(
        matrix.mean(axis=0) / matrix.std(axis=0),
        fitted.loading_mean / np.sqrt(np.diag(fitted.loading_covariance)),
        atol=0.02,
    )
    gaussian = loadings.GaussianLoadings(variance=2, strength=strength).draw(rng, p, 3)
    assert np.sum(gaussian**2) == pytest.approx(6 * p**strength, rel=0.02)


def test_covariances_have_their_documented_eigenvalues():
    values = covariance.BaiSilversteinCovariance(variance=5.4).eigenvalues(10, 0.0)
    assert_allclose(values, [1] * 2 + [3] * 4 + [10] * 4)
    spiked = covariance.SpikedCovariance(spikes=1, height=5, variance=2).eigenvalues(4, 0.0)
    assert_allclose(spiked, [5, 1, 1, 1])
    predictors = build_process().predictors(dr.Streams(0, 0))
    assert predictors.variances.sum() == pytest.approx(np.sum(predictors.loadings**2))


def test_rotation_is_haar_distributed(rng):
    draws = np.array([Rotation.draw_haar(rng, 4).apply_to_rows(np.eye(4)) for _ in range(4000)])
    assert_allclose(draws @ draws.transpose(0, 2, 1), np.tile(np.eye(4), (4000, 1, 1)), atol=1e-13)
    assert_allclose(draws.mean(axis=0), 0, atol=0.03)
    assert np.mean(np.linalg.det(draws) > 0) == pytest.approx(0.5, abs=0.03)
    for entry in (draws[:, 0, 0], draws[:, 3, 3], draws[:, 1, 2]):
        assert stats.kstest(entry**2, stats.beta(0.5, 1.5).cdf).pvalue > 0.001


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("size", "rows"), [(5, 3), (170, 3), (170, 20)])
def test_reflections_equal_their_explicit_product(rng, size, rows, transpose):
    vectors = np.triu(rng.normal(size=(size, size)), 1) + np.eye(size)
    scales = 2 / np.sum(vectors**2, axis=1)
    Q = np.eye(size)
    for vector, scale in zip(vectors, scales, strict=True):
        Q -= scale * np.outer(Q @ vector, vector)
    x = rng.normal(size=(rows, size))
    result = Reflections(vectors, scales).apply_to_rows(x, transpose=transpose)
    assert_allclose(result, x @ (Q if transpose else Q.T), atol=1e-12)


def test_errors_have_their_documented_distributions(rng):
    garch = errors.GarchErrors(variance=2).draw(rng, 1_000_000)
    assert garch.var() == pytest.approx(2, rel=0.015)
    assert compute_autocorrelation(garch) == pytest.approx(0, abs=0.005)
    # The autocorrelation of the squares is a(1 - ab - b²)/(1 - 2ab - b²).
    assert compute_autocorrelation(garch**2) == pytest.approx(0.14, abs=0.01)
    student = errors.StudentErrors().draw(rng, 50_000)
    assert stats.kstest(student, stats.t(5, scale=np.sqrt(3 / 5)).cdf).pvalue > 0.001
    assert stats.kstest(errors.NormalErrors().draw(rng, 50_000), "norm").pvalue > 0.001


def test_beta_has_its_documented_norm_and_sparsity(rng):
    slab = beta.SpikeAndSlab(tau2=2).draw(rng, 200_000)
    assert slab @ slab == pytest.approx(2, rel=0.02)
    assert np.mean(slab != 0) == pytest.approx(0.4, abs=0.005)
    sphere = beta.Sphere(tau2=2).draw(rng, 30)
    assert sphere @ sphere == pytest.approx(2)


@pytest.mark.parametrize("phi", [(), (0.5,), (0.29, 0.07, 0.11)])
def test_autoregression_matches_a_python_loop(rng, phi):
    forcing, expected = rng.normal(size=30), [0.0] * len(phi)
    for value in forcing:
        expected.append(value + sum(c * expected[-1 - k] for k, c in enumerate(phi)))
    y, lags = Autoregression(coefficients=phi).respond(forcing)
    assert_allclose(y, expected[len(phi) :])
    assert_allclose(lags @ np.array(phi) + forcing, y)


def test_persistent_response_starts_stationary():
    model = build_process(
        "dgp/factors=iid", "dgp.theta=[0,0,0,0,0,0,0]", "grid.n=20", "dgp/beta=sphere",
        "dgp/covariance=identity", "dgp.autoregression.coefficients=[0.998]",
    )  # fmt: skip
    streams = [dr.Streams(0, trial_index) for trial_index in range(600)]
    first_values = [model.response(model.predictors(s), s).y[0] for s in streams]
    assert np.var(first_values) == pytest.approx(2 / (1 - 0.998**2), rel=0.2)


class ResampledStreams:
    """Streams that repeat the history but draw the last innovations from `innovation_rng`."""

    def __init__(self, streams, innovation_rng):
        self.streams, self.innovation_rng = streams, innovation_rng

    def __call__(self, slot):
        generator, innovation_rng = self.streams(slot), self.innovation_rng

        class ResampledGenerator:
            def standard_normal(self, shape):
                values = generator.standard_normal(shape)
                if values.ndim == 2:
                    values[-1] = innovation_rng.standard_normal(shape[1])
                return values

        return ResampledGenerator() if slot in ("factors", "shocks") else generator


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["dgp/factors=iid", "dgp.factors.persistence=0.8", "dgp.shocks.persistence=0.6"],
        ["dgp.test_offset=3"],
    ],
)
def test_exact_test_distribution_matches_simulation(rng, overrides):
    model, streams = build_process(*overrides), dr.Streams(1, 2)
    predictors = model.predictors(streams)
    sample = model.response(predictors, streams)
    design = dr.Design(predictors.x)
    fit = dr.PCR(5).solve(design, sample.y, sample.lags)
    exact = losses(fit, dr.Truth(design=design, test_x=predictors.test_x, **vars(sample)))
    prediction_errors = []
    for _ in range(1500):
        resampled_predictors = model.predictors(ResampledStreams(streams, rng))
        resampled_sample = model.response(resampled_predictors, streams)
        prediction_errors.append(
            resampled_sample.test_mean
            - fit.predict(resampled_predictors.test_x[None], resampled_sample.test_lags[None])[0]
        )
    assert_allclose(resampled_sample.y, sample.y)
    law = stats.norm(exact["test_bias"], np.sqrt(exact["test_variance"]))
    assert stats.kstest(prediction_errors, law.cdf).pvalue > 0.001
    assert np.var(prediction_errors) == pytest.approx(law.var(), rel=0.12)


def test_non_gaussian_predictors_have_no_exact_law():
    model, streams = build_process("dgp/shocks=t5"), dr.Streams(0, 0)
    assert model.response(model.predictors(streams), streams).law is None
