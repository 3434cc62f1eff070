import numpy as np
import pytest
from scipy import optimize, stats

from denseridge.analysis.statistics.estimates import compute_standard_error
from denseridge.regression import exact_distribution


@pytest.mark.parametrize("level", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("zero_variance_share", [0.0, 0.3, 0.98])
@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e8])
def test_exact_quantile_matches_brentq(level, zero_variance_share, scale):
    rng = np.random.default_rng(1)
    bias = rng.standard_t(3, 301)
    error_sd = rng.lognormal(size=301) * (rng.random(301) >= zero_variance_share)

    def compute_excess_mass(t):
        distribution = stats.norm(bias, np.maximum(error_sd, 1e-100))
        return (distribution.cdf(t) - distribution.cdf(-t)).mean() - level

    root = optimize.brentq(compute_excess_mass, 0, 1e3, xtol=1e-13)
    padded = [np.append(array, np.nan)[None] for array in (scale * bias, (scale * error_sd) ** 2)]
    with np.errstate(all="ignore"):
        actual = exact_distribution.compute_quantile(*padded, level)
    assert actual.value[0] == pytest.approx((scale * root) ** 2, rel=1e-6, abs=0)
    assert 0 < compute_standard_error(actual)[0] < np.inf


def test_exact_quantile_equals_raw_quantile_for_zero_variance():
    bias = np.random.default_rng(2).normal(size=(1, 101))
    assert exact_distribution.compute_quantile(bias, 0 * bias, 0.5).value[0] == np.median(bias**2)


def test_exact_statistics_match_brute_force_draws():
    rng = np.random.default_rng(3)
    bias, variance = rng.normal(size=(1, 2000)), rng.uniform(0.2, 3, (1, 2000))
    losses = (bias + np.sqrt(variance) * rng.normal(size=(500, 2000))) ** 2
    assert exact_distribution.compute_mean(bias, variance).value[0] == pytest.approx(
        losses.mean(), rel=0.01
    )
    assert exact_distribution.compute_sd(bias, variance).value[0] == pytest.approx(
        losses.std(), rel=0.01
    )
    assert exact_distribution.compute_quantile(bias, variance, 0.5).value == pytest.approx(
        np.median(losses), rel=0.01
    )
