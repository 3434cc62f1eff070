"""The framework imports a study type only when a config selects it."""

import subprocess
import sys

import pytest

from denseridge.core.study_types import load_driver_class

SCRIPT = """
import sys
import denseridge as dr

cube = dr.simulate(
    lambda rng, n: rng.normal(size=n),
    {"mean": lambda x: dr.Estimate(x.mean(), se=len(x) ** -0.5)},
    grid={"n": [5, 10]},
    truth=0.0,
    replications=20,
    workers=1,
    progress=False,
    output="study",
)
assert "mean" in str(cube.dr.table())
packages = ("denseridge.regression", "denseridge.forecasting", "denseridge.linalg", "numba")
print([name for name in sys.modules if name.startswith(packages)])
"""


def test_simulate_and_its_table_import_no_regression_or_forecasting_module(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1] == "[]"


@pytest.mark.parametrize(
    ("set_keys", "class_name", "stored_type"),
    [
        (["generate"], "InferenceDriver", "inference"),
        (["generate", "dgp", "data"], "InferenceDriver", "inference"),
        (["dgp"], "SimulationDriver", "simulation"),
        (["dgp", "data"], "PanelSimulationDriver", "simulation"),
        (["data"], "BacktestDriver", "backtest"),
    ],
)
def test_config_selects_driver(set_keys, class_name, stored_type):
    config = {key: {} if key in set_keys else None for key in ("generate", "dgp", "data")}
    driver_class = load_driver_class(config)
    assert (driver_class.__name__, driver_class.study_type.name) == (class_name, stored_type)
