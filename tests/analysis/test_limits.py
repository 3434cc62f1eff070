import numpy as np
import pytest
from cubes import make_backtest_cube, make_inference_cube, make_simulation_cube
from scipy import stats

import denseridge as dr
from denseridge.analysis.statistics.limits import compute_wilson_limits
from denseridge.errors import InputError


def make_pair(a, b):
    return make_inference_cube({"x": np.array([a, b])}, estimators="AB")


def get_limits(summary):
    return tuple(summary[name].sel(estimator="B").item() for name in ("lower", "upper"))


@pytest.mark.parametrize("count", [10, 50, 200, 2000])
def test_share_interval_covers_every_probability(count):
    events, p = np.arange(count + 1), np.geomspace(1e-5, 0.5, 300)[:, None]
    lower, upper = compute_wilson_limits(events / count, count)
    assert (stats.binom.pmf(events, count, p) * ((lower <= p) & (p <= upper))).sum(1).min() > 0.93


@pytest.mark.parametrize("events", [0, 60, 200])
def test_share_interval_matches_scipy(events):
    x = np.arange(200) < events
    expected = stats.binomtest(events, 200).proportion_ci(method="wilson")
    assert get_limits(make_pair(x, x).dr.summary("x")) == pytest.approx(expected)


@pytest.mark.parametrize(("count", "level"), [(5, 0.5), (6, 0.5), (99, 0.3), (200, 0.999)])
def test_quantile_limits_are_binomial_order_statistics(count, level):
    x = np.r_[np.nan, np.arange(count) + 1.0]
    low, high = stats.binom.ppf([0.025, 0.975], count, level)
    expected = (low or -np.inf, high + 1 if high < count else np.inf)
    assert get_limits(make_pair(x, x).dr.summary("x", level)) == expected


@pytest.mark.parametrize("means", [(0.3, 1), (-0.3, 1), (0.3, -1), (-0.3, 0.01)])
def test_ratio_limits_are_where_fiellers_test_rejects(means):
    noise = np.tile([[-1.5, 1.5, -1.5, 1.5], [-1.5, -1.5, 1.5, 1.5]], 100)
    a, b = noise[0] + means[0], 0.5 * noise.sum(0) + means[1]
    lower, upper = get_limits(make_pair(a, b).dr.ratio("A", "x"))
    assert lower < b.mean() / a.mean() < upper
    for limit in (lower, upper):
        assert stats.ttest_1samp(b - limit * a, 0).pvalue == pytest.approx(0.05, abs=0.001)


def test_ratio_is_unbounded_if_denominator_may_be_zero():
    x = np.tile([-1, 1.01], 50)
    assert get_limits(make_pair(x, x + 5).dr.ratio("A", "x")) == (-np.inf, np.inf)
    never, often = np.zeros(100, bool), np.arange(100) < 30
    lower, upper = get_limits(make_pair(never, often).dr.ratio("A", "x"))
    assert (lower > 5, upper) == (True, np.inf)
    lower, upper = get_limits(make_pair(often, never).dr.ratio("A", "x"))
    assert (lower, 0.1 < upper < 0.2) == (0, True)


def test_equal_shares_have_uncertain_difference_except_for_the_reference():
    x = np.arange(100) < 50
    actual = make_pair(x, x).dr.difference("A", "x")
    np.testing.assert_allclose(actual["upper"], [0, 0.038], atol=0.001)


@pytest.mark.parametrize("make_cube", [make_simulation_cube, make_backtest_cube])
def test_function_statistic_agrees_with_builtin_and_is_paired(make_cube):
    cube = make_cube({})[["test_loss"]].isel(estimator=[1, 2])
    cube["test_loss"][0, :3] = np.nan
    actual, expected = (cube.dr.difference("DRR", "test_loss", s) for s in (np.mean, "mean"))
    np.testing.assert_allclose(actual["value"], expected["value"])
    np.testing.assert_allclose(actual["se"], expected["se"], rtol=0.4)
    assert actual.equals(cube.dr.difference("DRR", "test_loss", np.mean))
    cube["test_loss"][0, 3:] = cube["test_loss"][1, 3:] + 1
    assert cube.dr.difference("DRR", "test_loss", np.mean)["se"].max() < 1e-12


def test_function_statistic_must_return_one_number():
    with pytest.raises(InputError, match="statistic must return one real number"):
        make_pair([1, 2], [3, 4]).dr.summary("x", np.sort)


def test_function_statistic_stops_a_run_but_is_not_stored(tmp_path):
    arguments = (lambda rng: rng.normal(), {"m": lambda x: x})
    until = {"measure": "estimate", "statistic": np.var, "se": 0.5}
    dr.simulate(*arguments, until=until, replications=500, workers=1, output=tmp_path)
    assert dr.load(tmp_path).sizes["replication"] == 100
    with pytest.raises(InputError, match="cannot be a function"):
        dr.simulate(*arguments, analysis={"statistic": np.var}, output=None)


def test_summary_has_long_names():
    actual = make_pair([1, 2], [3, 4]).dr.ratio("A", "x", np.max)
    assert actual["value"].long_name == "max x, ratio to A"
    assert actual["lower"].long_name == "lower 95% limit of max x, ratio to A"
