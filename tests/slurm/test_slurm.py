"""The array script and the submitit launcher on a real SLURM, in a private network namespace."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from studies import (
    THROTTLED_STUDY_OVERRIDES,
    assert_cubes_equal,
    build_overrides,
    count_stored_fits,
    run_cli,
    wait_until,
)

import denseridge as dr
from denseridge.storage.part_file import list_part_paths

pytestmark = [pytest.mark.slurm, pytest.mark.usefixtures("working_directory")]

ARRAY_SCRIPT = Path(__file__).parents[2] / "experiments" / "array.sbatch"


class Cluster:
    def __init__(self, root, process):
        self._nsenter_command = ["nsenter", f"--net=/proc/{process.pid}/ns/net"]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = os.environ | {"SLURM_CONF": f"{root}/slurm.conf", "PATH": path}

    def start_command(self, *arguments):
        command = [*self._nsenter_command, *map(str, arguments)]
        return subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE, text=True)

    def __call__(self, *arguments):
        process = self.start_command(*arguments)
        output = process.communicate(timeout=600)[0]
        assert process.returncode == 0, output
        return output.strip()

    def list_jobs(self, *filters):
        return self("squeue", "--noheader", "--array", "--format=%i", *filters).split()


@pytest.fixture(scope="module")
def slurm():
    with tempfile.TemporaryDirectory() as root:  # socket paths have a length limit
        script = Path(__file__).with_name("cluster.sh")
        with subprocess.Popen(
            ["unshare", "-n", "bash", script, root], stdin=subprocess.PIPE
        ) as process:
            wait_until(lambda: Path(root, "slurmd.pid").exists() or process.poll() is not None, 60)
            assert process.poll() is None, "SLURM did not start"
            cluster = Cluster(root, process)
            wait_until(lambda: cluster("sinfo", "--noheader", "--format=%t") == "idle", 60)
            yield cluster


def test_cancelled_array_task_resumes_when_resubmitted(slurm, uninterrupted_cube):
    submit = ["sbatch", "--parsable", "--cpus-per-task=1"]
    overrides = build_overrides("array", *THROTTLED_STUDY_OVERRIDES, "workers=null")
    job = slurm(*submit, "--array=0-1", ARRAY_SCRIPT, *overrides)
    wait_until(lambda: len(list_part_paths(Path("array"))) >= 2)
    slurm("scancel", f"{job}_1")
    wait_until(lambda: f"{job}_1" not in slurm.list_jobs())
    Path("slow").unlink()
    wait_until(lambda: not slurm.list_jobs())
    assert run_cli("status", "array") == 1
    assert not Path("array/results.nc").exists()
    slurm("env", "SHARDS=2", *submit, "--wait", "--array=1", ARRAY_SCRIPT, *overrides)
    assert_cubes_equal(dr.collect("array"), uninterrupted_cube)
    assert count_stored_fits(Path("array")) == uninterrupted_cube.status.size


def test_plugin_crash_fails_only_the_crashing_fits(slurm):
    Path("crashing.py").write_text(
        "import ctypes, denseridge as dr\n"
        "class Crashing:\n"
        "    def solve(self, design, y, lags):\n"
        "        if design.seed % 4 == 1: ctypes.string_at(0)\n"
        "        return dr.Fit(0 * design.mean)\n"
    )
    launcher = ["hydra/launcher=slurm", "hydra.launcher.cpus_per_task=1", "workers=null"]
    overrides = [*launcher, "extra=crashing.Crashing", "replications=8", "dgp/errors=garch,t5"]
    assert (
        slurm.start_command("denseridge", "run", "-m", *build_overrides("crash", *overrides)).wait(
            600
        )
        == 1
    )
    status = dr.load("crash").status
    crashes = [dr.Streams(0, index).integer("folds") % 4 == 1 for index in range(8)]
    assert any(crashes)
    assert (status.sel(estimator="Crashing") == 2 * np.array(crashes)).all()
    assert (status.drop_sel(estimator="Crashing") == 0).all()


@pytest.mark.parametrize("interruption", ["time limit", "cancelled"])
def test_submitit_job_resumes_after_interruption(slurm, uninterrupted_cube, interruption):
    launcher = ["hydra/launcher=slurm", "hydra.launcher.cpus_per_task=1", "workers=null"]
    overrides = build_overrides(
        "swept", *THROTTLED_STUDY_OVERRIDES, *launcher, "shard.index=0,1", "shard.count=2"
    )
    command = slurm.start_command("denseridge", "run", "-m", *overrides)
    wait_until(lambda: len(list_part_paths(Path("swept"))) >= 4)
    job = slurm.list_jobs("--states=running")[0]
    if interruption == "time limit":
        slurm("scancel", "--signal=USR2", job)  # the warning that SLURM sends before the limit
        wait_until(lambda: "Restarts=1" in slurm("scontrol", "show", "job", job))
        wait_until(lambda: job in slurm.list_jobs("--states=pending"))
        # Skip the two-minute hold. SLURM revokes a start in the same second as the requeue.
        slurm("scontrol", "update", f"job={job}", "StartTime=now+3")
        Path("slow").unlink()
        assert command.wait(600) == 0
    else:
        slurm("scancel", job)
        wait_until(lambda: job not in slurm.list_jobs())
        Path("slow").unlink()
        wait_until(lambda: not slurm.list_jobs())
        # Without accounting, submitit cannot detect the cancellation and would never return.
        command.kill()
        assert run_cli("status", "swept") == 1
        slurm("denseridge", "run", "-m", *overrides)
    command.communicate()
    assert_cubes_equal(dr.load("swept"), uninterrupted_cube)
    assert count_stored_fits(Path("swept")) == uninterrupted_cube.status.size
