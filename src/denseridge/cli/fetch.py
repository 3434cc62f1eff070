"""`denseridge fetch`: download a FRED-MD vintage and print its path."""

import argparse

from denseridge.data import PAPER_VINTAGE, fetch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "vintage",
        nargs="?",
        default=PAPER_VINTAGE,
        metavar="VINTAGE",
        help="YYYY-MM, or current for the latest (default: %(default)s, the article's)",
    )


def main(args: argparse.Namespace) -> int:
    print(fetch(args.vintage))
    return 0
