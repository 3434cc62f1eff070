"""Coverage and interval score on FRED-MD: `python experiments/forecast_intervals.py 2025-09.csv`.

Blend forecasts every series that has no missing values and no code 7. The intervals' constants were
tuned on the odd-numbered series, so the even-numbered ones are reported. The baseline interval uses
the same forecasts and the same quantile of the last 120 absolute errors, without scaling or floor.
Further arguments are overrides of the backtest, such as workers=1.
"""

import json
import sys
import tempfile

import numpy as np
import pandas as pd
import xarray as xr

import denseridge as dr
from denseridge.data import read_panel

LEVEL, HORIZONS = 0.9, (1, 3, 12)
PERIODS = {"1980–2025": slice("1980", None), "2008–09": slice("2008", "2009")}


def compute_unscaled_half_widths(errors: pd.DataFrame, horizon: int) -> pd.DataFrame:
    def compute_quantile(absolute_errors: np.ndarray) -> float:
        sorted_errors = np.sort(absolute_errors[~np.isnan(absolute_errors)])
        return sorted_errors[int(np.ceil(round((len(sorted_errors) + 1) * LEVEL, 9))) - 1]

    return errors.abs().rolling(120, min_periods=9).apply(compute_quantile, raw=True).shift(horizon)


def to_date_frame(array: xr.DataArray, horizon: int) -> pd.DataFrame:
    return array.sel(horizon=horizon).squeeze(drop=True).to_pandas().T


def main(path: str, *overrides: str) -> None:
    panel = read_panel(path)
    is_complete = panel.values.iloc[:-2].notna().all()
    names = [name for name, code in panel.codes.items() if code != 7 and is_complete[name]][1::2]
    settings = [f"data.path='{path}'", f"data.target={json.dumps(names)}", "estimators=[blend]"]
    with tempfile.TemporaryDirectory() as output_directory:
        settings += [
            f"grid.horizon={list(HORIZONS)}",
            "analysis.plots=[]",
            f"output='{output_directory}'",
        ]
        cube = dr.run("backtest", [*settings, *overrides])
    intervals = cube.dr.intervals(LEVEL)
    print(f"{len(names)} series\n")
    print("| Periods | h | Coverage, % | Unscaled | Interval score ÷ unscaled | Worst series |")
    print("|---|--:|--:|--:|--:|--:|")
    for label, date_range in PERIODS.items():
        for horizon in HORIZONS:
            errors = to_date_frame(cube["actual"] - cube["forecast"], horizon)
            half_width = compute_unscaled_half_widths(errors, horizon)
            excess = (errors.abs() - half_width).clip(lower=0)
            baseline_score = (2 * half_width + 2 / (1 - LEVEL) * excess).loc[date_range].mean()
            ratios = (
                to_date_frame(intervals["interval_score"], horizon).loc[date_range].mean()
                / baseline_score
            )
            coverage = to_date_frame(intervals["covered"], horizon).loc[date_range].mean().mean()
            baseline_coverage = (excess == 0).where(excess.notna()).loc[date_range].mean().mean()
            print(
                f"| {label} | {horizon} | {100 * coverage:.1f} | {100 * baseline_coverage:.1f} | "
                f"{np.exp(np.log(ratios).mean()):.3f} | {ratios.max():.2f} |"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
