"""Row-wise grids, the settings of scenarios, and the values that functions receive."""

import json
import operator
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import build_overrides

import denseridge as dr
from denseridge.analysis.dimensions import select_labels
from denseridge.analysis.scenarios import unstack_settings
from denseridge.config.sweep_overrides import expand_sweep
from denseridge.core.grid import remove_float_noise
from denseridge.runner.job import Job
from denseridge.runner.job_factory import prepare_job
from denseridge.storage.coordinates import merge_scenarios, to_coordinate_array

pytestmark = pytest.mark.usefixtures("working_directory")

ROWS = [{"N": 5, "T": 1}, {"N": 5, "T": 2}, {"N": 3, "T": 2}]


def run_study(generate, grid, methods=None, **settings):
    settings = {"replications": 3, "workers": 1, "progress": False, "truth": 0.0} | settings
    return dr.simulate(generate, methods or {"identity": float}, grid, **settings)


def encode_settings(rng, N, T):
    return 10 * N + T


def get_values(cube):
    return cube.estimate.isel(estimator=0, replication=0).values.tolist()


@pytest.fixture(scope="module")
def row_cube(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rows")
    run_study(encode_settings, ROWS, output=directory, analysis={"tables": [{"columns": "T"}]})
    return dr.load(directory / "results.nc").assign_attrs(directory=directory)


def test_frame_keeps_column_types_and_grows_in_any_order():
    def generate(**settings):
        n, share = settings["n"], settings["share"]
        assert len(settings) == 2
        assert (type(n), type(share)) == (int, float)
        return n + share

    frame = pd.DataFrame({"n": [2, 1, 3], "share": [0.5, 1 / 3, 1.0]})
    assert get_values(run_study(generate, frame[:2])) == [2.5, 1 + 1 / 3]
    cube = run_study(generate, frame.iloc[::-1, ::-1].reset_index(drop=True))
    assert get_values(cube) == [4, 1 + 1 / 3, 2.5]
    assert cube.n.dtype.kind == "i"
    assert len(json.loads(cube.attrs["scenarios"])["scenario"]) == 3


def test_rows_with_equal_values_of_different_types_are_distinct():
    values = [1, 1.0, True, "1", "True", (1,), [1], np.ones(1), np.ones(2), None]
    cube = run_study(lambda rng, x: hash_value(x), [{"x": value} for value in values])
    assert get_values(cube) == list(map(hash_value, values))


def hash_value(value):
    return sum(repr(value).encode())


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ([], "at least one row"),
        ([1, 2], "list of dicts"),
        ([ROWS[0], ROWS[0]], "'N=5, T=1' twice"),
        ([ROWS[0], {"N": 2}], "lacks T"),
        (pd.DataFrame([[1, 2]], columns=["N", "N"]), "columns of grid must be distinct"),
        ({"N": [1, 1.0], "T": 1}, "list of dicts"),
    ],
)
def test_invalid_grid_raises_input_error(grid, message):
    with pytest.raises(dr.InputError, match=message):
        run_study(encode_settings, grid)


def test_settings_survive_in_summaries_and_files(row_cube):
    for summary in row_cube.dr.summary("bias"), row_cube.dr.performance().sel(measure="bias"):
        assert (summary["value"] == 10 * summary["N"] + summary["T"]).all()
    directory = row_cube.attrs["directory"]
    for frame in row_cube.dr.tidy(), pd.read_csv(directory / "summary.csv"):
        bias = frame[frame["measure"] == "bias"]
        assert bias[["N", "T", "value"]].values.tolist() == [[5, 1, 51], [5, 2, 52], [3, 2, 32]]
    assert "T = 2" in (directory / "table.md").read_text()
    single = row_cube.isel(scenario=2).dr.summary("bias")
    assert (single["value"].dims, single["N"].item()) == (("estimator",), 3)


def test_scenarios_with_an_equal_object_share_a_table_row():
    rows = [{"n": n, "weights": weights} for n in (1, 2) for weights in ([1], [2])]
    cube = dr.simulate(
        lambda n, weights: n * weights[0], {"m": float}, rows, 0.0, replications=2, workers=1
    )
    table = cube.dr.table("bias", columns="n")
    assert [[entry.text for entry in row.entries] for row in table.rows] == [["1", "2"], ["2", "4"]]


def test_tables_select_and_lay_out_settings(row_cube):
    def get_rows(**settings):
        table = row_cube.dr.table("bias", **settings)
        return [[*row.labels, *(entry.text for entry in row.entries)] for row in table.rows]

    assert get_rows(columns="T") == [["3", "", "32"], ["5", "51", "52"]]
    assert get_rows(columns=["N", "T"]) == [["identity", "32", "51", "52"]]
    assert get_rows(select={"N": 3, "T": [1, 2]}) == [["N=3, T=2", "32"]]
    with pytest.raises(dr.InputError, match="No scenario"):
        get_rows(select={"N": 3, "T": 1})
    assert get_rows(columns="N", select={"T": 2}) == [["identity", "32", "52"]]
    assert [row[1] for row in get_rows(select={"N": 5}, difference_from={"T": 1})] == ["0", "1"]
    assert get_rows(select={"N": 3}, difference_from={"scenario": "N=5, T=1"})[0][1] == "-19"
    with pytest.raises(dr.InputError, match="'N=3, T=2' must have one reference"):
        row_cube.assign_coords(T=row_cube["T"].copy(data=[1, 2, 3])).dr.difference({"N": 5})


def test_replay_selects_a_scenario_by_its_settings(row_cube):
    functions = {"generate": encode_settings, "methods": {"identity": float}}
    assert dr.replay(row_cube.attrs["directory"], 0, **functions).sel(N=5, T=2).data == 52


def test_unstacking_keeps_each_scenario_and_stays_small():
    rows = [{"a": i, "b": i / 7, "c": i % 2, "d": -i} for i in range(12)]
    values = run_study(lambda rng, a, b, c, d: a, rows).dr.summary("bias")["value"]
    minimal = unstack_settings(values, ["a"], minimal=True)
    assert minimal.sel(estimator="identity").values.tolist() == list(range(12))
    full = unstack_settings(values, ["c"])
    assert full.dims == ("scenario", "c", "estimator")
    assert full.sum("scenario").values.ravel().tolist() == [30, 36]


def test_setting_named_like_an_output_or_a_summary_is_prefixed():
    grid = {"design": {"a": {"estimate": 1, "se": 2, "weights": [1]}}}
    cube = run_study(lambda rng, estimate, se, weights: 7, grid)
    assert get_values(cube) == [7]
    assert list(cube.dr.tidy())[:4] == ["design", "grid_estimate", "grid_se", "estimator"]


def test_sweep_keeps_only_the_settings_on_which_studies_agree():
    studies = [{"d": {"a": {"n": 1, "p": 2}}}, {"d": {"a": {"n": 1.0, "p": 2}, "b": {"p": 3}}}]
    assert merge_scenarios(studies) == {"d": {"a": {"p": 2}, "b": {"p": 3}}}


def test_functions_receive_grid_values_as_given():
    shares = [1e-20, 0.1 + 0.2, 1 / 3, 1 - 1e-13, 1.0]
    cube = run_study(lambda rng, share: share, {"share": shares})
    assert get_values(cube) == [1e-20, 0.3, 1 / 3, 1 - 1e-13, 1.0]
    assert get_values(cube.sel(share=[1 / 3, 0.3])) == [1 / 3, 0.3]
    assert select_labels(cube, {"share": [1.0]}).share.item() == 1


def test_only_rounding_noise_is_removed_from_ranges():
    values = remove_float_noise(np.arange(-0.995, 1, 0.01).tolist())
    assert values == [(10 * i - 995) / 1000 for i in range(200)]
    assert remove_float_noise(np.linspace(0, 1, 4).tolist())[1] == 1 / 3
    assert expand_sweep([f"a={1 / 3},1,1.0"]) == [[f"a={1 / 3}"], ["a=1"], ["a=1.0"]]


def encode_value(rng, x):
    return hash_value(x)


def test_equal_values_of_different_types_never_share_results():
    for value in 1, 1.0, True, 1:
        assert get_values(run_study(encode_value, {"x": [value]})) == [hash_value(value)]
    [directory] = Path("outputs").glob("simulate-*")
    assert get_values(dr.load(directory)) == [hash_value(1)]
    assert len(list(directory.glob("parts/*"))) == 3
    with pytest.raises(dr.InputError, match=r"grid\.x = 1, .* for 1\.0"):
        run_study(encode_value, {"x": [1.0]}, output=directory)
    run_study(encode_value, {"d": {"a": {"x": 1}}}, output="labelled")
    with pytest.raises(dr.InputError, match="scenario a"):
        run_study(encode_value, {"d": {"a": {"x": 1.0}}}, output="labelled")


def test_built_in_components_use_the_stored_type_of_a_value():
    overrides = build_overrides("study", "estimators=ar", "replications=1", "workers=1")
    prepare_job([*overrides, "grid.tau2=1.0"]).run()
    assert repr(prepare_job([*overrides, "grid.tau2=[1,2]"]).request.grid["tau2"]) == "[1.0, 2]"


def test_sweep_labels_equal_values_of_different_types_apart():
    assert to_coordinate_array([1, 1.0, True]).tolist() == ["1", "1.0", "True"]
    assert to_coordinate_array([1, 0.5, 1]).tolist() == [1, 0.5, 1]


def test_cell_that_format_2_rounded_is_kept_and_grows():
    def run_shares(shares):
        return run_study(lambda rng, share: round(share, 3), {"share": shares}, output="study")

    run_shares([0.333333333333, 1.0])
    [path] = Path("study/requests").iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    run_shares([1 / 3, 1.0])
    assert len(list(Path("study/parts").iterdir())) == 1
    run_shares([1 / 3, 1 + 1e-13])
    cube = dr.load("study")
    assert (cube.share.values.tolist(), get_values(cube)) == ([1 / 3, 1, 1 + 1e-13], [0.333, 1, 1])


@pytest.mark.parametrize(
    ("method_name", "difference"),
    [("compute_fits", "method"), ("run", "scenario"), ("run", "environment")],
)
def test_concurrent_calls_return_their_own_results(monkeypatch, method_name, difference):
    def run_call(value):
        monkeypatch.setenv("OFFSET", str(value * (difference == "environment")))
        return run_study(
            lambda rng, x: x + int(os.environ["OFFSET"]),
            {"design": {"a": {"x": value * (difference == "scenario")}}},
            {"add": partial(operator.add, value * (difference == "method"))},
        )

    method = getattr(Job, method_name)

    def run_other_call_first(*arguments, **keywords):
        monkeypatch.setattr(Job, method_name, method)
        offset = os.environ["OFFSET"]
        with ThreadPoolExecutor(1) as executor:
            cubes.append(executor.submit(run_call, 2).result())
        monkeypatch.setenv("OFFSET", offset)
        return method(*arguments, **keywords)

    cubes = []
    monkeypatch.setattr(Job, method_name, run_other_call_first)
    cubes.append(run_call(1))
    assert [cube.estimate.values.ravel().tolist() for cube in cubes] == [[2] * 3, [1] * 3]
