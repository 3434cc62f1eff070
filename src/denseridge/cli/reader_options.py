"""The flags of commands that read a panel."""

import argparse
import sys

from denseridge.data import Panel, ReaderSettings, read_panel


def add_reader_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the positional FILE and the reader's flags."""
    parser.add_argument(
        "file", metavar="FILE", help="a CSV, Excel, Stata or Parquet file, or a zip of vintages"
    )
    group = parser.add_argument_group("reading the file")
    for name, field in ReaderSettings.model_fields.items():
        help_text = str(field.description).replace("%", "%%")
        group.add_argument(f"--{name.replace('_', '-')}", metavar=field.title, help=help_text)


def get_reader_settings(args: argparse.Namespace) -> dict[str, str]:
    """Return the reader's flags that are set in `args`, as keyword arguments of `read_panel`."""
    options = {name: getattr(args, name) for name in ReaderSettings.model_fields}
    return {name: value for name, value in options.items() if value is not None}


def read_panel_from_arguments(args: argparse.Namespace) -> Panel:
    """Read FILE, and print the reader's notes on standard error."""
    panel = read_panel(args.file, **get_reader_settings(args))
    for note in panel.notes:
        print(f"Note: {note}", file=sys.stderr)
    return panel
