"""`denseridge forecast`."""

import argparse
import csv
import json
import re
import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from denseridge import files
from denseridge.cli.backtest_options import BACKTEST_OPTIONS, Option, add_model_arguments
from denseridge.cli.reader_options import add_reader_arguments, get_reader_settings
from denseridge.data import read_panel
from denseridge.errors import InputError
from denseridge.forecasting.backtest.intervals import DEFAULT_LEVEL
from denseridge.forecasting.backtest.settings import DEFAULT_ESTIMATOR, DEFAULTS, MAX_PERIODS

if TYPE_CHECKING:
    from denseridge.forecasting.outlook.results import Outlooks
    from denseridge.forecasting.outlook.revisions import Revision

_OPTIONS = {
    "estimator": Option(
        "NAME", str, "blend, ar, pcr, drr, mlr, random_walk, ...", DEFAULT_ESTIMATOR
    ),
    **BACKTEST_OPTIONS,
    "level": Option("SHARE", float, "the coverage of the intervals", DEFAULT_LEVEL),
    "seed": Option("N", int, "the seed of the cross-validation folds", 0),
}


def parse_horizons(text: str) -> list[int]:
    """Parse comma-separated horizons and ranges, such as "1-6,12"."""
    values: list[int] = []
    for part in text.split(","):
        bounds = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–]\s*(\d{1,9})\s*)?", part)
        if not bounds or not int(bounds[1]) <= int(bounds[2] or bounds[1]) <= MAX_PERIODS:
            raise argparse.ArgumentTypeError(
                f"invalid horizon or range '{part}'. Write 3, 1,3,12 or 1-12, up to {MAX_PERIODS}"
            )
        values += range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1)
    return values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reader_arguments(parser)
    parser.add_argument(
        "--target",
        required=True,
        action="append",
        metavar="NAMES",
        help="the series to forecast, as in A,B, or all",
    )
    parser.add_argument(
        "--horizons",
        "--horizon",
        nargs="+",
        action="extend",
        type=parse_horizons,
        metavar="H",
        help="periods after the target's last value, as in 1,3,12 or 1-12 "
        f"(default: {DEFAULTS['horizon']})",
    )
    group = parser.add_argument_group("the outlook")
    for flag, help_text in {
        "previous": "an earlier vintage, to explain each change since",
        "groups": "a CSV file with the columns series and group",
        "report": "write a self-contained HTML page",
        "csv": "write the forecasts as CSV",
    }.items():
        group.add_argument(f"--{flag}", metavar="FILE", type=Path, help=help_text)
    group.add_argument("--json", action="store_true", help="print everything as JSON")
    add_model_arguments(parser, "the method", _OPTIONS)


def main(args: argparse.Namespace) -> int:
    from denseridge.forecasting.outlook import tables, terminal
    from denseridge.forecasting.outlook.forecast import forecast
    from denseridge.forecasting.outlook.results import compute_revisions

    _validate_output_paths(args)
    panel = read_panel(args.file, **get_reader_settings(args))
    previous_panel = args.previous and read_panel(args.previous, **get_reader_settings(args))
    # A series name may contain a comma, so split only the values that are not names.
    targets = [
        name
        for text in args.target
        for name in ([text] if text in panel.codes else map(str.strip, text.split(",")))
    ]
    options = {name: getattr(args, name) for name in (*_OPTIONS, "exclude")}
    outlooks = forecast(
        panel,
        list(panel.codes) if targets == ["all"] and "all" not in panel.codes else targets,
        list(chain.from_iterable(args.horizons)) if args.horizons else DEFAULTS["horizon"],
        groups=args.groups and _read_groups(args.groups),
        **{name: value for name, value in options.items() if value is not None},
    )
    revisions = compute_revisions(outlooks, previous_panel) if previous_panel else {}
    print((_format_json if args.json else terminal.render_text)(outlooks, revisions))
    if args.csv:
        _write_output_file(args.csv, tables.render_csv(outlooks, revisions))
    if args.report:
        from denseridge.forecasting.outlook.report import render_report

        _write_output_file(args.report, render_report(outlooks, revisions))
    return 0


def _validate_output_paths(args: argparse.Namespace) -> None:
    """Raise InputError if an output path is a directory, an input file or the other output."""
    used_paths = [Path(path).resolve() for path in (args.file, args.previous, args.groups) if path]
    for flag in ("csv", "report"):
        if path := getattr(args, flag):
            if path.is_dir():
                raise InputError(f"--{flag} must be a file, but {path} is a directory.")
            if path.resolve() in used_paths:
                raise InputError(f"--{flag} {path} would overwrite another input or output file.")
            used_paths.append(path.resolve())


def _write_output_file(path: Path, text: str) -> None:
    files.write_text(path, text)
    print(f"Wrote {path}.", file=sys.stderr)


def _read_groups(path: Path) -> dict[str, str]:
    """Return the group of each series, from a CSV file with the columns series and group."""
    # `read_csv_grid` detects the separator, and would split group names that contain ";" or "|".
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[cell.strip() for cell in row] for row in csv.reader(file) if any(row)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} as a CSV file in UTF-8: {error}") from None
    header = [name.casefold() for name in rows[0]] if rows else []
    if not {"series", "group"} <= set(header):
        raise InputError(f"{path} must have the comma-separated columns series and group.")
    groups: dict[str, str] = {}
    for row in rows[1:]:
        if len(row) > len(header):
            raise InputError(
                f"{path}: the row of '{row[0]}' has {len(row)} fields, but the header has "
                f"{len(header)}. Quote names that contain commas."
            )
        record = dict(zip(header, row, strict=False))
        name, group = record.get("series"), record.get("group")
        if name and group and groups.setdefault(name, group) != group:
            raise InputError(f"{path} assigns '{name}' to two groups: {groups[name]} and {group}.")
    return groups


def _format_json(outlooks: "Outlooks", revisions: "dict[str, Revision]") -> str:
    from denseridge.forecasting.outlook.tables import build_revision_frame, to_column_key

    document = outlooks.to_dict()
    for entry, (name, revision) in zip(document["targets"], revisions.items(), strict=False):
        frame = build_revision_frame(outlooks[name], revision).rename(columns=to_column_key)
        entry["revision"] = frame.reset_index().assign(origin=revision.origin).to_dict("records")
    return json.dumps(document if len(outlooks) > 1 else document["targets"][0], indent=1)
