"""`denseridge archive`: write a study or sweep to a zip archive."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("directory", type=Path, metavar="DIR", help="a finished study or sweep")
    add_argument("--output", type=Path, metavar="FILE", help="default: DIR.zip")
    add_argument("--no-data", action="store_true", help="omit data files, and data within settings")


def main(args: argparse.Namespace) -> int:
    from denseridge.archiving import archive
    from denseridge.archiving.manifest import read_manifest
    from denseridge.errors import format_truncated_list

    archive_path = archive(args.directory, args.output, data=not args.no_data)
    print(f"Wrote {archive_path}")
    manifest = read_manifest(archive_path)
    if input_names := format_truncated_list(list(manifest.inputs)):
        if args.no_data:
            print(f"It omits {input_names}.")
        else:
            print(
                f"It includes the data that the runs refer to: {input_names}. "
                "If you may not redistribute these files, add --no-data."
            )
    for note in manifest.notes:
        print(note)
    return 0
