"""`denseridge diagnose`."""

import argparse
import json
import textwrap
from pathlib import Path

from denseridge.cli.backtest_options import BACKTEST_OPTIONS, Option, add_model_arguments
from denseridge.cli.reader_options import add_reader_arguments
from denseridge.errors import InputError
from denseridge.files import write_atomically

_LINE_WIDTH = 100
_PLOT_FORMATS = ("png", "pdf", "svg")
_OPTIONS = {
    "start": Option("PERIOD", str, "the target's first period, as in 1990-01", "its first"),
    "end": Option("PERIOD", str, "the target's last period", "its last"),
    "window": Option("N", str, "use only the latest N periods", "all"),
    "n_factors": Option("K", int, "the number of factors", "by Bai and Ng's criterion"),
    **{
        name: BACKTEST_OPTIONS[name]
        for name in ("lags", "form", "outliers", "max_missing", "publication_lags")
    },
    "seed": Option("N", int, "the seed of the cross-validation folds and simulations", 0),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reader_arguments(parser)
    parser.add_argument("--target", required=True, metavar="NAME", help="the series to explain")
    parser.add_argument("--json", action="store_true", help="print the numbers as JSON")
    parser.add_argument("--plot", type=Path, metavar="PATH", help="write a PNG, PDF or SVG plot")
    add_model_arguments(parser, "the model", _OPTIONS)


def main(args: argparse.Namespace) -> int:
    from denseridge.analysis.escape import sanitize_text
    from denseridge.forecasting.diagnosis.diagnose import diagnose
    from denseridge.regression.warmup import compile_kernels

    settings = {name: value for name, value in vars(args).items() if value is not None}
    as_json, plot_path = settings.pop("json"), settings.pop("plot", None)
    if plot_path is not None and plot_path.suffix[1:].lower() not in _PLOT_FORMATS:
        raise InputError(f"--plot must end in .png, .pdf or .svg, got {plot_path}.")
    compile_kernels()
    diagnosis = diagnose(settings.pop("file"), **settings)
    if as_json:
        print(json.dumps(diagnosis.to_dict(), indent=1))
    else:
        lines = [line for paragraph in diagnosis.paragraphs() for line in (paragraph, "")]
        for text in [*lines, *diagnosis.notes]:
            print(textwrap.fill(sanitize_text(text), _LINE_WIDTH, subsequent_indent="  "))
    if plot_path is not None:
        with write_atomically(plot_path.expanduser()) as temporary_file:
            diagnosis.plot().savefig(temporary_file, format=plot_path.suffix[1:].lower(), dpi=150)
    return 0
