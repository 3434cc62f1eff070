"""`denseridge new`: create an example study from the template."""

import argparse
from pathlib import Path

from denseridge.core.commands import format_command_line
from denseridge.errors import InputError

_TEMPLATE_DIRECTORY = Path(__file__).with_name("template")
# The template file of each path in a new study.
_TEMPLATES_BY_PATH = {
    "study.py": "study.py.txt",
    "conf/experiment/study.yaml": "study.yaml",
    "README.md": "README.md",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="NAME", help="a new or empty directory")


def main(args: argparse.Namespace) -> int:
    directory = args.directory.expanduser()
    if directory.is_file():
        raise InputError(f"{directory} is a file. NAME must be a new or empty directory.")
    # Hidden entries, such as .git and .venv, are allowed.
    if directory.is_dir() and any(not path.name.startswith(".") for path in directory.iterdir()):
        raise InputError(
            f"{directory.resolve()} is not empty. NAME must be a new or empty directory."
        )
    for name, template in _TEMPLATES_BY_PATH.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with (directory / name).open("xb") as file:
            file.write((_TEMPLATE_DIRECTORY / template).read_bytes())
    print(f"Wrote {', '.join(_TEMPLATES_BY_PATH)} in {directory}. Run the study with:")
    if directory.resolve() != Path.cwd():
        print(f"  {format_command_line('cd', directory)}")
    print("  denseridge run experiment=study --config-dir conf")
    return 0
