from pathlib import Path

import pytest
from manual import ROOT, get_fenced_blocks
from studies import run_cli, snapshot_directory

pytestmark = pytest.mark.usefixtures("working_directory")


def test_new_files_and_command_match_tutorial(capsys):
    assert run_cli("new", "my study") == 0
    tutorial_blocks = get_fenced_blocks(ROOT / "docs" / "tutorials" / "command-line.md")
    files = {name: text for _, name, text in reversed(tutorial_blocks) if name}
    for name in "study.py", "conf/experiment/study.yaml":
        assert Path("my study", name).read_text(encoding="utf-8") == files[name]
    *_, cd_command, command = capsys.readouterr().out.splitlines()
    assert cd_command.strip() in ("cd 'my study'", 'cd "my study"')
    assert ("sh", "", command.strip() + "\n") in tutorial_blocks


@pytest.mark.parametrize("name", ["mine", "mine/notes.txt", "mine/notes.txt/below", "."])
def test_new_does_not_overwrite_existing_files(name, working_directory, capsys):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    initial_snapshot = snapshot_directory(working_directory)
    assert run_cli("new", name) == 2
    assert snapshot_directory(working_directory) == initial_snapshot
    assert "Errno" not in capsys.readouterr().err


def test_new_accepts_directory_with_only_hidden_entries():
    Path(".git").mkdir()
    assert run_cli("new", ".") == 0
    assert Path("study.py").is_file()
