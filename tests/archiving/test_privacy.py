"""Shared files contain no environment value, no removed source, and no data if asked."""

import io
import json
import os
import runpy
import shutil
import sys
import zipfile
from pathlib import Path
from unittest.mock import patch

import pytest
from studies import run_cli

import denseridge as dr
from denseridge.core.environment import Environment

pytestmark = pytest.mark.usefixtures("working_directory")

PLUGIN_SOURCE = """
import os
import numpy as np

def generate(rng, url, offset, path, population, host):
    open("api_key.txt").close()
    return rng.choice(population) + rng.normal() + offset + float(np.loadtxt(path))

def shift(x, header=""):
    if x % 1 < 0.3:
        raise ValueError(f"{header!r} {os.environ['SERVICE_API_KEY']} {x} " + "." * 440 + header)
    return x
"""
CONFIG = """# @package _global_
generate:
  _target_: plugin.generate
  url: https://${oc.env:ACCOUNT}.example/?n=${grid.site}
  offset: ${oc.decode:${oc.env:OFFSET}}
  path: ${oc.env:DATA}/level.txt
  population: [31415.125, 27182.375]
grid: {site: {main: {host: "${oc.env:SERVER}"}}}
estimators:
  - {_target_: plugin.shift, variants: {header: ["${oc.env:HEADER}"]}}
  - {_target_: plugin.shift, label: "for ${oc.env:ACCOUNT}", header: "${generate.url}"}
analysis: {tables: [{caption: "By ${oc.env:ACCOUNT}"}]}
replications: 12
"""
SCRIPT = """
import os
import numpy as np
import denseridge as dr
import formatting
{}
wages = np.loadtxt("wages.csv").tolist()
account = os.environ["ACCOUNT"]

def generate(rng, population, token, first_wage=wages[0]):
    return rng.choice(population, 3) + rng.normal(len(account))

if __name__ == "__main__":
    dr.simulate(lambda rng: rng.normal(), [float], replications=2, workers=1, output="pilot")
    grid = [dict(population=wages, token=os.environ["SERVICE_API_KEY"])]
    dr.simulate(generate, {}, grid, replications=3, workers=1, output="study")
    open("finished", "w").close()
"""


@pytest.fixture(autouse=True)
def secrets(working_directory, monkeypatch):
    values = {
        "ACCOUNT": "PLANTED-account",
        "OFFSET": "918273645",
        "DATA": str(working_directory / "PLANTED-directory"),
        "SERVER": "PLANTED-server",
        "HEADER": "PLANTED\\header-" + "x" * 20,
        "SERVICE_API_KEY": "PLANTED-credential",
    }
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    Path(values["DATA"]).mkdir()
    Path(values["DATA"], "level.txt").write_text("1")
    Path("plugin.py").write_text(PLUGIN_SOURCE)
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/private.yaml").write_text(CONFIG)
    Path("wages.csv").write_text("31415.125\n27182.375\n")
    Path("api_key.txt").write_text("PLANTED-file")
    Path("formatting.py").write_text("DIGITS = 3")
    monkeypatch.setattr("denseridge.archiving.writer._copy_package", lambda directory: None)
    monkeypatch.setattr("denseridge.archiving.writer.list_pinned_requirements", lambda requests: [])
    return values


def run_config(*overrides):
    settings = ["output=study", "workers=1", "stop_early=false", *overrides]
    return dr.run("private", settings, config_dir="conf")


def run_script(extra_lines, methods):
    Path("script.py").write_text(SCRIPT.format(extra_lines, methods))
    sys.path.insert(0, str(Path.cwd()))
    runpy.run_path("script.py", run_name="__main__")
    del sys.modules["formatting"]


def iter_contents(name, content):
    """Yield the name and bytes of a file, and of each member of nested zip and npz files."""
    yield name, name.encode() + content
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as zip_file:
            for member in zip_file.namelist():
                yield from iter_contents(f"{name}/{member}", zip_file.read(member))


def find_leaks(paths, *texts):
    return [
        (name, text)
        for path in paths
        for name, content in iter_contents(str(path), Path(path).read_bytes())
        for text in texts
        if text.encode() in content or text.encode("utf-32-le") in content
    ]


def test_shared_files_contain_no_environment_value(secrets, monkeypatch, capsys):
    cube = run_config(f"estimators.1.header={secrets['SERVICE_API_KEY']}")
    assert 0 < (cube.status == 2).sum() < cube.status.size
    assert run_cli("archive", "study") == 0
    assert "environment variables" in capsys.readouterr().out
    names = zipfile.ZipFile("study.zip").namelist()
    assert {"study/results/report.html", "study/results/results.nc"} < set(names)
    shared_paths = ["study.zip", *Path("study").glob("*.*"), *Path("study").glob("requests/*")]
    assert find_leaks(shared_paths, "PLANTED", secrets["OFFSET"]) == []
    readme = zipfile.ZipFile("study.zip").read("study/README.md").decode()
    assert "ACCOUNT, HEADER, OFFSET, SERVER, SERVICE_API_KEY." in readme
    shutil.rmtree(secrets["DATA"])
    monkeypatch.delenv("DATA")
    shutil.unpack_archive("study.zip", "unpacked")
    Path("unpacked/study/work/api_key.txt").touch()
    assert dr.verify("unpacked/study", workers=1)
    monkeypatch.delenv("SERVER")
    assert dr.load("study").identical(cube)
    with pytest.raises(dr.InputError, match="not set: SERVER"):
        dr.verify("study.zip", workers=1)


def test_changed_environment_value_is_another_definition():
    run_config()
    assert run_config("replications=13").sizes["replication"] == 13
    for name in ("OFFSET", "SERVER", "HEADER"):
        with (
            patch.dict(os.environ, {name: "564738291"}),
            pytest.raises(dr.InputError, match="Nothing was changed"),
        ):
            run_config()


def test_axis_with_text_from_the_environment_raises_input_error():
    with pytest.raises(dr.InputError, match=r"grid\.user .* got \$\{oc.env:ACCOUNT\}"):
        run_config("+grid.user=['${oc.env:ACCOUNT}']")


def test_short_value_is_redacted_only_in_the_settings_that_read_it():
    environment = Environment().add_variable("N", "5", ["size", "name"])
    settings = {"size": 5, "name": "p5", "folds": 5, "inner": {"size": 5.0, "file": "5.csv"}}
    redacted = environment.redact_settings(settings)
    assert redacted == settings | {"size": "${oc.decode:${oc.env:N}}", "name": "p${oc.env:N}"}
    assert json.dumps(environment.restore_settings(redacted)) == json.dumps(settings)


def test_archive_without_data_omits_the_data_in_settings_and_messages(monkeypatch):
    monkeypatch.setattr("denseridge.archiving.rebuild.render_report", lambda cube: "")
    monkeypatch.setenv("OFFSET", "0")
    run_config("generate.population=[31415.125,16180.625]")
    archive_path = dr.archive("study", data=False)
    assert find_leaks([archive_path], "31415.125", "27182.375", "16180.625", " 1618", " 3141") == []
    with pytest.raises(dr.InputError, match="without --no-data"):
        dr.verify(archive_path, workers=1)


def test_script_archive_omits_removed_source_and_data_and_verifies(monkeypatch, caplog):
    monkeypatch.setattr("denseridge.archiving.rebuild.render_report", lambda cube: "")
    run_script('UNUSED = "PLANTED-1"  # PLANTED-2', "[max, min]")
    run_script('USED = "PLANTED-3"\nprint(USED)', "[max]")
    run_script("", "[max]")
    Path("finished").unlink()
    dr.archive("study", "public.zip", data=False)
    assert find_leaks(["public.zip"], "PLANTED", "31415.125") == []
    assert "earlier text of script.py" in caplog.text  # Only the first version passed `min`.
    shutil.unpack_archive("public.zip")
    shutil.move("wages.csv", "public/work")
    Path("formatting.py").unlink()
    verification = dr.verify("public", workers=1)
    assert (verification.problems, verification.compared) == ([], 6)
    assert not list(Path().rglob("finished"))
    monkeypatch.setenv("ACCOUNT", "other")
    assert "max: estimate differs" in str(dr.verify("public", workers=1))


def test_url_with_a_password_is_redacted_under_any_variable_name(monkeypatch):
    url = "postgresql://reader:correct-horse@database.invalid/panel"
    monkeypatch.setenv("DATABASE_URL", url)
    messages = Environment().redact_messages([f"OSError: cannot open {url}"])
    assert messages == ["OSError: cannot open ${oc.env:DATABASE_URL}"]
