"""Detect series with an obvious trend."""

import numpy as np
import pandas as pd

BLOCK_COUNT = 8
MIN_RANK_CORRELATION = 0.9


def plainly_trends(series: pd.Series) -> bool:
    """Return whether `series` trends in one direction over its entire sample, like a price index.

    Its rank correlation with time must be at least 0.9 in absolute value, and the medians of its
    eight consecutive blocks must change in that direction, with at most one exception. This is not
    a unit-root test: such tests cannot distinguish a trend from a persistent rate, whose long
    cycles must not count as a trend.

    Parameters
    ----------
    series : Series
        The values in chronological order. Missing values are ignored.

    Examples
    --------
    >>> plainly_trends(pd.Series(range(40))), plainly_trends(pd.Series([0, 1] * 20))
    (True, False)
    """
    values = series.dropna()
    if len(values) < 2 * BLOCK_COUNT or values.nunique() < 2:
        return False
    correlation = np.corrcoef(values.rank(), np.arange(len(values)))[0, 1]
    median_changes = np.diff(
        [np.median(block) for block in np.array_split(values.to_numpy(), BLOCK_COUNT)]
    )
    return bool(
        abs(correlation) >= MIN_RANK_CORRELATION and np.sum(median_changes * correlation <= 0) <= 1
    )
