"""Studies that commit bd4859e stored load completely, keep their default directories, and grow."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import sklearn
import xarray as xr
from studies import count_stored_fits

import denseridge as dr

FIXTURES = Path(__file__).with_name("format_1")
DIRECTORIES = json.loads((FIXTURES / "folders.json").read_text())
run_study = runpy.run_path(str(FIXTURES / "runs.py"))["run"]


@pytest.fixture(autouse=True)
def copy_fixtures(working_directory):
    shutil.copytree(FIXTURES, working_directory, dirs_exist_ok=True)


def skip_if_environment_differs(name):
    (request, *_) = Path(DIRECTORIES[name]).rglob("requests/*.json")
    versions = json.loads(request.read_bytes())["versions"]
    if name == "installed" and versions["scikit-learn"] != sklearn.__version__:
        pytest.skip("the study was stored with another release of scikit-learn")


def assert_contains_stored_cube(cube, directory):
    stored = xr.load_dataset(FIXTURES / directory / "results.nc")
    xr.testing.assert_equal(cube[list(stored.data_vars)].sel(stored.indexes), stored)
    return stored


def count_fits(directory):
    return sum(count_stored_fits(parts.parent) for parts in Path(directory).rglob("parts"))


@pytest.mark.parametrize("directory", [*DIRECTORIES.values(), "with_failures"])
def test_study_loads_from_its_requests_and_parts(directory):
    (Path(directory) / "results.nc").unlink()
    cube = dr.load(directory)
    assert cube.status.sizes == assert_contains_stored_cube(cube, directory).status.sizes


def test_failed_missing_and_absent_statuses_are_preserved():
    cube = dr.load("with_failures")
    assert set(np.unique(cube.status)) == {0, 2, 3, 4}
    assert json.loads(cube.attrs["messages"]) == ["RuntimeError: unlucky draw"]


@pytest.mark.slow
@pytest.mark.parametrize("name", DIRECTORIES)
def test_study_grows_in_its_default_directory_without_recomputing_fits(name):
    skip_if_environment_differs(name)
    assert run_study(name, "data.end=2004-10" if name == "backtest" else "replications=3") == 0
    assert {path.as_posix() for path in Path("outputs").iterdir()} == set(DIRECTORIES.values())
    cube = dr.load(DIRECTORIES[name])
    assert cube.status.size > assert_contains_stored_cube(cube, DIRECTORIES[name]).status.size
    assert count_fits(DIRECTORIES[name]) == cube.status.size


@pytest.mark.parametrize("name", ["in_a_file", "as_objects"])
@pytest.mark.parametrize(
    "edit",
    [("SHARE = 0.5", "SHARE = 0.6"), ("abs(", "float("), ("1.0 *", "2.0 *")],
    ids=["estimator", "measure", "process"],
)
def test_edited_plugin_is_rejected(name, edit):
    skip_if_environment_differs(name)
    initial_count = count_fits(DIRECTORIES[name])
    Path("mine.py").write_text(Path("mine.py").read_text().replace(*edit))
    assert run_study(name, "replications=3", f"output={DIRECTORIES[name]}") == 2
    assert count_fits(DIRECTORIES[name]) == initial_count


def test_comment_edit_after_growth_recomputes_no_fit():
    assert run_study("in_a_file", "replications=3") == 0
    Path("mine.py").write_text(Path("mine.py").read_text() + "# a comment\n")
    assert run_study("in_a_file", "replications=4") == 0
    assert (
        count_fits(DIRECTORIES["in_a_file"]) == dr.load(DIRECTORIES["in_a_file"]).status.size == 16
    )
