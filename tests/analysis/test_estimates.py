import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from denseridge.analysis.statistics import estimates
from denseridge.analysis.statistics.estimates import compute_standard_error


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=30), st.floats(0.01, 0.99))
def test_statistics_match_numpy_and_ignore_nan(values, level):
    x = np.array([[np.nan, *values, np.nan]])
    tolerances = {"rel": 1e-9, "abs": 1e-6}
    with np.errstate(all="ignore"):
        assert estimates.compute_mean(x).value[0] == pytest.approx(np.mean(values), **tolerances)
        assert compute_standard_error(estimates.compute_mean(x))[0] == pytest.approx(
            stats.sem(values), **tolerances
        )
        assert estimates.compute_sd(x).value[0] == pytest.approx(
            np.std(values, ddof=1), **tolerances
        )
        actual = estimates.compute_quantile(x, level)
    assert actual.value[0] == pytest.approx(np.quantile(values, level), **tolerances)
    assert actual.used_count[0] == len(values)


def test_se_of_median_and_sd_matches_normal_theory():
    x = np.random.default_rng(0).normal(size=(200, 2000))
    median, sd = (
        compute_standard_error(estimates.compute_quantile(x, 0.5)),
        compute_standard_error(estimates.compute_sd(x)),
    )
    assert median.mean() == pytest.approx(np.sqrt(np.pi / 2 / 2000), rel=0.02)
    assert sd.mean() == pytest.approx(np.sqrt(0.5 / 2000), rel=0.02)


def test_quantile_handles_infinite_values():
    x = np.array([[np.inf] * 4, [1, 2, 3, np.inf], [1, 2, np.inf, np.inf]])
    with np.errstate(all="ignore"):
        assert list(estimates.compute_quantile(x, 0.5).value) == [np.inf, 2.5, np.inf]
