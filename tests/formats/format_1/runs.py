"""The runs behind the studies in outputs/. As a script, under commit bd4859e, it writes them."""

import json
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd

import denseridge as dr
from denseridge.cli import main

QUIET = ["workers=1", "progress=false"]
SMALL = ["grid.n=[30]", "grid.tau2=[0,1]", "replications=2"]
TABLE1 = ["experiment=table1", "dgp.p=24", *SMALL]
COMMANDS = {
    "table1": TABLE1,
    "sweep": ["-m", *TABLE1, "estimators=[drr]", "dgp/errors=garch,t5"],
    "backtest": [
        "experiment=backtest",
        "data.path=panel.csv",
        "data.target=A",
        "data.start=2004-07",
        "data.end=2004-09",
    ],
    "in_a_file": [
        "experiment=table1",
        "dgp=mine",
        "--config-dir=conf",
        *SMALL,
        "estimators=[pcr,mine.Mean]",
        "measures=[losses,mine.size]",
    ],
    "installed": [*TABLE1, "seed=1", "estimators=[sklearn.linear_model.Ridge]"],
    "by_module": [*TABLE1, "seed=2", "estimators=[denseridge.estimators.least_squares.AR]"],
}
NAMES = [*COMMANDS, "as_objects"]


def run(name, *changes):
    """Run a study into its default folder, with some overrides replaced."""
    keys = {change.partition("=")[0] for change in changes}
    usual = COMMANDS.get(name, [*SMALL, "estimators=[pcr]", "measures=[losses,__main__.size]"])
    arguments = [*(x for x in usual if x.partition("=")[0] not in keys), *changes, *QUIET]
    if name in COMMANDS:
        return main(["run", *arguments])
    script, notebook = sys.modules["__main__"], types.ModuleType("__main__")
    sys.modules["__main__"] = notebook
    try:
        exec(Path("mine.py").read_text(), vars(notebook))
        dr.run("table1", arguments, extra={"Mean": notebook.Mean()}, process=notebook.Process)
    except dr.InputError as error:
        print(error, file=sys.stderr)
        return 2
    finally:
        sys.modules["__main__"] = script
    return 0


def write_panel():
    values = np.random.default_rng(0).normal(size=(60, 10)).round(2)
    dates = pd.period_range("2000-01", periods=60, freq="M", name="date")
    pd.DataFrame(values, dates, list("ABCDEFGHIJ")).to_csv("panel.csv")


def keep_essentials(folder):
    """The requests without this machine's paths, the parts, and the cube that they gave."""
    here = str(Path.cwd())
    for path in folder.rglob("requests/*.json"):
        path.write_text(path.read_text().replace(f"{here}/", "").replace(here, "."))
    cube = dr.load(folder)
    cube.attrs["command"] = cube.attrs["command"].replace(f"{here}/", "")
    cube.to_netcdf(folder / "results.nc")
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        if path.parent.name not in ("requests", "parts") and path != folder / "results.nc":
            path.unlink()


if __name__ == "__main__":
    shutil.rmtree("outputs", ignore_errors=True)
    write_panel()
    folders = {}
    for name in NAMES:
        assert run(name) == 0
        (folders[name],) = {path.as_posix() for path in Path("outputs").iterdir()} - {
            *folders.values()
        }
        keep_essentials(Path(folders[name]))
    Path("folders.json").write_text(json.dumps(folders, indent=1) + "\n")
