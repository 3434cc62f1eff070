"""A plug-in runs the source that was first read, in every process and after any edit."""

import json
import pickle
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import pytest

from denseridge.errors import InputError
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.snapshot import Snapshot

pytestmark = pytest.mark.usefixtures("working_directory")

PLUGIN_SOURCE = """
class Mine:
    def get_levels(self):
        from kit import late
        return {0}, late.LEVEL

    def raise_error(self):
        raise ValueError("version {0}")

    def get_path(self):
        return __file__
"""
TEMPLATE = {"_target_": "mine.Mine"}


def write_plugin(version, directory=Path()):
    (directory / "kit").mkdir(exist_ok=True, parents=True)
    (directory / "mine.py").write_text(PLUGIN_SOURCE.format(version))
    (directory / "kit/late.py").write_text(f"LEVEL = {version}")


def build_plugin(snapshot=None):
    builder = ComponentBuilder([Path.cwd()], {}, snapshot)
    return (
        builder,
        builder.build_definition(TEMPLATE),
        builder.build_component(TEMPLATE, {}, "mine"),
    )


def test_edit_after_reading_has_no_effect():
    write_plugin(1)
    builder, definition, mine = build_plugin()
    write_plugin(2)
    with builder.activate_importer():
        assert mine.get_levels() == (1, 1)
    assert builder.build_definition(TEMPLATE) == definition != build_plugin()[1]


@pytest.mark.parametrize("file_state", ["edited", "deleted"])
def test_stored_snapshot_overrides_files_on_disk(file_state):
    write_plugin(1)
    first_builder, definition, _ = build_plugin()
    snapshot_json = json.dumps(first_builder.create_snapshot().to_json())
    assert Path.cwd().name not in snapshot_json
    write_plugin(2)
    if file_state == "deleted":
        Path("mine.py").unlink()
        Path("kit/late.py").unlink()
    builder, restored_definition, mine = build_plugin(Snapshot.from_json(json.loads(snapshot_json)))
    assert restored_definition == definition
    with builder.activate_importer():
        assert mine.get_levels() == (1, 1)
    assert mine.get_path() == str(Path("mine.py").resolve())
    with pytest.raises(ValueError, match="version 1") as exc_info:
        mine.raise_error()
    assert 'raise ValueError("version 1")' in "".join(traceback.format_tb(exc_info.tb))


def test_reused_worker_runs_the_source_of_each_payload():
    payloads = []
    for version in (1, 2):
        write_plugin(version)
        builder, _, mine = build_plugin()
        payloads.append(builder.create_payload(lambda mine=mine: mine.get_levels()))
    assert payloads[0].digest != payloads[1].digest
    write_plugin(3)
    worker_script = (
        "import pickle, sys, mine, kit.late\n"
        "print([payload.load_object()() for payload in pickle.load(sys.stdin.buffer)])\n"
        "assert not {'hydra', 'numpy'} & set(sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", worker_script], input=pickle.dumps(payloads)
    )
    assert output.strip() == b"[(1, 1), (2, 2)]"


def test_unpicklable_object_raises_input_error():
    with pytest.raises(InputError, match="cannot be sent to workers"):
        ComponentBuilder([], {}).create_payload(threading.Lock())


def test_importer_preserves_the_callers_modules(monkeypatch):
    write_plugin(1)
    monkeypatch.syspath_prepend(".")
    for name in ("mine", "kit.late"):
        monkeypatch.setitem(sys.modules, name, None)  # Teardown then restores the entry.
        del sys.modules[name]
    import mine

    write_plugin(22)
    builder, _, component = build_plugin()
    with builder.activate_importer():
        assert component.get_levels() == (22, 22)
    assert sys.modules["mine"] is mine
    assert "kit.late" not in sys.modules


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_source_encoding_is_respected(encoding):
    declaration = "# coding: latin-1\r\n" if encoding == "latin-1" else ""
    Path("mine.py").write_bytes(f"{declaration}def Mine():\r\n  return 'é'".encode(encoding))
    builder, _, component = build_plugin()
    Path("mine.py").unlink()
    assert component == build_plugin(builder.create_snapshot())[2] == "é"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"def Mine(:", "mine.py, line 1"),
        (b"x = 1\n\n\nx = '\xe9'", "Cannot read"),
        (b"import sys; sys.exit(0)", "SystemExit"),
        (b"import absent_library", "No module named 'absent_library'"),
    ],
)
def test_import_failure_raises_input_error(source, message):
    Path("mine.py").write_bytes(source)
    with pytest.raises(InputError, match=message):
        build_plugin()


@pytest.mark.parametrize("path", ["../mine.py", "/mine.py", "C:/mine.py", "..\\mine.py", None])
def test_invalid_stored_path_raises_input_error(path):
    with pytest.raises(InputError, match="stored"):
        Snapshot.from_json({"mine": {"path": path, "text": ""}})
