"""`denseridge table DIR`."""

import argparse
import sys
from pathlib import Path

from denseridge.analysis import export
from denseridge.analysis.notes import collect_notes
from denseridge.analysis.results import create_results
from denseridge.analysis.tables import builders
from denseridge.analysis.view_specs import TableSpec, parse_spec
from denseridge.api import load
from denseridge.errors import InputError

_TABLE_OPTIONS = (
    "measures",
    "statistic",
    "estimators",
    "columns",
    "digits",
    "errors",
    "caption",
    "label",
    "ratio_to",
    "difference_from",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no option but --format, this prints the experiment's own tables."
    add_argument = parser.add_argument
    add_argument("path", type=Path, metavar="DIR", help="the study directory, or a results.nc file")
    add_argument(
        "--format", choices=[*export.FORMATS, "csv"], default="text", help="csv prints summary.csv"
    )
    add_argument(
        "--measures",
        type=_split_names,
        metavar="A,B",
        help="measures to show; of two, the second is in brackets",
    )
    add_argument("--statistic", help="mean, median, sd, rmse, or a quantile such as 0.9")
    add_argument(
        "--estimators", type=_split_names, metavar="A,B", help="labels to show, in this order"
    )
    add_argument(
        "--select",
        action="append",
        default=[],
        metavar="AXIS=A,B",
        help="values of an axis to show",
    )
    add_argument(
        "--columns",
        type=_split_names,
        metavar="A[,B]",
        help="estimator, measure or an axis, or two",
    )
    add_argument(
        "--errors",
        choices=["parentheses", "plus_minus", "none"],
        help="how standard errors are shown",
    )
    add_argument("--caption", metavar="TEXT", help="the caption of a LaTeX table")
    add_argument("--label", metavar="KEY", help="the label of a LaTeX table, such as tab:coverage")
    add_argument("--digits", type=int, help="decimals; by default they fit the standard errors")
    add_argument("--ratio-to", metavar="LABEL", help="paired ratios to this estimator")
    add_argument(
        "--difference-from", metavar="LABEL", help="paired differences from this estimator"
    )


def main(args: argparse.Namespace) -> int:
    settings = {
        name: getattr(args, name) for name in _TABLE_OPTIONS if getattr(args, name) is not None
    }
    for selection in args.select:
        axis, separator, values = selection.partition("=")
        if not separator:
            raise InputError(f"--select must be AXIS=VALUES, such as n=60,120, got '{selection}'.")
        settings.setdefault("select", {})[axis] = _split_names(values)
    if settings and args.format == "csv":
        raise InputError("--format csv prints all of summary.csv, and takes no other option.")
    spec = parse_spec(TableSpec, settings)
    results = create_results(load(args.path))
    if args.format == "csv":
        print(export.render_summary_csv(results), end="")
        print(*(note.text for note in collect_notes(results)), sep="\n", file=sys.stderr)
        return 0
    if settings:
        tables, skip_notes = builders.build_tables(results, spec), list[str]()
    else:
        tables, skip_notes = export.build_experiment_tables(results)
    print(export.render_tables(tables, collect_notes(results, skip_notes, spec), args.format))
    return 0


def _split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
