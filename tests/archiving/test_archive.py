"""Archives rebuild their study in any location, and `verify` detects changed files and results."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from studies import (
    assert_cubes_equal,
    build_overrides,
    run_cli,
    run_small_study,
    snapshot_directory,
)

import denseridge as dr
from denseridge.archiving import rebuild_archive

FORMAT_1 = Path(__file__).parents[1] / "formats" / "format_1"
PLUGIN_SOURCE = """
import numpy as np
import denseridge as dr

class Mine:
    def __init__(self, path="level.txt"):
        self.level = float(np.loadtxt(path))

    def solve(self, design, y, lags):
        from kit.tools import scale
        return dr.Fit(coef=np.zeros(design.p), intercept=scale(y.mean()) + self.level)
"""
AR_OVERRIDES = ["estimators=[ar]", "replications=3"]


@pytest.fixture(autouse=True)
def project(working_directory, monkeypatch):
    """Create and enter a project directory with a plug-in, its helper module, data and config."""
    files = {
        "mine.py": PLUGIN_SOURCE,
        "kit/tools.py": "def scale(x): return 2 * x",
        "level.txt": "1",
        "private.txt": "never named",
        "conf/estimator/own.yaml": "_target_: mine.Mine",
    }
    for name, text in files.items():
        (path := working_directory / "project" / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_text(text)
    monkeypatch.chdir("project")
    # Rendering the report is slow. The rebuild.py subprocess still tests it.
    monkeypatch.setattr("denseridge.archiving.rebuild.render_report", lambda cube: "")
    return Path.cwd()


def archive_and_delete_project(study_directory):
    """Archive `study_directory`, delete the project, and return the unpacked archive's root."""
    project, archive_path = Path.cwd(), dr.archive(study_directory, "../study.zip").resolve()
    os.chdir("..")
    shutil.rmtree(project)
    shutil.unpack_archive(archive_path, "unpacked")
    return Path("unpacked/study").resolve()


def rebuild_and_load(root):
    """Delete the archived part files, rebuild the study, and return its cube."""
    for parts_directory in root.glob("results/**/parts"):
        shutil.rmtree(parts_directory)
    rebuild_archive(root, workers=1)
    return dr.load(root / "rebuilt")


@pytest.mark.slow
def test_archive_reproduces_a_study_of_several_requests(project, capsys):
    overrides = [*AR_OVERRIDES[1:], "--config-dir=conf", "estimators=[ar,own]"]
    run_small_study("a", *overrides)
    Path("kit/tools.py").write_text("def scale(x): return 3 * x")
    run_small_study("a", *overrides, "refresh=own", "grid.tau2=[1,2]")
    run_small_study("a", "estimators=ar", "replications=5", "measures=[losses]")
    Path("kit/tools.py").write_text("def scale(x): return 4 * x")  # never run
    expected, initial_files = dr.load("a"), snapshot_directory(Path("a"))
    assert run_cli("archive", "a", "--output", "../study.zip") == 0
    assert "includes the data that the runs refer to: level.txt" in capsys.readouterr().out
    assert snapshot_directory(Path("a")) == initial_files
    root = archive_and_delete_project("a")
    assert not any(
        str(project).encode() in content for content in snapshot_directory(root).values()
    )
    assert {
        path.relative_to(root / "work").as_posix() for path in snapshot_directory(root / "work")
    } == {
        "mine.py",
        "kit/tools.py",
        "level.txt",
        "conf/estimator/own.yaml",
    }
    assert "3 * x" in (root / "work/kit/tools.py").read_text()
    pins = dict(line.split("==") for line in (root / "requirements.txt").read_text().split())
    assert pins["numpy"] == np.__version__
    assert {"lazy-loader", "llvmlite"} < pins.keys()
    assert run_cli("verify", "study.zip", "--workers=1") == 0
    assert_cubes_equal(rebuild_and_load(root), expected)
    assert (root / "rebuilt/table.tex").read_text() == (root / "results/table.tex").read_text()


@pytest.mark.slow
def test_rebuild_script_runs_the_archived_package():
    # The package's copy would compile each numba kernel again, so this study uses none.
    Path("draws.py").write_text("def draw(rng): return rng.normal()\ndef keep(x): return x")
    Path("conf/experiment").mkdir()
    Path("conf/experiment/draws.yaml").write_text(
        "# @package _global_\n{generate: draws.draw, estimators: [draws.keep], replications: 3}"
    )
    expected = dr.run("draws", ["output=a", "workers=1"], config_dir="conf")
    root = archive_and_delete_project("a")
    shutil.rmtree(root / "results/parts")
    with (root / "denseridge/__init__.py").open("a") as file:
        file.write("open('imported', 'w').close()")
    subprocess.run([sys.executable, root / "rebuild.py", "rebuilt", "--workers=1"], check=True)
    assert_cubes_equal(dr.load("rebuilt"), expected)
    assert "</html>" in Path("rebuilt/report.html").read_text()
    assert Path("imported").exists()


def test_sharded_sweep_verifies_and_rebuilds():
    shards = ["shard.count=2", "shard.index=0,1"]
    assert (
        run_cli("run", "-m", *build_overrides("a", *AR_OVERRIDES, *shards, "dgp/errors=garch,t5"))
        == 0
    )
    expected = dr.load("a")
    root = archive_and_delete_project("a")
    assert dr.verify(root, workers=1).compared == expected.status.size
    assert_cubes_equal(rebuild_and_load(root), expected)


@pytest.mark.slow
def test_backtest_with_data_outside_the_project_verifies_and_rebuilds(capsys):
    data_path = Path(shutil.copy(FORMAT_1 / "panel.csv", "..")).resolve()
    overrides = [
        f"data.path='{data_path}'",
        "data.target=A",
        "data.start=2004-10",
        "estimators=[ar]",
    ]
    expected = dr.run("backtest", [*overrides, "~analysis.plots", "workers=1", "output=a"])
    assert run_cli("archive", "a", "--no-data") == 0
    assert f"It omits {data_path}" in capsys.readouterr().out
    assert not any(name.endswith("panel.csv") for name in zipfile.ZipFile("a.zip").namelist())
    root = archive_and_delete_project("a")
    assert "work/inputs/1/panel.csv" in (root / "README.md").read_text()
    data_path.unlink()
    assert dr.verify(root, workers=1)
    assert_cubes_equal(rebuild_and_load(root), expected)


def test_format_1_archive_requires_unedited_source_on_disk(project):
    shutil.copytree(FORMAT_1, project, dirs_exist_ok=True)
    study_directory = json.loads(Path("folders.json").read_text())["in_a_file"]
    expected, source = dr.load(study_directory), Path("mine.py").read_text()
    Path("mine.py").write_text(source.replace("0.5", "0.6"))
    with pytest.raises(dr.InputError, match="stores no source"):
        dr.archive(study_directory)
    Path("mine.py").write_text(source)
    actual = rebuild_and_load(archive_and_delete_project(study_directory))
    np.testing.assert_allclose(actual.test_loss, expected.test_loss, rtol=1e-9)


def test_in_memory_study_verifies_with_objects_and_rebuilds_with_its_script(monkeypatch):
    Path("study.py").write_text(
        "import denseridge as dr\n"
        "def generate(rng): return rng.normal(size=3)\n"
        "dr.simulate(generate, {'top': max}, replications=4, workers=1, output='a')\n"
    )
    generate = runpy.run_path("study.py", run_name="__main__")["generate"]
    expected = dr.load("a")
    assert "Not checked: top" in str(dr.verify("a", workers=1))
    assert dr.verify("a", {"generate": generate, "top": max}, workers=1)
    assert not dr.verify("a", {"generate": generate, "top": min}, workers=1)
    root = archive_and_delete_project("a")
    monkeypatch.setattr(
        "subprocess.call", lambda arguments, cwd, env: run_script(arguments[1], cwd)
    )

    def run_script(script, directory):  # faster than a subprocess
        os.chdir(directory)
        runpy.run_path(script, run_name="__main__")

    rebuild_archive(root)
    assert_cubes_equal(dr.load(root / "work/a"), expected)


def test_verify_runs_stored_source_and_detects_changed_data(capsys):
    run_small_study("a", *AR_OVERRIDES[1:], "estimators=mine.Mine")
    Path("mine.py").unlink()
    assert run_cli("verify", "a", "--workers=1") == 0
    Path("level.txt").write_text("2")
    assert run_cli("verify", "a", "--workers=1") == 1
    stdout = capsys.readouterr().out
    assert "level.txt differs" in stdout
    assert "differs at n = 30" in stdout
    with pytest.raises(dr.InputError, match=r"level\.txt, which the study read, has changed"):
        dr.archive("a")
    Path("level.txt").unlink()
    with pytest.raises(dr.InputError, match="cannot be found"):
        dr.archive("a")


def test_verify_detects_modified_result_files():
    cube = run_small_study("a", *AR_OVERRIDES)
    root = archive_and_delete_project("a")
    cube["test_loss"] += 1
    cube.attrs = dr.load(root / "results").attrs
    cube.to_netcdf(root / "results/results.nc")
    assert "results/results.nc" in dr.verify(root).problems[0]
    assert "does not match the stored fits" in dr.verify(root / "results", workers=1).problems[0]
    next(root.glob("results/parts/*")).write_bytes(b"")
    assert "corrupt" in str(dr.verify(root / "results", workers=1))
    with pytest.raises(dr.InputError, match="contains other files"):
        rebuild_archive(root, root / "work/..")


def test_invalid_archive_or_verify_argument_raises_input_error():
    run_small_study("a", *AR_OVERRIDES, "shard.count=2")
    with pytest.raises(dr.InputError, match="not finished"):
        dr.archive("a")
    run_small_study("a", *AR_OVERRIDES)
    with pytest.raises(dr.InputError, match="is not an archive"):
        dr.archive("a", "mine.py")
    with pytest.raises(dr.InputError, match="contains no study"):
        dr.archive("kit")
    with pytest.raises(dr.InputError, match="workers must be an integer of at least 1"):
        dr.verify("a", workers=0)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"../outside.txt": "", "archive.json": "{}"}, "outside its directory"),
        ({"notes.txt": ""}, "has no archive.json"),
        ({"archive.json": "[]"}, "corrupt"),
        ({"archive.json": '{"inputs": {}, "scripts": ["../a.py"], "checksums": {}}'}, "corrupt"),
        (None, "valid zip file"),
    ],
)
def test_verify_reports_an_invalid_zip_as_an_input_error(members, message, capsys):
    Path("invalid.zip").write_text("not a zip")
    if members:
        with zipfile.ZipFile("invalid.zip", "w") as zip_file:
            for name, text in members.items():
                zip_file.writestr(name, text)
    assert run_cli("verify", "invalid.zip") == 2
    assert message in capsys.readouterr().err
