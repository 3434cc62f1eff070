import numpy as np
import pytest
from cubes import make_inference_cube, set_fit_status
from scipy import stats

from denseridge.analysis.precision import compute_max_se_ratio
from denseridge.analysis.spec import StoppingRuleSpec
from denseridge.analysis.view_specs import parse_spec
from denseridge.errors import InputError


def draw_normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_se_ratio_is_maximum_over_methods_and_entries():
    x = draw_normal(2, 2, 50, 3) * [1, 2, 3]
    x[0, ..., 2] = np.nan
    cube = make_inference_cube({"x": x}, {"method": ["a", "b"]}, "AB")
    actual = compute_max_se_ratio(cube, StoppingRuleSpec(measure="x", se=0.1))
    assert actual.dims == ("method",)
    np.testing.assert_allclose(actual, np.nanmax(stats.sem(x, axis=2), (1, 2)) / 0.1)
    relative = np.nanmax(stats.sem(x, axis=2) / abs(x.mean(2)), (1, 2)) / 0.1
    np.testing.assert_allclose(
        compute_max_se_ratio(cube, StoppingRuleSpec(measure="x", relative_se=0.1)), relative
    )


@pytest.mark.parametrize("measure", ["coverage", "hit"])
def test_constant_proportion_has_positive_minimum_se(measure):
    def compute_ratio(count):
        outputs = {"m": draw_normal(1, count), "m_se": 99, "m_truth": 0, "hit": True}
        return compute_max_se_ratio(
            make_inference_cube(outputs), StoppingRuleSpec(measure=measure, se=0.001)
        )

    assert compute_ratio(1000) > 1 > compute_ratio(1500)


def test_se_ratio_uses_level_of_stopping_rule():
    cube = make_inference_cube({"m": draw_normal(1, 4000), "m_se": 1, "m_truth": 0})
    actual = compute_max_se_ratio(cube, StoppingRuleSpec(measure="coverage", se=0.01, level=0.5))
    assert actual == pytest.approx(np.sqrt(0.25 / 4000) / 0.01, rel=0.01)


def compute_ratio_at(x, count, is_last_batch=False, **settings):
    cube = make_inference_cube({"x": x[:, :count]}, estimators="AB"[: len(x)])
    return compute_max_se_ratio(cube, StoppingRuleSpec(measure="x", **settings), is_last_batch)


@pytest.mark.parametrize(
    ("value", "target", "count"),
    [(0.1, "se", 1000), (0.1, "relative_se", 1000), (0, "se", 1000), (0, "relative_se", 5000)],
)
def test_constant_measure_stops_once_rare_events_are_excluded(value, target, count):
    x = np.full((1, count), value)
    assert compute_ratio_at(x, count - 1, **{target: 0.01}) == np.inf
    assert compute_ratio_at(x, count, **{target: 0.01}) <= 1


@pytest.mark.parametrize("against", [None, "A"])
def test_rare_event_needs_ten_occurrences(against):
    x = np.full((2, 200), 3.0) if against is None else draw_normal(1, 200).repeat(2, 0)
    x[:, 10::20] += [[0.2], [0.7]]
    assert compute_ratio_at(x, 190, se=1, against=against) == np.inf
    assert compute_ratio_at(x, 200, se=1, against=against) < 1


@pytest.mark.parametrize("statistic", ["sd", "rmse"])
def test_second_moment_needs_1000_replications_or_the_cap(statistic):
    x = draw_normal(1, 1000)
    assert compute_ratio_at(x, 950, se=1, statistic=statistic) == np.inf
    assert compute_ratio_at(x, 950, is_last_batch=True, se=1, statistic=statistic) < 1
    assert compute_ratio_at(x, 1000, se=1, statistic=statistic) < 1


def test_quantile_beyond_the_sample_is_not_precise():
    assert compute_ratio_at(draw_normal(1, 200), 200, se=9, statistic=0.999) == np.inf


def test_tied_median_has_positive_se_ratio():
    cube = make_inference_cube({"k": [[3] * 90 + [9] * 10]})
    assert cube.dr.summary("k", "median")["se"] == 0
    assert (
        compute_max_se_ratio(cube, StoppingRuleSpec(measure="k", statistic="median", se=0.01)) > 1
    )


@pytest.mark.parametrize("is_boolean", [False, True])
def test_se_ratio_ignores_reference_estimator(is_boolean):
    x = draw_normal(2, 400) + np.array([[0], [1]])
    x = x > 0 if is_boolean else x
    until = StoppingRuleSpec(measure="x", relative_se=0.5, against="A")
    difference = 1.0 * x[1] - x[0]
    expected = stats.sem(difference) / difference.mean() / 0.5
    assert compute_max_se_ratio(
        make_inference_cube({"x": x}, estimators="AB"), until
    ) == pytest.approx(expected)


def test_se_ratio_ignores_failed_method_and_is_infinite_for_pending_one():
    cube = make_inference_cube({"x": draw_normal(4, 2, 50)}, {"n": [1, 2, 3, 4]}, "AB")
    set_fit_status(
        set_fit_status(set_fit_status(cube, 2, n=1, estimator="B"), 2, n=2), 3, n=3, estimator="B"
    )
    set_fit_status(cube, 2, n=4, estimator="B", replication=slice(2, None))
    actual = compute_max_se_ratio(cube, StoppingRuleSpec(measure="x", se=1)).values
    assert list(actual) == [pytest.approx(stats.sem(cube["x"][0, 0])), 0, np.inf, np.inf]
    assert compute_max_se_ratio(cube[["status"]], StoppingRuleSpec(measure="x", se=1))[1] == 0


def test_invalid_argument_raises_input_error():
    with pytest.raises(InputError, match="either se or relative_se"):
        parse_spec(StoppingRuleSpec, {"measure": "bias"}, "until")
    cube = make_inference_cube({"m": draw_normal(1, 20), "m_truth": 0})
    with pytest.raises(InputError, match="Did you mean 'bias'"):
        compute_max_se_ratio(cube, StoppingRuleSpec(measure="bais", se=1))
