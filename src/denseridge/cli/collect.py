"""`denseridge collect`: merge study directories and export the results."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directories", nargs="+", type=Path, metavar="DIR", help="studies or sweeps"
    )
    parser.add_argument(
        "--output", type=Path, help="the directory to merge into (default: the first DIR)"
    )


def main(args: argparse.Namespace) -> int:
    from denseridge.runner.export import export_results
    from denseridge.storage.merge import merge_studies

    output_directory = args.output or args.directories[0]
    merge_studies(args.directories, output_directory)
    _, table_text, error = export_results(output_directory)
    print(f"{table_text}\n\nResults are in {output_directory}")
    if error is not None:
        raise error
    return 0
