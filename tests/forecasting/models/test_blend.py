"""Blend compared with a reference implementation, and on degenerate panels."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from forecasting.helpers import run_single_forecast

import denseridge as dr
from denseridge.data import read_panel
from denseridge.errors import InputError
from denseridge.forecasting.models import blend
from denseridge.forecasting.outlook.driver import run_forecasts


def compute_reference_forecast(steps, X, horizon, end, origin, window):
    """Return Blend's forecast of an untransformed series, using Gaussian process regressions."""
    winsorized = steps.copy()
    for t in range(11, len(steps)):
        low, high = np.quantile(steps[max(t - 119, 0) : t + 1], [0.25, 0.75])
        median = np.median(steps[t - 8 : t + 1])
        winsorized[t] = np.clip(steps[t], median - 2 * (high - low), median + 2 * (high - low))
    mean, scale = winsorized[: end + 1].mean(), winsorized[: end + 1].std()
    z = (winsorized - mean) / scale
    lags = np.column_stack([pd.Series(z).shift(k, fill_value=0) for k in range(120)])
    features = [
        lags[:, k - 1] * (1 / k**4 + 0.002 * (k % 12 == 0)) ** 0.5 for k in [*range(1, 13), 24]
    ]
    for decay in (0.5, 0.8, 0.92, 0.98):
        features.append(np.average(lags, axis=1, weights=decay ** np.arange(120)) * 0.1**0.5)
    features = np.column_stack([np.ones(len(z)), *features])
    absolute_changes = np.abs(lags[:, 0] - lags[:, 1])[: end + 1]
    volatility = [1.0]
    for change in absolute_changes / absolute_changes.mean():
        volatility.append(0.85 * volatility[-1] + 0.15 * change)
    volatility = np.array(volatility[1:]) + 0.1
    all_rows, unit_prior, total = np.arange(end + 1 - horizon), np.diag([0.0] + [1.0] * 17), 0.0
    for rows, weights, taps, sample_weight in [
        (all_rows, 0.5 ** ((all_rows[-1] - all_rows) / 240), 3, 2 / 3),
        (all_rows[-window:], np.ones(window), 1, 1 / 3),
    ]:
        n = len(rows)

        def build_weighted_regression(weights, rows=rows, n=n):
            sqrt_weights = np.sqrt(weights / weights.mean())
            A, y = features[rows] * sqrt_weights[:, None], z[rows + horizon] * sqrt_weights
            noise = y @ (y - A @ np.linalg.solve(A.T @ A + unit_prior, A.T @ y)) / n
            return sqrt_weights, A, y, horizon * noise * unit_prior

        _, A, y, prior = build_weighted_regression(weights / volatility[rows + horizon] ** 2)
        univariate_forecast = features[origin] @ np.linalg.solve(A.T @ A + prior, A.T @ y)

        sqrt_weights, A, y, prior = build_weighted_regression(weights)
        low, median, high = np.quantile(X[rows], [0.25, 0.5, 0.75], axis=0, method="hazen")
        Z = np.clip(X, median - 2 * (high - low), median + 2 * (high - low))
        Z = pd.DataFrame(Z - Z[rows].mean(axis=0))
        Z = sum(0.4**k * Z.shift(k, fill_value=0) for k in range(taps)).to_numpy()
        Z = (Z - np.average(Z[rows], axis=0, weights=weights)) / Z[rows].std(axis=0)
        W = Z[rows] * sqrt_weights[:, None]
        prior_covariance = W.T @ W * np.linalg.matrix_rank(W) / np.sum(W**2) / n
        forecasts, deviances = [], []
        for penalty in [*np.geomspace(0.1, 100, 8), np.inf]:
            inverse = np.linalg.inv(np.eye(n) + W @ prior_covariance @ W.T / penalty)
            precision = A.T @ inverse @ A + prior
            coef = np.linalg.solve(precision, A.T @ inverse @ y)
            dual = inverse @ (y - A @ coef)
            forecasts.append(
                features[origin] @ coef + Z[origin] @ prior_covariance @ W.T @ dual / penalty
            )
            log_determinant = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(inverse)[1]
            deviances.append((n - 1) * np.log(y @ dual) + log_determinant)
        posterior_weights = np.exp((min(deviances) - np.array(deviances)) / (2 * horizon))
        unexplained_share = np.exp((min(deviances) - deviances[-1]) / (n * horizon))
        candidate_forecasts = [
            univariate_forecast,
            np.average(forecasts, weights=posterior_weights),
        ]
        total += sample_weight * np.average(candidate_forecasts, weights=[unexplained_share**2, 1])
    return mean + scale * total


@pytest.mark.parametrize(("columns", "horizon"), [(5, 1), (60, 3)])
def test_blend_matches_reference_implementation(columns, horizon):
    rng = np.random.default_rng(columns)
    X = rng.standard_t(4, (115, columns)) + rng.normal(size=(115, 1))
    X[horizon:, 0] += X[:-horizon, 1:4].sum(axis=1) + 10
    frame = pd.DataFrame(X, pd.period_range("2001-01", periods=115, freq="M")).add_prefix("x")
    expected = compute_reference_forecast(X[:, 0], X, horizon, end=107, origin=114, window=48)
    assert run_single_forecast(frame, "x0", horizon, window=48).forecast == pytest.approx(
        expected, rel=1e-7
    )


def test_strong_leading_indicator_gets_most_weight():
    X = np.random.default_rng(0).normal(size=(200, 8))
    X[1:, 0] += 3 * X[:-1, 1]
    frame = pd.DataFrame(X, pd.period_range("2001-01", periods=200, freq="M")).add_prefix("x")
    series = run_single_forecast(frame, "x0", lookback_periods=80)
    # The noise has variance 1, and half the signal would leave 3.25.
    assert np.mean((series.forecasts - series.actuals) ** 2) < 2.2


def test_blend_is_invariant_to_seed_lags_and_units(frame):
    frame = frame[["GAP", "A", "LATE"]]
    expected = run_single_forecast(frame, "GAP").forecast
    assert run_single_forecast(frame, "GAP", seed=5, lags=6).forecast == expected
    rescaled = run_single_forecast(frame * [1e6, 1e-4, 3] + [7e6, 0, -1], "GAP").forecast
    assert rescaled == pytest.approx(1e6 * expected + 7e6, rel=1e-9)


def test_blend_clips_spike_and_follows_level_shift(frame):
    frame = frame[["GAP", "A"]].copy()
    frame.iloc[-1, 0] += 100
    assert run_single_forecast(frame, "GAP").forecast < 5
    frame.iloc[-20:-1, 0] += 100
    assert run_single_forecast(frame, "GAP", transforms="GAP:1").forecast > 70


@pytest.mark.parametrize(("slope", "code"), [(0.0, 1), (0.0, 2), (0.25, 2)])
def test_noiseless_series_is_extrapolated(frame, slope, code):
    frame = frame[["A"]].assign(y=3 + slope * np.arange(120))
    series = run_single_forecast(frame, "y", 4, transforms=f"y:{code}")
    assert series.forecast == pytest.approx(3 + slope * 123, abs=0.01)
    assert series.warning_messages == []


def test_memory_limits_training_periods(frame):
    frame = frame[["GAP", "A"]]
    changed_frame = frame.copy()
    changed_frame.iloc[:60, 1] *= -3
    settings = {"estimator": dr.Blend(memory=48), "window": 36}
    assert (
        run_single_forecast(changed_frame, "GAP", **settings).forecast
        == run_single_forecast(frame, "GAP", **settings).forecast
    )
    assert (
        run_single_forecast(changed_frame, "GAP", window=36).forecast
        != run_single_forecast(frame, "GAP", window=36).forecast
    )
    with pytest.raises(InputError, match="memory must be an integer of at least 24, got 3"):
        dr.Blend(memory=3)


def test_targets_share_factorizations_without_changing_forecasts(frame, write_panel, monkeypatch):
    panel, calls, compute_factors = read_panel(write_panel(frame)), [], blend._compute_factors
    monkeypatch.setattr(
        blend, "_compute_factors", lambda *args: calls.append(1) or compute_factors(*args)
    )
    single_series = run_single_forecast(panel, "RATE", lookback_periods=30)
    single_call_count = len(calls)
    forecast_run = run_forecasts(panel, ["GAP", "RATE", "PRICES"], lookback_periods=30)
    (joint_series,) = forecast_run.series_by_target["RATE"]
    assert len(calls) == 2 * single_call_count
    np.testing.assert_array_equal(joint_series.forecasts, single_series.forecasts)


def test_training_loss_uses_blend_weights(frame, write_panel, evaluate_backtest):
    (record,) = evaluate_backtest(
        write_panel(frame), "GAP", ["1972-06"], "estimators=[blend]"
    ).values()
    window, terms = record.trial_input.design, record.result.path.terms
    errors = record.trial_input.y - [terms.predict(np.array([row]))[0] for row in window.rows]
    assert record.values["train_loss"] == pytest.approx(np.mean(errors**2))
    with pytest.raises(ValueError, match="origin or at its training rows"):
        record.result.predict(window.X[:3], record.trial_input.lags[:3])


def test_default_estimator_imports_no_slow_library(frame, write_panel):
    program = (
        "import sys; from denseridge.forecasting.outlook.driver import run_forecasts;"
        "series, = run_forecasts(sys.argv[1], 'GAP').series_by_target['GAP'];"
        "series.benchmarks; series.explain_forecast();"
        "print({'sklearn', 'xarray', 'hydra', 'matplotlib'} & set(sys.modules))"
    )
    process = subprocess.run(
        [sys.executable, "-c", program, write_panel(frame)], capture_output=True
    )
    assert process.stdout.strip() == b"set()", process.stderr
