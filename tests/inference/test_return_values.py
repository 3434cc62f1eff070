import time
from collections import namedtuple
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from studies import assert_cubes_equal

import denseridge as dr
from denseridge.core.records import Record
from denseridge.inference.return_values import add_result
from denseridge.storage.labelled_vectors import align_vector_labels

pytestmark = pytest.mark.usefixtures("working_directory")

COEFFICIENTS = pd.Series({"x": 2.0, "z": 5.0})


def simulate(generate, methods, **settings):
    defaults = {"replications": 4, "workers": 1, "progress": False}
    return dr.simulate(generate, methods, **defaults | settings)


def record_result(result, truth=None):
    record = Record(cell=0, estimator=0)
    add_result(record, result, truth)
    return record


def draw_coefficients(rng):
    return COEFFICIENTS + rng.normal(0, 0.01, 2)


def test_labels_are_matched_across_methods_replications_runs_and_truth():
    def shuffle(series, rng):
        return dr.Estimate(series.sample(frac=1, random_state=rng), se=COEFFICIENTS)

    settings = {"truth": COEFFICIENTS[::-1], "output": "s"}
    simulate(draw_coefficients, {"xz": dr.Estimate}, **settings)
    methods = {
        "shuffle": shuffle,
        "named": lambda series: {"z": series.z},
        "extra": lambda series: dr.Estimate({"w": 1.0, "x": series.x}),
    }
    simulate(draw_coefficients, methods, **settings)
    cube = dr.load("s")
    assert list(cube.parameter) == ["x", "z", "w"]
    assert set(cube.data_vars) == {"estimate", "estimate_se", "estimate_truth", "status", "message"}
    assert (cube.status == 0).all()
    assert abs(cube.estimate - cube.estimate_truth).max() < 0.1
    assert cube.estimate.count("replication").values.tolist() == [
        [4, 4, 0],
        [4, 4, 0],
        [0, 4, 0],
        [4, 0, 4],
    ]
    assert (cube.estimate_se.sel(estimator="shuffle", parameter=["x", "z"]) == [2, 5]).all()
    assert list(cube.dr.performance().parameter) == ["x", "z", "w"]
    assert_cubes_equal(xr.load_dataset("s/results.nc"), cube)


def test_labelled_and_unlabelled_vectors_are_never_matched_by_position():
    methods = {"series": lambda s: {"b": s[::-1]}, "array": lambda s: {"b": s.to_numpy()}}
    cube = simulate(draw_coefficients, methods)
    assert list(cube.b_index) == ["z", "x", "0", "1"]
    assert cube.b.count("replication").values.tolist() == [[4, 4, 0, 0], [0, 0, 4, 4]]


def test_sweep_aligns_labels_across_studies():
    def make_cube(labels):
        values = [[[COEFFICIENTS[label] for label in labels]]]
        dims = ["estimator", "replication", "parameter"]
        return xr.Dataset({"b": (dims, values), "status": (dims[:2], [[0]])}, {dims[2]: labels})

    cubes, coords = align_vector_labels([make_cube(["z"]), make_cube(["x", "z"])])
    assert coords == {"parameter": ["z", "x"]}
    np.testing.assert_equal([cube.b.values.ravel() for cube in cubes], [[5, np.nan], [5, 2]])


@pytest.mark.parametrize("is_clustered", [False, True])
def test_statsmodels_result_gives_all_components(is_clustered):
    from statsmodels.regression.linear_model import OLS

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["x", "z", "y"])
    options = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(20) % 5}, "use_t": True}
    fit = OLS(frame.y, frame[["x", "z"]]).fit(**options if is_clustered else {})
    values = record_result(fit, {"z": 1}).values
    roles = ["", "_se", "_p_value", "_lower", "_upper", "_df", "_level", "_truth"]
    expected = [fit.params.z, fit.bse.z, fit.pvalues.z, *fit.conf_int().loc["z"]]
    expected += [4 if is_clustered else 18, 0.95, 1]
    assert [values[f"estimate{role}[z]"] for role in roles] == expected
    assert record_result({"ols": fit}, {"z": 1}).values["ols_truth[z]"] == 1


def test_scipy_test_result_gives_a_p_value_and_a_statistic():
    result = stats.ttest_1samp([1.0, 2.0, 4.0], 0)
    expected = {"estimate_p_value": result.pvalue, "estimate_statistic": result.statistic}
    assert record_result(result, 0.0).values == expected
    assert record_result({"t": result}).values["t_p_value"] == result.pvalue


def test_data_frame_with_component_columns_is_an_estimate():
    frame = pd.DataFrame({"estimate": COEFFICIENTS, "lower": 0.0, "upper": [3.0, 6.0]})
    values = record_result(frame, {"z": 4}).values
    assert [values[f"estimate{role}[z]"] for role in ("", "_upper", "_truth")] == [5, 6, 4]


DISJOINT_ROWS, SKEWED_ROWS = np.array([[1.5, 2.5], [4, 6]]), np.array([[1, 7], [4.5, 5.5]])
LIMITS_FRAME = pd.DataFrame(DISJOINT_ROWS, index=["x", "z"])


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        *[(rows, rows) for rows in (DISJOINT_ROWS, SKEWED_ROWS)],
        *[(rows.T, rows) for rows in (DISJOINT_ROWS, SKEWED_ROWS)],
        (tuple(SKEWED_ROWS.T), SKEWED_ROWS),
        (DISJOINT_ROWS.tolist(), DISJOINT_ROWS),
        (list(map(tuple, SKEWED_ROWS)), SKEWED_ROWS),
        (np.array([[1.6, 2.5], [4, 6.25]]), [[1.6, 2.5], [4, 6.25]]),  # centred on the log scale
        (np.array([[np.nan, np.nan], [4, 6]]), [[np.nan, np.nan], [4, 6]]),
        (LIMITS_FRAME[::-1], DISJOINT_ROWS),
        (LIMITS_FRAME.T, DISJOINT_ROWS),
        (pd.DataFrame(DISJOINT_ROWS), DISJOINT_ROWS),
        ((LIMITS_FRAME[0][::-1], LIMITS_FRAME[1]), DISJOINT_ROWS),
        ((0, [3, 6]), [[0, 3], [0, 6]]),
    ],
)
def test_limits_are_assigned_to_their_parameters(interval, expected):
    values = record_result(dr.Estimate(COEFFICIENTS, interval=interval)).values
    actual = [[values[f"estimate_{side}[{p}]"] for side in ("lower", "upper")] for p in "xz"]
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize(
    ("result", "truth", "message"),
    [
        (dr.Estimate(COEFFICIENTS), [2, 5], "has the labels x, z, so truth must be"),
        (COEFFICIENTS, [2, 5], "has the labels x, z, so truth must be"),
        (dr.Estimate([2, 5]), COEFFICIENTS, "must return a dict or a Series"),
        ({"b": dr.Estimate([2, 5])}, {"b": COEFFICIENTS}, "truth has the labels x, z"),
        (dr.Estimate(COEFFICIENTS), {"a": 1, "b": 2}, "truth of estimate lacks the labels x, z"),
        (dr.Estimate(COEFFICIENTS, se={"x": 1}), None, "se of estimate lacks the labels z"),
        (dr.Estimate(COEFFICIENTS[["x", "x"]]), None, "must have unique labels"),
        ({"ate": dr.Estimate(1.0)}, {"effect": 0}, "do not match the outputs ate"),
        ({"ate": 1.0, "b": 1.0}, {"ATE": 0, "b": 0}, "do not match the outputs ate"),
        (dr.Estimate(1.0, interval=(2.0, 0.0)), None, "must have lower <= upper"),
        (dr.Estimate([1, 1, 1], interval=([0, 2, 0], 1)), None, "must have lower <= upper"),
        (dr.Estimate(1.0, interval=(0, 2), level=90), None, "between 0 and 1, got 90"),
        (np.ma.masked, None, "estimate is NaN"),
    ],
)
def test_ambiguous_or_invalid_result_raises_an_error(result, truth, message):
    with pytest.raises(ValueError, match=message):
        record_result(result, truth)


@pytest.mark.parametrize("convert", [np.array, list])
def test_ambiguous_limits_in_one_replication_stop_the_run(convert):
    def get_estimate(x):
        return dr.Estimate([2, 5], interval=convert([(1, 2.5 if x > 0 else 7), (4, 9)]))

    with pytest.raises(dr.InputError, match="2 × 2 array"):
        simulate(lambda rng: rng.normal(), [get_estimate], replications=20)


def test_quantile_frame_has_a_column_for_each_parameter():
    limits = pd.DataFrame([[1.0, 4.0], [2.5, 9.0]]).quantile([0.0, 1.0])
    values = record_result(dr.Estimate([2, 5], interval=limits)).values
    assert values["estimate_lower"].tolist() == [1, 4]


def test_integer_labels_are_matched_even_if_they_equal_the_default_index():
    for index in [0, 1], [1, 0]:
        values = record_result(pd.Series([2.0, 5.0])[index], {"0": 1, "1": 4}).values
        assert (values["estimate[1]"], values["estimate_truth[1]"]) == (5, 4)


def test_empty_selection_is_not_a_failure():
    empty = COEFFICIENTS[COEFFICIENTS > 9]
    assert record_result(empty, COEFFICIENTS).values == {}
    for truth in COEFFICIENTS, {"b": COEFFICIENTS}:
        assert record_result({"b": dr.Estimate(empty), "size": 0}, truth).values == {"size": 0}


def test_named_tuple_with_a_p_value_keeps_its_other_fields():
    result = namedtuple("Result", ["slope", "pvalue"])(2.0, 0.5)
    assert record_result(result).values["estimate"].tolist() == [2, 0.5]


def test_masked_entry_is_nan():
    record = record_result(np.ma.masked_greater([1, 999], 100))
    np.testing.assert_equal(record.values["estimate"], [1, np.nan])


def test_not_applicable_is_neither_a_failure_nor_a_warning():
    methods = {
        "result": lambda x, n: x[0] if n > 1 else dr.NOT_APPLICABLE,
        "output": lambda x: {"a": dr.NOT_APPLICABLE, "b": [1.0, dr.NOT_APPLICABLE]},
        "component": lambda x: dr.Estimate(x[0], se=dr.NOT_APPLICABLE),
    }
    cube = simulate(lambda rng, n: rng.normal(size=n), methods, grid={"n": [1, 2]}, truth=0)
    assert (cube.status == 0).all()
    assert cube.estimate.count("replication").values.tolist() == [[0, 0, 4], [4, 0, 4]]
    assert cube.b.count() == 8


def test_partial_fixes_a_value_and_a_replaced_default_gets_a_note():
    def get_sigma(data, sigma):
        return sigma

    methods = {"fixed": partial(get_sigma, sigma=1), "default": lambda data, sigma=1: sigma}
    cube = simulate(lambda sigma: sigma, methods, grid={"sigma": [3]})
    assert cube.estimate.mean("replication").values.tolist() == [[1, 3]]
    assert "replaces the default of sigma in default." in cube.attrs["notes"]


def test_timing_beside_a_deterministic_output_only_warns(caplog):
    def get_sign(x, n):
        return {"sign": x > 0 if n > 1 else dr.NOT_APPLICABLE, "clock": time.perf_counter()}

    cube = simulate(lambda rng: rng.normal(), {"m": get_sign}, grid={"n": [1, 2]})
    assert (cube.status == 0).all()
    assert "The output clock of m differs" in caplog.text
