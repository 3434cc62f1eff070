"""`denseridge verify`: recompute a sample of stored fits and compare the results."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "path", type=Path, metavar="DIR_OR_ZIP", help="a study, sweep or archive; its code is run"
    )
    add_argument("--workers", type=int, metavar="N", help="default: one for each core")


def main(args: argparse.Namespace) -> int:
    from denseridge.archiving import verify

    verification = verify(args.path, workers=args.workers)
    print(verification)
    return 0 if verification else 1
