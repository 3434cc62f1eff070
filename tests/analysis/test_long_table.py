import numpy as np
import pandas as pd
import pytest

import denseridge as dr
from denseridge import InputError

COLUMNS = {"estimate": "b", "se": "se", "estimator": "method", "replication": "run", "axes": ["n"]}


@pytest.fixture
def frame():
    index = pd.MultiIndex.from_product(
        [[50, 20], ["ols", "iv"], range(1, 31)], names=["n", "method", "run"]
    )
    rng = np.random.default_rng(0)
    columns = {"b": rng.normal(0.5, 1, len(index)), "se": rng.uniform(0.5, 1, len(index))}
    return pd.DataFrame(columns, index).reset_index()


@pytest.mark.parametrize("truth", [0.5, "theta"])
def test_performance_equals_grouped_means_and_missing_estimates_fail(frame, truth):
    frame["theta"] = 0.5 if truth == 0.5 else frame["n"] / 100
    frame.loc[[3, 4], "b"] = np.nan, np.inf
    cube = dr.import_results(frame.sample(frac=1, random_state=0), **COLUMNS, truth=truth)
    rows = frame.drop([3, 4]).eval("bias = b - theta").eval("coverage = abs(bias) < 1.959964 * se")
    for measure in ("bias", "coverage"):
        actual = cube.dr.summary(measure)["value"].to_series()
        expected = rows.groupby(["n", "method"])[measure].mean()
        np.testing.assert_allclose(actual, expected[actual.index])
    assert cube.dr.failures()[["estimator", "count"]].values.tolist() == [["ols", 2]]


def test_replications_are_paired_when_numbered_across_cells(frame):
    expected = dr.import_results(frame, **COLUMNS, truth=0)
    actual = dr.import_results(frame.eval("run = run + 100 * n"), **COLUMNS, truth=0)
    assert actual.equals(expected)


def test_cells_may_lack_a_method_or_stop_early(frame):
    cube = dr.import_results(frame.query("n == 50 or (method == 'iv' and run <= 9)"), **COLUMNS)
    assert cube.dr.summary("estimate")["used"].values.tolist() == [[0, 9], [30, 30]]


def test_parameter_column_gives_a_row_per_parameter(frame):
    frame = pd.concat([frame.assign(term="x", theta=0), frame.assign(term="n", theta=1)])
    cube = dr.import_results(frame, **COLUMNS, parameter="term", truth="theta")
    bias = cube.dr.summary("bias")["value"]
    np.testing.assert_allclose(bias.sel(parameter="x") - bias.sel(parameter="n"), 1)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: pd.concat([f, f[2:3]]), r"duplicated: \(n = 50, method = ols, run = 3\)\."),
        (lambda f: f.drop(29), r"no row for \(n = 50, method = ols, run = 30\)\."),
        (lambda f: f.drop([0, 30]), r"no row for .*ols, run = 1\), .*iv, run = 1\)\."),
        (lambda f: f.assign(n=f["n"].where(f.index != 1)), r"n is missing in .*run = 2\)"),
        (lambda f: f.assign(b="."), "estimate='b' must contain numbers"),
        (lambda f: f.assign(se=-1), r"se='se' must contain numbers in \[0"),
        (lambda f: f.drop(columns="run"), "column.*'run'"),
    ],
)
def test_invalid_table_raises_input_error(frame, edit, message):
    with pytest.raises(InputError, match=message):
        dr.import_results(edit(frame), **COLUMNS)
