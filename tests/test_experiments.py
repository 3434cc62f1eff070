"""Every simulation in conf/experiment runs and writes its tables and plots."""

import numpy as np
import pytest

import denseridge as dr
from denseridge.config.compose import ConfigSearchPath, resolve_config
from denseridge.core.status import Status
from denseridge.runner.job_factory import prepare_job

CONFIGS = {
    name: resolve_config(config)[0]
    for name in ConfigSearchPath().list_configs("experiment")
    if (config := ConfigSearchPath().compose_config([f"experiment={name}"])).get("dgp")
    and not config.get("data")  # these require a data file
}


def run_experiment(name, output_directory, *overrides):
    return dr.run(name, [f"output={output_directory}", "workers=1", "progress=false", *overrides])


def test_builtin_experiments_are_discovered():
    assert {"table1", "figure1", "figure2"} <= set(CONFIGS)


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_experiment_writes_tables_and_plots(name, tmp_path):
    grid, plots = CONFIGS[name]["grid"], CONFIGS[name]["analysis"].get("plots", [])
    overrides = [f"grid.{axis}={sorted(grid[axis])[:2]}" for axis in ("n", "p") if axis in grid]
    cube = run_experiment(name, tmp_path, "replications=3", *overrides)
    assert (cube.status == Status.OK).all(), cube.attrs["messages"]
    tables = (tmp_path / "table.md").read_text(encoding="utf-8")
    assert "|" in tables
    assert "Skipped" not in tables
    for plot in plots:
        assert (tmp_path / f"{plot['name']}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{plot['name']}.pdf").read_bytes().startswith(b"%PDF")


def test_figure1_loss_is_linear_for_pcr_and_flatter_for_ridge(tmp_path):
    overrides = "grid.tau2=[0,0.5,1]", "analysis.plots=[]"
    cube = run_experiment("figure1", tmp_path, "replications=80", *overrides)
    pcr, ridge = cube.train_loss.median("replication").sel(estimator=["PCR", "RR"]).values.T
    assert np.diff(pcr) == pytest.approx(0.48, abs=0.05)
    assert ridge == pytest.approx([0.05, 0.32, 0.44], abs=0.03)


def test_figure2_has_both_minima_at_the_optimal_penalty(tmp_path):
    overrides = "grid.tau2=[0.5,1]", "grid.penalty=[0.5,1,2,4]", "analysis.plots=[]"
    ridge = run_experiment("figure2", tmp_path, "replications=60", *overrides).sel(estimator="RR")
    for loss in (ridge.train_loss, ridge.test_risk):
        assert loss.mean("replication").idxmin("penalty").values.tolist() == [2, 1]


def test_grid_axis_selects_component():
    overrides = ["experiment=t5_errors", "grid.n=[60]", "grid.tau2=[1]"]
    processes = prepare_job(overrides).trials.source.processes
    assert [type(process.errors).__name__ for process in processes] == [
        "GarchErrors",
        "StudentErrors",
    ]
    with pytest.raises(dr.InputError, match="Unknown choice 't3'"):
        prepare_job([*overrides, "grid.errors=[t3]"])


def test_table2_correction_compares_corrected_and_plain_forecasts(synthetic_fred_file, tmp_path):
    data = f"data.path={synthetic_fred_file}", "data.start=2024-01", "grid.q=[0]"
    forecast = run_experiment("table2_correction", tmp_path, *data).forecast
    assert (forecast.sel(estimator="DRR") != forecast.sel(estimator="plain DRR")).all()
    assert "minus plain DRR" in (tmp_path / "table.md").read_text(encoding="utf-8")
