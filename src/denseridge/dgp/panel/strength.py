"""An estimate, a confidence interval and a test for the signal beyond the factors.

Errors tend to be large in periods with extreme predictors, which the likelihood attributes to
signal. All three are therefore calibrated by comparing the observed statistics with those of
simulated responses.
"""

import math
from typing import NamedTuple

import numpy as np

from denseridge.contracts import Streams
from denseridge.dgp.panel import planting
from denseridge.dgp.panel.model import PanelModel
from denseridge.dgp.panel.null_bootstrap import simulate_likelihood_ratios
from denseridge.linalg.arrays import Array

SIGNIFICANCE_LEVEL = 0.05
CONFIDENCE_LEVEL = 0.95
TARGET_POWER = 0.8
_NULL_DRAWS = 1999
_DRAWS = 200  # dense signals, and as many sparse ones, at each ratio in _RATIO_GRID
_RATIO_GRID = np.append(0.0, np.geomspace(0.005, 100, 30))


class SignalEvidence(NamedTuple):
    signal_to_noise: float  # the ratio at which the median simulated estimate is the observed one
    p_value: float
    lower: float
    upper: float  # infinite if the sample excludes no ratio as too large
    detectable_ratio: float  # the ratio at which the test has TARGET_POWER; infinite if none


def simulate_null_ratios(
    model: PanelModel, streams: Streams, draw_count: int = _NULL_DRAWS
) -> Array:
    """Simulate likelihood ratios under β = 0, from the residuals on the lags and factors."""
    return simulate_likelihood_ratios(model, streams("null"), draw_count)


def compute_p_value(simulated_statistics: Array, observed_statistic: float) -> float:
    """Return the fraction of statistics at least as large as the observed one, including it."""
    return float(
        (1 + np.sum(simulated_statistics >= observed_statistic)) / (1 + len(simulated_statistics))
    )


def estimate_signal_evidence(model: PanelModel, streams: Streams) -> SignalEvidence:
    """Estimate the signal-to-noise ratio, with its confidence interval and a test of β = 0.

    The interval contains the ratios that are consistent with the observed estimate, under a dense
    or a sparse β.
    """
    null_statistics = simulate_null_ratios(model, streams)
    critical_value = np.quantile(null_statistics, 1 - SIGNIFICANCE_LEVEL)
    rng = streams("interval")
    signal_generators = planting.draw_dense_signals, planting.draw_sparse_signals
    signals = np.vstack([draw_signals(model, rng, _DRAWS) for draw_signals in signal_generators])
    noise = planting.draw_errors(model, rng, model.error_magnitudes, len(signals))
    curves = []
    for ratio in _RATIO_GRID:
        strength = model.estimate_strength(math.sqrt(ratio) * signals + noise)
        quantiles = np.quantile(
            strength.signal_to_noise, [(1 - CONFIDENCE_LEVEL) / 2, 0.5, (1 + CONFIDENCE_LEVEL) / 2]
        )
        curves.append((*quantiles, np.mean(strength.likelihood_ratio > critical_value)))
    lower_quantiles, medians, upper_quantiles, power = np.maximum.accumulate(curves).T
    observed_ratio = model.observed_strength.signal_to_noise[0]
    null_p_value = compute_p_value(null_statistics, model.observed_strength.likelihood_ratio[0])
    estimate = lower = 0.0
    if observed_ratio:
        estimate = float(np.interp(observed_ratio, medians, _RATIO_GRID))
    # The interval excludes zero only if the test rejects it.
    if null_p_value <= (1 - CONFIDENCE_LEVEL) / 2:
        lower = float(np.interp(observed_ratio, upper_quantiles, _RATIO_GRID))
    return SignalEvidence(
        signal_to_noise=estimate,
        p_value=null_p_value,
        lower=lower,
        upper=float(np.interp(observed_ratio, lower_quantiles, _RATIO_GRID, right=math.inf)),
        detectable_ratio=float(np.interp(TARGET_POWER, power, _RATIO_GRID, right=math.inf)),
    )
