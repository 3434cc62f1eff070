"""`denseridge replay`: recompute one replication or date and print its outputs."""

import argparse
import sys
import traceback
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="a study")
    trial_group = parser.add_mutually_exclusive_group(required=True)
    trial_group.add_argument("--replication", type=int, help="the zero-based index")
    trial_group.add_argument("--date", help="for a backtest: the target period, such as 2020-04")
    parser.add_argument(
        "--estimator", action="append", metavar="LABEL", help="replay only this estimator"
    )


def main(args: argparse.Namespace) -> int:
    import pandas as pd

    from denseridge.api import replay

    result = replay(args.directory, args.replication, date=args.date, estimators=args.estimator)
    for change in result.changes:
        print(f"Changed since the study was stored: {change}", file=sys.stderr)
    rows = [
        {**cell.cell, "estimator": label}
        | {f"fitted_{name}" if name in cell.cell else name: value for name, value in values.items()}
        for cell in result.cells
        for label, values in cell.values.items()
    ]
    if rows:
        print(pd.DataFrame(rows).to_string(index=False, na_rep=""))
    failures = {
        (label, repr(error)): (cell.cell, error)
        for cell in reversed(result.cells)
        for label, error in cell.errors.items()
    }
    for (label, _), (coordinates, error) in failures.items():
        print(f"\n{label} failed, first at {coordinates}:", file=sys.stderr)
        traceback.print_exception(error)
    return 1 if failures else 0
