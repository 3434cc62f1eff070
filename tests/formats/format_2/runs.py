"""The runs behind the studies in this directory, which commit 60587af wrote in format 2.

To write them, copy this file and plugin.py to an empty directory and run `python runs.py` there
under that commit. Never rewrite them with later code: they stand for users' existing studies.
"""

import hashlib
import json
import runpy
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import denseridge as dr
from denseridge.cli import main

EXECUTION = ["workers=1", "progress=false"]
SMALL_GRID = ["dgp.p=24", "grid.n=[30]", "grid.tau2=[1]"]
PANEL_DATA = ["data.path=panel.csv", "data.target=A"]
NO_PLOTS = "analysis.plots=[]"


def run_experiment(experiment, *overrides, **objects):
    dr.run(experiment, [*overrides, *EXECUTION], **objects)


def run_simulation(methods, **options):
    """`methods` maps labels to the names of functions in plugin.py."""
    plugin = runpy.run_path("plugin.py")
    functions = {label: plugin[name] for label, name in methods.items()}
    options = {"grid": {"n": [5, 20]}, "truth": 0.0, "workers": 1, "progress": False} | options
    dr.simulate(plugin["generate_sample"], functions, **options)


def run_table1(size):
    run_experiment("table1", *SMALL_GRID, f"replications={size}")


def run_sweep(size):
    overrides = [*SMALL_GRID, "estimators=[pcr]", "dgp/errors=garch,t5", f"replications={size}"]
    assert main(["run", "-m", "experiment=table1", *overrides, *EXECUTION]) == 0


def run_backtest(size):
    dates = ["data.start=2004-07", f"data.end=2004-{6 + size:02d}"]
    estimators = "estimators=[ar,random_walk,blend,ar_bic,target_factors]"
    run_experiment("backtest", *PANEL_DATA, *dates, estimators, NO_PLOTS)


def run_panel(size):
    overrides = ["grid.nonzero_share=[0.5]", "dgp.signal_to_noise=1", "n_factors=1", NO_PLOTS]
    run_experiment("panel", *PANEL_DATA, *overrides, "estimators=[pcr]", f"replications={size}")


def run_plugin_by_name(size):
    estimators = "estimators=[ar,plugin.ShrunkMean]"
    measures = "measures=[losses,coefficients,plugin.measure_intercept]"
    run_experiment("table1", *SMALL_GRID, "seed=1", estimators, measures, f"replications={size}")


def run_plugin_in_memory(size):
    extra = {"ShrunkMean": runpy.run_path("plugin.py")["ShrunkMean"]()}
    overrides = [*SMALL_GRID, "seed=2", "estimators=[ar]", f"replications={size}"]
    run_experiment("table1", *overrides, extra=extra)


def run_simulate(size):
    scenarios = {"design": {"small": {"n": 5}, "large": {"n": 20}}}
    methods = {"mean": "estimate_mean", "lags": "summarize_lags"}
    run_simulation(methods, grid=scenarios, replications=size)


def run_simulate_edited(size, midrange="estimate_midrange_edited", **options):
    methods = {"mean": "estimate_mean", "midrange": midrange}
    run_simulation(methods, seed=1, replications=size, **options)


def run_simulate_until(size):
    """At size 2, the cell n=20 stops after 100 replications and n=5 reaches the cap of 150."""
    until = {"measure": "bias", "se": 0.028}
    run_simulation({"mean": "estimate_mean"}, seed=2, replications=50 + 50 * size, until=until)


# Each function runs one study in its default directory. `size` sets the replication or date count.
RUNS = {
    "table1": run_table1,
    "sweep": run_sweep,
    "backtest": run_backtest,
    "panel": run_panel,
    "plugin_by_name": run_plugin_by_name,
    "plugin_in_memory": run_plugin_in_memory,
    "simulate": run_simulate,
    "simulate_edited": run_simulate_edited,
    "simulate_until": run_simulate_until,
}
STORED_SIZE = 2


def write_panel():
    values = np.random.default_rng(0).normal(size=(60, 10)).round(2)
    dates = pd.period_range("2000-01", periods=60, freq="M", name="date")
    pd.DataFrame(values, dates, list("ABCDEFGHIJ")).to_csv("panel.csv")


def strip_study(directory):
    """Keep the requests without absolute paths, the parts, and the cube that they give."""
    cwd = str(Path.cwd())
    for path in directory.rglob("requests/*.json"):
        path.write_text(path.read_text().replace(f"{cwd}/", "").replace(cwd, "."))
    for path in [path for path in directory.rglob("*") if path.is_file()]:
        if path.parent.name not in ("requests", "parts"):
            path.unlink()
    cube = dr.load(directory)
    cube.attrs["command"] = cube.attrs["command"].replace(f"{cwd}/", "")
    cube.to_netcdf(directory / "results.nc")


def write_archive():
    """Write archive/: an unpacked archive, reduced to the files that `dr.verify` reads."""
    overrides = ["data.start=2004-07", "data.end=2004-08", "estimators=[ar,plugin.ShrunkMean]"]
    run_experiment("backtest", *PANEL_DATA, *overrides, NO_PLOTS, "output=study")
    with zipfile.ZipFile(dr.archive("study", "archive.zip")) as packed:
        packed.extractall("unpacked")
    (source,) = Path("unpacked").iterdir()
    root = Path("archive")
    for name in ("results", "work"):
        shutil.copytree(source / name, root / name)
    strip_study(root / "results")
    manifest = json.loads((source / "archive.json").read_text())
    manifest["checksums"] = {
        name: hashlib.sha256((root / name).read_bytes()).hexdigest()
        for name in manifest["checksums"]
        if (root / name).is_file()
    }
    (root / "archive.json").write_text(json.dumps(manifest, indent=1) + "\n")
    Path("archive.zip").unlink()
    for name in ("study", "unpacked"):
        shutil.rmtree(name)


def write_fixtures():
    write_panel()
    directories = {}
    for name, run_study in RUNS.items():
        if name == "simulate_edited":  # its request history: the original, an edit, a refresh
            run_study(STORED_SIZE, midrange="estimate_midrange")
            run_study(STORED_SIZE)
            run_study(STORED_SIZE, refresh=["mean"])
        else:
            run_study(STORED_SIZE)
        existing = {path.as_posix() for path in Path("outputs").glob("[!.]*")}
        (directories[name],) = existing - set(directories.values())
        strip_study(Path(directories[name]))
    Path("directories.json").write_text(json.dumps(directories, indent=1) + "\n")
    write_archive()


if __name__ == "__main__":
    write_fixtures()
