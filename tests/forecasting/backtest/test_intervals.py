import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from denseridge.forecasting.backtest.intervals import (
    ERROR_WINDOW,
    compute_half_widths,
    compute_interval_bounds,
    get_lookback_periods,
    get_min_error_count,
)


def compute_reference_width(forecast, actual, horizon, percent):
    """Return the half-width of the last forecast, by a direct implementation of the docs."""

    origin = len(actual) - 1 - horizon
    past_periods = range(max(origin - ERROR_WINDOW + 1, 0), origin + 1)

    def compute_average(values, decay, period):
        known = [t for t in range(max(period - 23, 0), period + 1) if not math.isnan(values[t])]
        total = sum(decay ** (period - t) * abs(values[t]) for t in known)
        return total / sum(decay ** (period - t) for t in known) if known else math.nan

    def compute_factor(values, decay):
        averages = [
            compute_average(values, decay, period)
            for period in [*(t - horizon for t in past_periods), origin]
        ]
        known = [value for value in averages if not math.isnan(value)]
        mean = sum(known) / len(known) if known else 1
        return np.nan_to_num(averages, nan=mean) + 0.05 * mean

    changes, errors = [math.nan, *np.diff(actual)], (actual - forecast).tolist()
    *scales, current_scale = (
        compute_factor(changes, 0.8) ** 0.4 * compute_factor(errors, 0.5) ** 0.15
    )
    scaled_errors = (
        abs(actual[t] - forecast[t]) / scale for t, scale in zip(past_periods, scales, strict=True)
    )
    scaled_errors = sorted(error for error in scaled_errors if not math.isnan(error))
    if len(scaled_errors) < get_min_error_count(percent / 100):
        return math.nan
    return (
        current_scale
        * scaled_errors[math.ceil((len(scaled_errors) + 1) * Fraction(percent, 100)) - 1]
    )


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 99), st.integers(1, 99), st.integers(1, 420), st.integers(1, 14))
def test_half_widths_match_reference_implementation(seed, percent, length, horizon):
    rng = np.random.default_rng(seed)
    shape = 2, length
    forecast, actual = np.where(rng.random(shape) < 0.1, np.nan, rng.standard_normal(shape))
    widths = compute_half_widths(forecast, actual, horizon, percent / 100, length - 1)
    np.testing.assert_allclose(
        widths, [compute_reference_width(forecast, actual, horizon, percent)]
    )


def test_half_width_depends_only_on_lookback_periods():
    forecast, actual = np.random.default_rng(0).standard_normal((2, 500))
    width = compute_half_widths(forecast, actual, 3, 0.9)[450]
    forecast[448:], actual[448:], actual[: 448 - get_lookback_periods(3)] = 9.0, -9.0, np.nan
    forecast[: 448 - get_lookback_periods(3)] = np.nan
    assert compute_half_widths(forecast, actual, 3, 0.9)[450] == width


def test_intervals_have_nominal_coverage_and_scale_with_volatility():
    volatility = np.tile(np.repeat([1.0, 4.0], 60), 4)
    actual = volatility * np.random.default_rng(0).standard_normal((40, len(volatility)))
    widths = compute_half_widths(0 * actual, actual, 1, 0.9, 240)
    assert np.mean(abs(actual[:, 240:]) <= widths) == pytest.approx(0.9, abs=0.015)
    assert widths[:, volatility[240:] > 1].mean() > 1.5 * widths[:, volatility[240:] == 1].mean()


def test_constant_series_has_positive_half_width():
    actual = np.r_[np.random.default_rng(0).standard_normal(60), np.zeros(40), 1.0, 0.0]
    widths = compute_half_widths(np.full(102, 0.1), actual, 1, 0.9, 60)
    assert np.isfinite(widths).all()
    assert (widths > 0).all()
    assert compute_half_widths(np.ones(30), np.zeros(30), 1, 0.9, 29) == pytest.approx([1])


def test_interval_bounds_respect_floor():
    lower, upper = compute_interval_bounds([1, 1, -5, 1], [2, 2, 2, np.nan], [0, np.nan, 0, 0])
    np.testing.assert_equal([lower, upper], [[0, -1, 0, np.nan], [3, 3, 0, np.nan]])
