"""The package installs and runs in clean environments outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.packaging, pytest.mark.usefixtures("working_directory")]

ROOT = Path(__file__).parents[1]
# The interpreter of the test environment, such as python3.13.
PYTHON = os.environ.get("DENSERIDGE_TEST_PYTHON", sys.executable)


def run_command(*arguments, **options):
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_runs_table1(environment, *prefix):
    command = [*prefix, environment / "bin" / "denseridge"]
    assert "FaDRR" in run_command(
        *command, "run", "experiment=table1", "replications=4", "output=study"
    )
    run_command(*command, "report", "study")
    assert "He (2024)" in Path("study/report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    # This builds the wheel from the sdist, so it checks both.
    run_command(sys.executable, "-m", "build", "--outdir", directory, ROOT)
    return next(directory.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("environment")
    run_command(PYTHON, "-m", "venv", directory)
    yield directory
    shutil.rmtree(directory)


def install_package(environment, source):
    pip = [environment / "bin" / "python", "-m", "pip"]
    run_command(*pip, "uninstall", "--yes", "denseridge")
    run_command(*pip, "install", source)


def test_wheel_runs_with_read_only_environment_and_home(environment, wheel, working_directory):
    install_package(environment, wheel)
    if os.geteuid() != 0:
        pytest.skip("read-only mounts need root")
    home = working_directory / "home"
    home.mkdir()
    # Root ignores file permissions, so use read-only bind mounts in a private namespace.
    script = 'for d in "$1" "$2"; do mount -o bind,ro "$d" "$d" || exit; done; shift 2; exec "$@"'
    clean_env_prefix = ["env", "-i", f"HOME={home}", f"PATH={os.defpath}"]
    assert_runs_table1(
        environment, "unshare", "-m", "sh", "-c", script, "sh", environment, home, *clean_env_prefix
    )
    assert not list(environment.rglob("*.nbi"))


def test_wheel_install_runs_table1(environment, wheel):
    install_package(environment, wheel)
    assert_runs_table1(environment)


def test_git_install_runs_table1(environment):
    install_package(environment, f"git+{ROOT.as_uri()}")
    assert_runs_table1(environment)
