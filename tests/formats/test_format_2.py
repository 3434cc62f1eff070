"""Studies that commit 60587af stored load completely, keep their default directories, and grow.

These tests use only `dr`, the command line and the files on disk.
"""

import json
import runpy
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import denseridge as dr
from denseridge.storage.annotations import is_annotation

FIXTURES = Path(__file__).with_name("format_2")
DIRECTORIES = json.loads((FIXTURES / "directories.json").read_text())
SCRIPT = runpy.run_path(str(FIXTURES / "runs.py"))
RUNS, STORED_SIZE = SCRIPT["RUNS"], SCRIPT["STORED_SIZE"]

REQUEST_KEYS = {
    *("experiment", "kind_name", "source", "estimators", "grid", "span", "config", "scenarios"),
    *("files", "counts", "settled", "capped", "shard", "outputs", "tags", "notes", "arguments"),
    *("working_folder", "snapshot", "given_sources", "versions", "streams", "sweep"),
    *("sweep_arguments", "fixed_settings", "unswept", "refresh", "redefines", "voids", "carried"),
    *("extended", "accepted", "generation", "stamp", "format_version", "environment"),
}
PART_HEADER_KEYS = {
    *("stamp", "generation", "source", "cells", "estimators", "format_version", "variables"),
    *("vectors", "outputs", "messages"),
}
PART_RECORD_FIELDS = ("cell", "estimator", "unit", "status", "message")
MANIFEST_KEYS = {"inputs", "scripts", "checksums", "notes"}


@pytest.fixture(autouse=True)
def copy_fixtures(working_directory):
    shutil.copytree(FIXTURES, working_directory, dirs_exist_ok=True)


def load_stored_cube(directory):
    return xr.load_dataset(FIXTURES / directory / "results.nc")


def count_stored_fits(directory):
    """Return the number of records in all part files, including superseded ones."""
    count = 0
    for path in Path(directory).rglob("parts/*.npz"):
        with np.load(path) as part:
            count += len(part["records"])
    return count


def assert_stored_keys(directory):
    for path in Path(directory).rglob("requests/*.json"):
        request = json.loads(path.read_bytes())
        assert set(request) | {"environment"} == REQUEST_KEYS  # Format 2 lacks that key.
        for definition in [request["source"], *request["estimators"].values()]:
            assert {"settings", "code"} <= set(definition)
    for path in Path(directory).rglob("parts/*.npz"):
        with np.load(path) as part:
            assert set(json.loads(part["header"].tobytes())) - {"observed"} == PART_HEADER_KEYS
            assert part["records"].dtype.names == PART_RECORD_FIELDS


@pytest.mark.parametrize("name", RUNS)
def test_study_loads_from_its_requests_and_parts(name):
    directory = DIRECTORIES[name]
    Path(directory, "results.nc").unlink()
    dr.load(directory).to_netcdf("actual.nc")
    actual, expected = xr.load_dataset("actual.nc"), load_stored_cube(directory)
    assert set(expected.attrs) <= set(actual.attrs)
    actual = actual.drop_vars(filter(is_annotation, actual.data_vars)).reset_coords(drop=True)
    xr.testing.assert_identical(actual.drop_attrs(deep=False), expected.drop_attrs(deep=False))


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_study_grows_in_its_default_directory_without_recomputing_fits(name):
    directory = DIRECTORIES[name]
    stored, initial_count = load_stored_cube(directory), count_stored_fits(directory)
    RUNS[name](STORED_SIZE + 1)
    assert {path.as_posix() for path in Path("outputs").glob("[!.]*")} == set(DIRECTORIES.values())

    cube = dr.load(directory)
    is_stored = stored.status == 0
    overlap = cube[list(stored.data_vars)].sel(stored.indexes).reset_coords(drop=True)
    xr.testing.assert_equal(overlap.where(is_stored), stored.where(is_stored))
    added_count = int((cube.status == 0).sum() - is_stored.sum())
    assert count_stored_fits(directory) - initial_count == added_count > 0
    assert_stored_keys(directory)


def test_reverting_an_edited_method_computes_no_fit():
    directory = DIRECTORIES["simulate_edited"]
    initial_count = count_stored_fits(directory)
    RUNS["simulate_edited"](STORED_SIZE, midrange="estimate_midrange")
    assert count_stored_fits(directory) == initial_count
    assert (dr.load(directory).estimate_se.sel(estimator="midrange") == 0.5).all()


def test_zipped_archive_verifies():
    verification = dr.verify(shutil.make_archive("archive", "zip", base_dir="archive"), workers=1)
    assert verification.problems == []
    assert verification.compared == count_stored_fits("archive/results")


def test_new_archive_has_the_stored_manifest_keys():
    assert set(json.loads(Path("archive/archive.json").read_bytes())) <= MANIFEST_KEYS
    with zipfile.ZipFile(dr.archive(DIRECTORIES["plugin_by_name"], "new.zip")) as zip_file:
        assert set(json.loads(zip_file.read("new/archive.json"))) == MANIFEST_KEYS
