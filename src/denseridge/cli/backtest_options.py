"""The flags for `BacktestSettings`, which `forecast` and `diagnose` share."""

import argparse
from collections.abc import Mapping
from typing import NamedTuple

from denseridge.forecasting.backtest.settings import DEFAULT_WINDOWS, BacktestSettings


class Option(NamedTuple):
    """A flag that takes one value. `default` is only shown in the help text."""

    metavar: str
    value_type: type
    description: str
    default: object


_DESCRIPTIONS = {
    "lags": ("Q", int, "the number of lags of the target"),
    "predictor_lags": ("N", int, "the number of lags of each predictor, besides its latest value"),
    "form": ("FORM", str, "auto, growth, level, change, cumulative or transformed"),
    "window": (
        "N",
        str,
        "the number of training periods, expanding, or auto for "
        f"{DEFAULT_WINDOWS[12]} months or {DEFAULT_WINDOWS[4]} quarters",
    ),
    "min_window": ("N", int, "the minimum number of training periods"),
    "outliers": ("RULE", str, "clip or keep"),
    "max_missing": ("SHARE", float, "the maximum fraction of missing values in a predictor"),
    "publication_lags": ("SPEC", str, "auto, none, or by series, as in GDP:1,RATE:0"),
}
BACKTEST_OPTIONS = {
    name: Option(*description, BacktestSettings.model_fields[name].default)
    for name, description in _DESCRIPTIONS.items()
}


def add_model_arguments(
    parser: argparse.ArgumentParser, title: str, options: Mapping[str, Option]
) -> None:
    """Add a group named `title`, with a flag for each of `options` and `--exclude`.

    An omitted flag is None, so that the called function applies its default.
    """
    group = parser.add_argument_group(title)
    for name, option in options.items():
        group.add_argument(
            f"--{name.replace('_', '-')}",
            metavar=option.metavar,
            type=option.value_type,
            help=f"{option.description} (default: {option.default})",
        )
    group.add_argument(
        "--exclude", nargs="+", action="extend", metavar="NAME", help="predictors to leave out"
    )
