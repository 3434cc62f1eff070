"""Blend against AR(3) on 120 months or 80 quarters, over all complete series of a FRED file.

    python experiments/blend_accuracy.py 2025-09.csv [odd|even|all]

A series is odd or even by its column in the file, counted from 1. Blend was designed on the odd
ones of FRED-MD 2025-09. Series with code 7, or with a missing value before their last
observation, are excluded.
"""

import sys

import numpy as np
import pandas as pd

from denseridge.data import Panel, read_panel
from denseridge.forecasting.backtest.publication import count_trailing_missing
from denseridge.forecasting.outlook.driver import run_forecasts

HORIZONS = {12: (1, 3, 12), 4: (1, 2, 4)}  # by periods per year
YEAR_RANGES = ((1980, 2025), (1990, 2019))
COLUMN_SUBSETS = {"odd": slice(0, None, 2), "even": slice(1, None, 2), "all": slice(None)}


def select_complete_series(panel: Panel, subset: str) -> list[str]:
    publication_lags = count_trailing_missing(panel.values)
    missing_counts = panel.values.isna().sum()
    names = list(panel.codes)[COLUMN_SUBSETS[subset]]
    return [
        name
        for name in names
        if panel.codes[name] != 7 and missing_counts[name] == publication_lags[name] <= 3
    ]


def compute_relative_mse(panel: Panel, names: list[str]) -> pd.DataFrame:
    """Return each series' mean squared error relative to AR's, by year range and horizon."""
    periods_per_year = panel.periods_per_year
    memory = (panel.values.index[-1].year + 1 - YEAR_RANGES[0][0]) * periods_per_year
    scores: dict[str, dict[tuple[str, int], float]] = {name: {} for name in names}
    forecast_run = run_forecasts(panel, names, HORIZONS[periods_per_year], lookback_periods=memory)
    for name, series_by_horizon in forecast_run.series_by_target.items():
        for first_year, last_year in YEAR_RANGES:
            for series in series_by_horizon:
                years = panel.values.index.year[series.periods]
                errors = np.array([series.forecasts, series.benchmarks]) - series.actuals
                is_in_range = (first_year <= years) & (years <= last_year)
                blend_sse, ar_sse = np.nansum(errors[:, is_in_range] ** 2, axis=1)
                horizon = series.cell.settings.horizon
                scores[name][f"{first_year}-{last_year}", horizon] = blend_sse / ar_sse
    return pd.DataFrame(scores).T


def main(path: str, subset: str = "even") -> None:
    panel = read_panel(path)
    scores = compute_relative_mse(panel, select_complete_series(panel, subset))
    summary = {
        "geometric mean": np.exp(np.log(scores).mean()),
        "share below 1": (scores < 1).mean(),
        "worst": scores.max(),
    }
    print(f"{len(scores)} series ({subset}) of {panel.name}")
    print(pd.DataFrame(summary).T.round(3).to_string())
    print("The worst:", ", ".join(scores.idxmax()))


if __name__ == "__main__":
    main(*sys.argv[1:])
