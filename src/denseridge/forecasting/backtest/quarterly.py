"""Aggregation of a monthly panel to quarters, for a target observed every third month."""

from dataclasses import replace

import numpy as np
import pandas as pd

from denseridge.data import Panel


def detect_quarterly_month(series: pd.Series) -> int | None:
    """Return the month of the quarter (0 to 2) in which all values of `series` lie, or None."""
    months = (series.index[0].month - 1 + np.flatnonzero(~np.isnan(series.to_numpy()))) % 3
    return int(months[0]) if len(months) > 1 and (months == months[0]).all() else None


def aggregate_to_quarters(panel: Panel, month: int) -> Panel:
    """Return a quarterly panel whose rows aggregate the three months that end in `month`.

    A monthly series is averaged, and is missing unless all three months are known. A quarterly
    series keeps its value.
    """
    first_period, last_period = panel.values.index[[0, -1]]
    # Pad the last quarter, for which quarterly series may already have a value.
    values = panel.values.reindex(pd.period_range(first_period, last_period + 2))
    means = (values + values.shift(1) + values.shift(2)) / 3
    quarterly_names = [name for name in values if detect_quarterly_month(values[name]) is not None]
    means[quarterly_names] = values[quarterly_names].ffill(limit=2)
    means = means[(means.index.month - 1) % 3 == month]
    means = means.loc[: means.last_valid_index()]
    return replace(panel, values=means.set_axis(means.index.asfreq("Q")))
