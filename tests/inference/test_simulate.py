import json
import random
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import assert_cubes_equal, count_stored_fits, run_cli, run_small_study

import denseridge as dr
from denseridge.core.streams import create_hashed_generator

pytestmark = pytest.mark.usefixtures("working_directory")


def generate(rng, n, sigma=1):
    return rng.normal(0, sigma, n)


def mean(x):
    return dr.Estimate(x.mean(), se=x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)


def simulate(methods, generate=generate, **settings):
    defaults = {"grid": {"n": [3, 5]}, "replications": 20, "workers": 1, "progress": False}
    return dr.simulate(generate, methods, **defaults | settings)


def test_cube_matches_a_direct_computation():
    cube = simulate({"t": mean}, grid={"n": np.array([5, 3]), "sigma": (1, 2.5)}, truth=0, seed=7)
    assert cube.estimate.dims == ("n", "sigma", "estimator", "replication")
    for n, sigma, replication in [(3, 1, 0), (5, 2.5, 19)]:
        expected = mean(generate(create_hashed_generator(7, replication, b"data"), n, sigma))
        actual = cube.sel(n=n, sigma=sigma, replication=replication).squeeze()
        assert (actual.estimate, actual.estimate_se, actual.estimate_df) == (
            expected.value,
            expected.se,
            n - 1,
        )
    assert (cube.estimate_truth == 0).all()


def test_hashed_generator_reproduces_version_1_draws():
    rng = create_hashed_generator(0, 0, b"data")
    assert [rng.random(), rng.spawn(2)[1].random()] == [0.272384405300801, 0.021598611196700368]


def test_returned_mapping_stores_numbers_booleans_vectors_and_estimates():
    def method(x):
        return {"top": x.max(), "sign": x[0] > 0, "sorted": np.sort(x), "a": x[0], "b": mean(x)}

    cube = simulate([method], truth=lambda n, data: {"a": data[0], "b": n}, output="s")
    assert cube.sign.attrs["statistic"] == "mean"
    assert cube["sorted"].dims[-1] == "sorted_index"
    assert cube["sorted"].count("sorted_index").max("replication").values.ravel().tolist() == [3, 5]
    assert cube["sorted"].max("sorted_index").equals(cube.top)
    assert cube.a.equals(cube.a_truth)
    assert (cube.b_truth == cube.n).all()
    assert list(cube.dr.performance().parameter) == ["a", "b"]
    assert_cubes_equal(xr.load_dataset("s/results.nc"), cube)


def test_results_are_independent_of_worker_count_and_other_methods():
    def mutate_input(frame, rng):
        frame["x"] *= rng.random() + np.random.rand() + random.random()  # noqa: NPY002
        return frame["x"].sum()

    def draw(rng, n):
        return pd.DataFrame({"x": rng.normal(size=n) + np.random.randn()})  # noqa: NPY002

    methods = {"mutate_input": mutate_input, "first": lambda frame: frame.x[0]}
    combined_cube = simulate(methods, draw, workers=2, output="both")
    for label, method in methods.items():
        single_method_cube = simulate({label: method}, draw, grid={"n": [5]}, output=label)
        assert_cubes_equal(single_method_cube, combined_cube.sel(n=[5], estimator=[label]))
    assert combined_cube.estimate.std("replication").min() > 0


def test_nondeterministic_code_raises_input_error_and_stores_nothing():
    history = []
    nondeterministic_methods = {
        "unseeded": lambda x: np.random.default_rng().choice(x) + np.random.default_rng().random(),
        "stateful": lambda x: history.append(x[0]) or sum(history),
    }
    for label, method in nondeterministic_methods.items():
        with pytest.raises(dr.InputError, match=f"{label} gave two different values"):
            simulate({label: method}, output=label)
        assert not Path(label).exists()
    # The data vary between calls only in the second cell.
    with pytest.raises(dr.InputError, match="the process draws from an unseeded"):
        simulate([mean], lambda rng, n: (n - 3) * np.random.default_rng().random(n))


def test_determinism_check_ignores_a_timing_returned_with_an_estimate():
    assert (simulate({"t": lambda x: {"m": mean(x), "clock": time.time() % 1}}).status == 0).all()


def test_all_nan_outputs_fail_and_some_nan_outputs_warn():
    methods = {
        "all_nan": lambda x: np.nan if x[0] > 0 else 1.0,
        "some_nan": lambda x: {"x": x[0], "y": np.nan if x[0] > 0 else 1.0},
    }
    cube = simulate(methods)
    is_positive = cube.x.sel(estimator="some_nan", drop=True) > 0
    assert cube.status.sel(estimator="all_nan", drop=True).equals(2 * is_positive)
    assert cube.status.sel(estimator="some_nan", drop=True).equals(1 * is_positive)


def test_default_directory_recomputes_only_the_edited_method():
    first = simulate({"t": mean, "x": lambda x: x[0]})
    edited = simulate({"t": mean, "x": lambda x: -x[0]}, replications=10)
    assert edited.estimate.sel(estimator="x").equals(-first.estimate.sel(estimator="x")[..., :10])
    [study_directory] = Path("outputs").iterdir()
    assert count_stored_fits(study_directory) == 80 + 20


def test_new_scenario_extends_the_study_and_changed_scenario_raises_input_error():
    small, large = {"n": 3, "sigma": np.array([1, 2, 3])}, {"n": 5, "sigma": 2}
    simulate([mean], grid={"design": {"small": small}}, output="s")
    cube = simulate([mean], grid={"design": {"small": small, "large": large}}, output="s")
    assert list(cube.design) == ["small", "large"]
    assert count_stored_fits(Path("s")) == 40
    plain = simulate([mean], grid={"n": [5], "sigma": [2]})
    assert np.array_equal(cube.estimate.sel(design="large").squeeze(), plain.estimate.squeeze())
    with pytest.raises(dr.InputError, match=r"scenario small of grid\.design differs"):
        simulate([mean], grid={"design": {"small": small | {"sigma": np.ones(3)}}}, output="s")


def test_regression_study_accepts_scenarios():
    scenarios = "+grid.design={a:{n:30,p:24},b:{n:20,p:40}}"
    cube = run_small_study(
        "s", "~grid.n", scenarios, "dgp.n=${grid.design.n}", "dgp.p=${grid.design.p}"
    )
    assert np.array_equal(
        cube.test_loss.sel(design="a"), run_small_study("plain").test_loss.sel(n=30)
    )


def test_yaml_study_supports_sweep_and_replay(capsys):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(
        "# @package _global_\n"
        "generate: {_target_: study.generate, sigma: 1}\n"
        "estimators: [study.head]\n"
        "truth: study.truth\n"
        "grid: {n: [3, 5]}\n"
        "replications: 20\n"
    )
    Path("study.py").write_text(
        "def generate(rng, n, sigma): return rng.normal(0, sigma, n)\n"
        "def head(x, n): return x[: n - 1]\n"
        "def truth(n): return [0] * (n - 1)\n"
    )
    sweep = ["-m", "experiment=mine", "-cd", "conf", "generate.sigma=1,2", "workers=1", "output=s"]
    assert run_cli("run", *sweep) == 0
    assert "bias" in capsys.readouterr().out
    cube = dr.load("s")
    assert cube.estimate.dims == (
        "generate_sigma",
        "n",
        "estimator",
        "replication",
        "estimate_index",
    )
    assert np.array_equal(2 * cube.estimate[0], cube.estimate[1], equal_nan=True)
    cell = dr.replay(next(Path("s").glob("generate_sigma-2*")), 4).sel(n=5)
    assert np.array_equal(cell.data[:4], cube.estimate.sel(n=5, replication=4)[1, 0])


UNTIL = {"grid": {"n": [4, 25]}, "truth": 0, "until": {"measure": "bias", "se": 0.015}}


@pytest.mark.slow
def test_until_stops_each_cell_at_its_first_precise_batch_with_or_without_shards():
    cube = simulate([mean], replications=5000, output="s", **UNTIL)
    batch_ends = np.array([100, 150, 200, 250, 350, 450, 600, 750, 950, 1200, 1500, 1900])
    for x in simulate([mean], grid=UNTIL["grid"], replications=1900).estimate.squeeze():
        is_precise = [float(x[:k].std(ddof=1)) / k**0.5 <= 0.015 for k in batch_ends]
        assert cube.estimate.sel(n=int(x.n)).count() == batch_ends[is_precise][0]
    assert count_stored_fits(Path("s")) == cube.estimate.count()
    request_count = len(list(Path("s/requests").iterdir()))
    assert_cubes_equal(simulate([mean], replications=5000, output="s", **UNTIL), cube)
    assert len(list(Path("s/requests").iterdir())) == request_count

    simulate([mean], replications=5000, output="shards", shard=(1, 2), **UNTIL)
    assert run_cli("status", "shards") == 1
    simulate([mean], replications=5000, output="shards", shard=(0, 2), workers=2, **UNTIL)
    assert run_cli("status", "shards") == 0
    assert_cubes_equal(dr.load("shards"), cube)


def test_until_reports_cells_that_reach_the_replication_limit():
    [note] = json.loads(simulate([mean], replications=420, **UNTIL).attrs["notes"])
    assert note.endswith("cap of 420 replications: n=4.")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": {"m": [3]}}, "generate requires the parameter 'n', which is not in the grid"),
        ({"grid": {"n": [3], "rho": [0]}}, "no function has a parameter named rho"),
        ({"grid": {"n": [3], "d": {"a": {"n": 4}}}}, "sets n twice"),
        ({"grid": {"d": {"a": {"n": 4}, "b": {"sigma": 2}}}}, "lacks sigma"),
        ({"grid": {"n": [len]}}, "use scenarios"),
        ({"methods": {"t": 3}}, "t must be a function"),
        ({"methods": {"t": lambda: 0}}, "take the data"),
        ({"methods": {}}, "no estimators"),
        ({"truth": {"a": "b"}}, "truth must be a number"),
        ({"until": {"measure": "bias"}}, "se"),
        ({"until": 0.01}, "until"),
        ({"shard": 1}, "shard must be a pair"),
        ({"time_limit": 0}, "time_limit = 0"),
    ],
)
def test_invalid_argument_raises_input_error_before_any_file_is_written(settings, message):
    with pytest.raises(dr.InputError, match=message):
        simulate(**{"methods": [mean]} | settings)
    assert not any(Path().iterdir())
