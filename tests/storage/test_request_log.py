"""The request log's transitions, and the files that are derived from a study's results."""

import json
import random
import shlex
import shutil
import signal
from pathlib import Path

import pytest
import xarray as xr
from studies import (
    assert_cubes_equal,
    build_overrides,
    count_stored_fits,
    run_cli,
    run_small_study,
    snapshot_directory,
    start_cli_process,
    wait_until,
)

import denseridge as dr
from denseridge.runner import verification
from denseridge.storage import registration
from denseridge.storage.part_file import list_part_paths

pytestmark = pytest.mark.usefixtures("working_directory")

PLUGIN_SOURCE = """
import os, time

def generate(rng, n):
    return rng.normal(size=n) {generate_suffix}

def first(x):
    return x[0] {first_suffix}

def total(x):
    if os.path.exists("slow"):
        time.sleep(0.01)
    if os.path.exists("fatal") and x[0] > 2:
        os._exit(1)
    return x.sum()

def hidden(x):
    return float(os.environ["HIDDEN"])
"""


def write_plugin(generate_suffix="", first_suffix=""):
    Path("mine.py").write_text(
        PLUGIN_SOURCE.format(generate_suffix=generate_suffix, first_suffix=first_suffix)
    )


def build_arguments(*overrides, output="s"):
    settings = dict(override.split("=", 1) for override in overrides)
    defaults = {"replications": 10, "+grid.n": "[2,3]", "estimators": "[mine.first,mine.total]"}
    fixed_overrides = [
        "experiment=simulate",
        "generate=mine.generate",
        "progress=false",
        "workers=1",
    ]
    merged_overrides = [f"{key}={value}" for key, value in (defaults | settings).items()]
    return ["run", *fixed_overrides, *merged_overrides, f"output={output}"]


def run_and_load(*overrides, output="s"):
    assert run_cli(*build_arguments(*overrides, output=output)) == 0
    return dr.load(output)


@pytest.fixture(autouse=True)
def create_plugin(working_directory):
    write_plugin()


def test_comment_edit_and_reverted_edit_reuse_stored_records(capsys):
    original = run_and_load()
    write_plugin(generate_suffix="# a comment", first_suffix="# another")
    run_and_load()
    assert count_stored_fits(Path("s")) == 40
    write_plugin(first_suffix="+ 1")
    assert run_cli(*build_arguments()) == 2
    message = capsys.readouterr().err
    assert "(first: the code of mine.first differs)" in message
    assert message.count("\n") == 1
    run_and_load("refresh=first", "replications=2")
    write_plugin()
    assert_cubes_equal(run_and_load(), original)
    write_plugin(first_suffix="+ 1")
    run_and_load("replications=2")
    write_plugin()
    assert count_stored_fits(Path("s")) == 40 + 4
    assert_cubes_equal(run_and_load("refresh=first"), original)
    assert count_stored_fits(Path("s")) == 40 + 4 + 20


@pytest.mark.parametrize(
    ("edit", "name"), [("generate_suffix", "mine.generate"), ("first_suffix", "first")]
)
def test_accept_reuses_records_only_if_the_edit_changes_no_result(edit, name, capsys):
    run_and_load()
    initial_files = snapshot_directory(Path("s"))
    write_plugin(**{edit: "* 2"})
    assert run_cli(*build_arguments(f"accept=[{name}]")) == 2
    assert "not harmless (first: estimate differs" in capsys.readouterr().err
    assert snapshot_directory(Path("s")) == initial_files
    write_plugin(**{edit: "* 1"})
    assert run_cli(*build_arguments()) == 2
    cube = run_and_load(f"accept=[{name}]", "replications=12")
    assert count_stored_fits(Path("s")) == 48
    assert_cubes_equal(
        run_and_load("replications=12"), run_and_load("replications=12", output="fresh")
    )
    [note] = json.loads(cube.attrs["accepted"])
    assert "accepted as harmless" in note
    assert "accepted as harmless" in cube.dr.report()
    assert run_cli("collect", "s", "fresh") == 0


def test_accepted_source_keeps_its_default_directory():
    assert run_cli(*build_arguments(output="null")) == 0
    write_plugin(generate_suffix="* 1")
    assert run_cli(*build_arguments("accept=generate", output="null")) == 0
    assert run_cli(*build_arguments("replications=11", output="null")) == 0
    [study_directory] = Path("outputs").iterdir()
    assert count_stored_fits(study_directory) == 44


def test_added_measure_extends_the_definition():
    Path("norms.py").write_text("def norm(fit, truth): return {'norm': fit.coef @ fit.coef}")
    measures = "measures=[losses,optimal_penalty,norms.norm]"
    original = run_small_study("a")
    partial_cube = run_small_study("a", measures, "shard.index=0", "shard.count=2")
    assert_cubes_equal(partial_cube.test_loss, original.test_loss)
    assert partial_cube.norm.notnull().sum() == (partial_cube.status == 3).sum() == 12
    # The label keeps the added measure in a run that does not request it.
    assert_cubes_equal(run_small_study("a"), run_small_study("fresh", measures))
    assert count_stored_fits(Path("a")) == 48


def test_finished_shard_does_not_repeat_a_refresh(monkeypatch):
    monkeypatch.setenv("HIDDEN", "1")
    run_and_load("estimators=mine.hidden")
    monkeypatch.setenv("HIDDEN", "2")
    overrides = ["estimators=mine.hidden", "refresh=hidden", "shard.count=2"]
    partial_cube = run_and_load(*overrides, "shard.index=0")
    assert partial_cube.estimate.min() == 2  # the other shard's records are already invalidated
    for index in (0, 1, 0, 1):
        cube = run_and_load(*overrides, f"shard.index={index}")
    assert (cube.estimate == 2).all()
    assert count_stored_fits(Path("s")) == 40


def test_refresh_invalidates_merged_records_with_later_timestamps(monkeypatch):
    # A change that the sample misses invalidates records, and does not revise the definition.
    monkeypatch.setattr(verification, "_describe_differences", lambda *_: [])
    monkeypatch.setenv("HIDDEN", "1")
    run_and_load("estimators=mine.hidden", "replications=2")
    shutil.copytree("s", "ahead")
    with monkeypatch.context() as patch:
        patch.setattr(registration.time, "time_ns", lambda: 4 * 10**18)
        run_and_load("estimators=mine.hidden", output="ahead")
    monkeypatch.setenv("HIDDEN", "2")
    run_and_load("estimators=mine.hidden", "refresh=hidden")
    assert (dr.collect("ahead", "s").estimate == 2).all()


def test_later_shard_runs_the_snapshot_of_the_first_shard(caplog):
    expected = run_and_load(output="unsharded")
    run_and_load("shard.count=2", "shard.index=0")
    write_plugin(first_suffix="+ unfinished edit")
    assert_cubes_equal(run_and_load("shard.count=2", "shard.index=1"), expected)
    assert "mine.py has changed" in caplog.text


def test_command_attribute_rebuilds_the_study(working_directory):
    (working_directory / "conf").mkdir()
    flags = ["--config-dir", working_directory / "conf"]
    assert run_cli(*build_arguments("estimators=mine.total", "replications=12"), *flags) == 0
    cube = run_and_load("estimators=mine.first", "+grid.n=[4]")
    commands = cube.attrs["command"]
    assert str(working_directory) not in commands
    for line in commands.splitlines():
        assert run_cli(*shlex.split(line)[1:], "output=rebuilt") == 0
    assert_cubes_equal(dr.load("rebuilt"), cube)


def test_cube_without_part_files_is_readable_and_never_overwritten(capsys):
    cube = run_and_load()
    Path("standalone").mkdir()
    shutil.copy("s/results.nc", "standalone")
    assert_cubes_equal(dr.load("standalone"), cube)
    assert run_cli("table", "standalone") == run_cli("report", "standalone/results.nc") == 0
    assert run_cli(*build_arguments(output="standalone")) == 2
    assert "cannot grow" in capsys.readouterr().err
    shutil.rmtree("s/parts")
    assert run_cli("collect", "s") == 0
    assert (xr.load_dataset("s/results.nc").status == 3).all()
    [backup_path] = Path("s").glob("results-kept-*.nc")
    assert_cubes_equal(dr.load(backup_path), cube)


def test_user_edited_cube_is_backed_up():
    run_and_load()
    run_and_load("replications=11")
    assert not list(Path("s").glob("results-kept-*"))
    xr.load_dataset("s/results.nc").assign(mine=7).to_netcdf("s/results.nc")
    run_and_load("replications=12")
    [backup_path] = Path("s").glob("results-kept-*.nc")
    assert xr.load_dataset(backup_path).mine == 7


def test_stale_derived_files_are_removed():
    run_and_load()
    run_and_load("replications=20", "shard.count=2", "shard.index=0")
    assert not [path for path in Path("s").iterdir() if path.suffix]


def test_tables_are_written_when_writing_the_cube_fails(monkeypatch, capsys):
    def raise_os_error(*_, **__):
        raise OSError("no locks")

    monkeypatch.setattr(xr.Dataset, "to_netcdf", raise_os_error)
    assert run_cli(*build_arguments()) == 2
    captured = capsys.readouterr()
    assert "first" in captured.out
    assert "Cannot write" in captured.err
    assert "first" in Path("s/table.md").read_text(encoding="utf-8")


def test_repeated_command_uses_cached_output_until_a_file_changes(monkeypatch, capsys):
    run_small_study("a")
    captured = capsys.readouterr().out
    with monkeypatch.context() as patch:
        patch.setattr("denseridge.runner.job_factory.prepare_job", None)
        assert run_cli("run", *build_overrides("a")) == 0
    assert capsys.readouterr().out == captured
    Path("a/table.md").unlink()
    run_small_study("a")
    assert Path("a/table.md").exists()
    run_and_load()
    write_plugin(first_suffix="+ 1")
    assert run_cli(*build_arguments()) == 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_random_interruptions_and_edits_give_the_cube_of_a_clean_run(seed):
    rng = random.Random(seed)
    settings = {"replications": 60, "+grid.n": "[2]"}

    def build_command(*overrides):
        return build_arguments(*(f"{key}={value}" for key, value in settings.items()), *overrides)

    def grow_study():
        settings.update({"replications": settings["replications"] + 30, "+grid.n": "[2,3]"})

    def kill_run():
        grow_study()
        Path("slow").touch()
        initial_part_count = len(list_part_paths(Path("s")))
        process = start_cli_process(*build_command("refresh=total", "workers=2"))
        wait_until(
            lambda: (
                len(list_part_paths(Path("s"))) > initial_part_count or process.poll() is not None
            )
        )
        process.send_signal(rng.choice([signal.SIGTERM, signal.SIGKILL]))
        process.wait(60)
        Path("slow").unlink()

    def crash_worker():
        Path("fatal").touch()
        assert run_cli(*build_command("refresh=total", "replications=25")) in (0, 1)
        Path("fatal").unlink()

    def edit_plugin():
        write_plugin(first_suffix=f"+ {rng.randrange(3)}")
        assert (
            run_cli(
                *build_command("refresh=first", "shard.count=3", f"shard.index={rng.randrange(3)}")
            )
            < 2
        )

    def refresh_estimators():
        assert (
            run_cli(*build_command("refresh=[first,total]", f"replications={rng.randrange(1, 50)}"))
            < 2
        )

    steps = [
        kill_run,
        crash_worker,
        *[grow_study] * 2,
        *[edit_plugin] * 3,
        *[refresh_estimators] * 2,
    ]
    rng.shuffle(steps)
    for step in steps:
        step()
    assert run_cli(*build_command("retry=true")) == 0
    assert run_cli(*build_command()[:-1], "output=clean") == 0
    assert_cubes_equal(dr.load("s"), dr.load("clean"))
