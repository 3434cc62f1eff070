"""`denseridge calibrate`: fit the simulation's factor model to a panel."""

import argparse
import json
from pathlib import Path

from denseridge.cli.reader_options import add_reader_arguments, read_panel_from_arguments
from denseridge.data import calibrate
from denseridge.errors import InputError
from denseridge.files import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reader_arguments(parser)
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("calibration.json"),
        metavar="PATH",
        help="the file to write (default: %(default)s)",
    )
    parser.add_argument(
        "--exclude",
        nargs="*",
        action="extend",
        metavar="NAME",
        help="series to exclude (default: INDPRO, if present; pass no name to keep all)",
    )
    parser.add_argument("--factors", type=int, default=7, help="number of factors (default: 7)")
    parser.add_argument("--lags", type=int, default=4, help="order of their VAR (default: 4)")


def main(args: argparse.Namespace) -> int:
    panel = read_panel_from_arguments(args)
    if args.output.is_dir():
        raise InputError(f"--output must be a file path, but {args.output} is a directory.")
    if args.output.exists() and args.output.samefile(Path(args.file).expanduser()):
        raise InputError(f"--output {args.output} would overwrite the data.")
    calibration = calibrate(panel, args.exclude, args.factors, args.lags)
    write_text(args.output, json.dumps(calibration, indent=1) + "\n")
    provenance = calibration["provenance"]
    print(
        f"Fitted {args.factors} factors and a VAR({args.lags}) to {provenance['series_used']} of "
        f"{provenance['series_in_file']} series, {' to '.join(provenance['sample'])}, "
        f"with {provenance['outliers']} outliers blanked."
    )
    if provenance["dropped"]:
        print(f"Dropped as constant or too incomplete: {', '.join(provenance['dropped'])}")
    print(f"Wrote {args.output}")
    return 0
