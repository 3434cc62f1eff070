"""`results.nc` is an ordinary netCDF file, which is rebuilt after any modification."""

import os
from pathlib import Path

import pytest
import xarray as xr
from studies import assert_cubes_equal, run_cli, run_small_study

import denseridge as dr

pytestmark = pytest.mark.usefixtures("working_directory")

CUBE_PATH = Path("s/results.nc")


def run_study():
    methods = {"x": lambda x: {"z": x, "a": -x}}
    return dr.simulate(lambda rng: rng.normal(), methods, replications=5, workers=1, output="s")


def flip_bit(value):
    """Corrupt `value` in the cube file, and preserve the file's size and modification time."""
    content, file_stat = bytearray(CUBE_PATH.read_bytes()), CUBE_PATH.stat()
    content[content.index(value.tobytes())] ^= 1
    CUBE_PATH.write_bytes(content)
    os.utime(CUBE_PATH, ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))


@pytest.mark.parametrize("repair", [run_study, lambda: run_cli("collect", "s")])
def test_corrupt_cube_is_rebuilt(repair):
    expected = run_study()
    flip_bit(expected.z.values.flat[0])
    repair()
    assert dr.load(CUBE_PATH).equals(expected)


def test_cached_command_rebuilds_a_corrupt_cube():
    expected = run_small_study("s", "estimators=ar", "replications=2")
    flip_bit(expected.test_loss.values.flat[0])
    run_small_study("s", "estimators=ar", "replications=2")
    assert_cubes_equal(dr.load(CUBE_PATH), expected)


def test_cube_keeps_its_variable_order_and_an_appended_variable_is_backed_up():
    expected = run_study()
    assert list(xr.load_dataset(CUBE_PATH).data_vars) == list(expected.data_vars)
    xr.Dataset({"note": 1.0}).to_netcdf(CUBE_PATH, mode="a")
    run_study()
    [backup_path] = Path("s").glob("results-kept-*.nc")
    assert xr.load_dataset(backup_path).note == 1
    assert dr.load(CUBE_PATH).equals(expected)


def test_unmodified_cube_without_a_checksum_is_not_backed_up():
    run_study()
    Path("s/.cube").unlink()
    run_study()
    assert not list(Path("s").glob("results-kept-*"))


def test_cube_is_written_if_netcdf_cannot_lock_any_file(monkeypatch):
    def write_only_to_memory(cube, path=None, to_netcdf=xr.Dataset.to_netcdf, **options):
        if path is not None:
            raise PermissionError(path)
        return to_netcdf(cube, **options)

    monkeypatch.setattr(xr.Dataset, "to_netcdf", write_only_to_memory)
    expected = run_study()
    assert dr.load(CUBE_PATH).equals(expected)
