"""Each study type's schema of the `analysis` section."""

import subprocess
import sys
from pathlib import Path

import pytest
from cubes import make_inference_cube, make_simulation_cube

from denseridge.analysis.export import render_terminal_output
from denseridge.analysis.settings_loader import load_analysis_settings
from denseridge.analysis.spec import AnalysisSpec
from denseridge.core.study_types import BACKTEST, INFERENCE, SIMULATION
from denseridge.errors import InputError


@pytest.mark.parametrize(
    "settings",
    [{"tabels": []}, {"statistic": 2}, {"plots": [{"name": "../x"}]}, {"plots": [{}, {}]}],
)
def test_invalid_setting_raises_validation_error(settings):
    with pytest.raises(ValueError, match="validation error"):
        AnalysisSpec.model_validate(settings)


def test_misspelled_builtin_table_suggests_name():
    with pytest.raises(InputError, match="Did you mean 'table1'"):
        load_analysis_settings(SIMULATION, {"published": "tabel1"}, [], Path)


@pytest.mark.parametrize(
    ("study_type", "settings", "message"),
    [
        (BACKTEST, {"benchmark": "AR"}, "Unknown setting 'analysis.benchmark'"),
        (BACKTEST, {"tables": [{"kind": "tests"}]}, "Unknown kind of table"),
        (BACKTEST, {"published": "table2"}, "Unknown published table"),
        (SIMULATION, {"plots": [{"panels": [{"kind": "penalty"}]}]}, "Unknown kind of plot"),
    ],
)
def test_setting_is_valid_only_for_its_study_type(study_type, settings, message):
    assert load_analysis_settings(study_type, settings, [], Path) == settings
    with pytest.raises(InputError, match=message):
        load_analysis_settings(INFERENCE, settings, [], Path)


def test_stored_settings_of_another_study_type_are_ignored():
    settings = {"benchmark": "AR", "published": "table2", "tables": [{}, {"kind": "tests"}]}
    for cube in (
        make_simulation_cube({}, **settings),
        make_inference_cube({"x": [[1, 2]]}, **settings),
    ):
        assert "Skipped table 2" in render_terminal_output(cube)


def test_validation_imports_no_heavy_library():
    code = """
import sys
from denseridge.analysis.settings_loader import load_analysis_settings
from denseridge.core.study_types import STUDY_TYPES
for study_type in STUDY_TYPES.values():
    load_analysis_settings(study_type, {"tables": [{}]}, [], None)
assert not {"pandas", "xarray", "scipy", "matplotlib", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_simulate_with_table_imports_no_other_study_type(tmp_path):
    code = """
import sys
import denseridge as dr
methods = {"mean": lambda x: x.mean()}
dr.simulate(lambda rng: rng.normal(size=3), methods, truth=0, replications=5, workers=1).dr.table()
loaded = {"denseridge.regression", "denseridge.forecasting"} & set(sys.modules)
assert not loaded, loaded
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
