"""`denseridge report DIR`."""

import argparse
from pathlib import Path

from denseridge.analysis import generated_files
from denseridge.analysis.export import get_source_id
from denseridge.analysis.report.study import render_report
from denseridge.api import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("path", type=Path, metavar="DIR", help="the study directory, or a results.nc file")
    add_argument(
        "--output", type=Path, metavar="FILE", help="default: report.html beside the results"
    )


def main(args: argparse.Namespace) -> int:
    cube, study_path = load(args.path), args.path.expanduser()
    path = (
        args.output or (study_path.parent if study_path.is_file() else study_path) / "report.html"
    )
    if path.is_dir():
        path /= "report.html"
    # A report written to --output has no source ID, so it is kept when the study changes.
    written_path = generated_files.write_generated_file(
        path, render_report(cube), "" if args.output else get_source_id(cube)
    )
    print(
        *generated_files.describe_name_conflict(path, written_path),
        f"Wrote {written_path}",
        sep="\n",
    )
    return 0
