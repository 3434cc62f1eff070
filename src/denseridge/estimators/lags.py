"""Conversion of time series into the rows of a forecasting regression."""

import warnings
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from denseridge.errors import InputError
from denseridge.validation import check_count

# Date formats that pandas does not infer.
_DATE_FORMATS = ("%b", "%B", "%b-%y", "%b %y", "%b %Y", "%Y %b", "%d-%b-%y", "%m/%d/%y", "%d/%m/%y")
# Labels that sort by the group `major` and then `minor`. The group `text` must be constant.
_YEAR_PERIOD_PATTERN = r"^(?P<major>\d{4})(?P<text>\D+)(?P<minor>\d{1,2})$"
_PERIOD_YEAR_PATTERN = r"^(?P<text>\D*)(?P<minor>\d{1,2})\D+(?P<major>\d{4})$"
_PREFIX_NUMBER_PATTERN = r"^(?P<text>\D+)(?P<major>\d+)$"


class Lagged(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    lags: list[str]  # The names of X's lag columns, for `unpenalized`.
    latest: pd.DataFrame  # One row: the inputs for the next forecast.


def add_lags(X: Any, y: Any, lags: int, *, horizon: int = 1) -> Lagged:
    """Pair each y with the predictors and the latest values of y from `horizon` periods before.

    Rows must be consecutive periods, oldest first. InputError is raised if an index of dates, which
    may be text or numbers, is out of order or skips a period. The first rows, whose lags are not
    available, are dropped. Rows with missing values are kept, so that the periods stay aligned.

    Parameters
    ----------
    X : DataFrame or array of shape (n, p)
        The predictors, each row as of its own period.
    y : Series or array of shape (n,)
        The series to forecast.
    lags : int
        The number of lags of y to add as columns of X.
    horizon : int, default 1
        The forecast horizon, in periods.

    Returns
    -------
    X : DataFrame
        The columns lag1, lag2, ... and the predictors, under the index of the y that they predict.
    y : Series
    lags : list of str
        The lag columns' names, for `unpenalized`.
    latest : DataFrame
        One row: the inputs for the next forecast.

    Examples
    --------
    >>> import pandas as pd
    >>> import denseridge as dr
    >>> data = pd.DataFrame({"sales": [1.0, 2, 3], "rate": [7.0, 8, 9]}, index=[2020, 2021, 2022])
    >>> dr.add_lags(data[["rate"]], data.sales, 1).X
          lag1  rate
    2021   1.0   7.0
    2022   2.0   8.0
    """
    check_count("lags", lags)
    check_count("horizon", horizon, minimum=1)
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows, but y has {len(y)}.")
    indexes = [data.index for data in (X, y) if isinstance(data, pd.DataFrame | pd.Series)]
    index = indexes[0] if indexes else pd.RangeIndex(len(y))
    if not all(index.equals(other_index) for other_index in indexes):
        raise InputError("X and y must have the same index.")
    _check_consecutive_dates(index)
    if isinstance(X, pd.DataFrame):
        for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
            if _contains_dates(column):
                _check_consecutive_dates(pd.Index(column), f"column '{name}'")
    target = pd.Series(np.ravel(y), index=index, name=getattr(y, "name", None))
    if isinstance(X, pd.DataFrame):
        predictors = X.rename(columns=str)
    else:
        predictors = pd.DataFrame(X, index=index).rename(columns=lambda j: f"x{j + 1}")
    lag_columns = {f"lag{k + 1}": target.shift(k) for k in range(lags)}
    if duplicate_names := [name for name in lag_columns if name in predictors]:
        raise InputError(f"X already has a column named '{duplicate_names[0]}'.")
    features = pd.concat([pd.DataFrame(lag_columns, index=index), predictors], axis=1)
    first_row = horizon + max(lags - 1, 0)
    if first_row >= len(index):
        raise InputError(f"{len(index)} rows are too few for lags={lags} and horizon={horizon}.")
    return Lagged(
        features.shift(horizon).iloc[first_row:],
        target.iloc[first_row:],
        [*lag_columns],
        features.iloc[-1:],
    )


def _contains_dates(column: pd.Series) -> bool:
    """Return whether `column` contains unique dates, as opposed to categories or numeric text."""
    if len(column) < 2 or not column.is_unique or column.isna().any():
        return False
    return any(times.dtype.kind not in "iuf" for times in _list_candidate_parses(pd.Index(column)))


def _check_consecutive_dates(index: pd.Index, location: str = "the index") -> None:
    """Raise InputError unless some parse of `index` is increasing and evenly spaced."""
    # Accept a permuted default index: sorting a DataFrame by date permutes its row numbers.
    if len(index) < 2 or (index.dtype.kind == "i" and index.name is None and index.min() == 0):
        return
    if isinstance(index, pd.MultiIndex):  # For example (year, month) or (country, date).
        levels = [index.get_level_values(k) for k in range(index.nlevels)]
        levels = [level for level in levels if level.nunique() > 1] or levels[:1]
        if len(levels) == 1:
            _check_consecutive_dates(levels[0])
            return
        level_combinations = product(*map(_list_candidate_parses, levels))
        candidate_parses = [
            pd.MultiIndex.from_arrays([level_times.to_flat_index() for level_times in combination])
            for combination in level_combinations
        ]
    else:
        candidate_parses = _list_candidate_parses(index)
    if not candidate_parses:
        raise InputError(
            f"Cannot determine the time order from labels such as {index[0]!r}. Pass a single "
            "time series with a date index, or use reset_index(drop=True) if the rows are oldest "
            "first."
        )
    increasing_parses = [
        times for times in candidate_parses if times.is_monotonic_increasing and times.is_unique
    ]
    if not increasing_parses:
        raise InputError(
            f"The dates in {location} must be distinct and run from oldest to newest. Sort the "
            "rows, or drop these labels if they are not dates."
        )
    if not any(map(_is_evenly_spaced, increasing_parses)):
        raise InputError(f"The dates in {location} skip a period. Add it as a row of NaN.")


def _list_candidate_parses(index: pd.Index) -> list[pd.Index]:
    """Return the possible parses of `index` as times, such as both day-first and month-first."""
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if isinstance(index, pd.IntervalIndex):
        return [index.left]
    if isinstance(index, pd.PeriodIndex) or index.dtype.kind in "iufmM":
        return [index]
    labels = index.astype(str).str.strip()
    candidate_parses: list[pd.Index] = []
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it infers a format.
        if labels.str.fullmatch(r"\d+(\.\d+)?").all():
            return [pd.to_numeric(labels)]
        for day_first in (False,) if labels[0][:4].isdigit() else (False, True):
            # Use one format for all labels: per-label inference would parse 13/01 as day-first
            # and 01/02 as month-first.
            if date_format := guess_datetime_format(labels[0], dayfirst=day_first):
                with suppress(ValueError):
                    candidate_parses.append(pd.to_datetime(labels, format=date_format, utc=True))
        for date_format in _DATE_FORMATS:
            with suppress(ValueError):
                candidate_parses.append(pd.to_datetime(labels, format=date_format))
    if not candidate_parses:
        # Try a year and a subperiod, as in 2015Q4, or a prefix and a number, as in t1.
        for pattern in (_YEAR_PERIOD_PATTERN, _PERIOD_YEAR_PATTERN, _PREFIX_NUMBER_PATTERN):
            match_groups = labels.str.extract(pattern)
            if match_groups.notna().all(axis=None) and match_groups.pop("text").nunique() == 1:
                candidate_parses.append(
                    pd.MultiIndex.from_frame(match_groups.astype(float).sort_index(axis=1))
                )
    return candidate_parses


def _is_evenly_spaced(times: pd.Index) -> bool:
    if isinstance(times, pd.PeriodIndex):
        return len(times) == (times[-1] - times[0]).n + 1
    if not isinstance(times, pd.DatetimeIndex):
        return True
    steps = (times[1:] - times[:-1]) / pd.Timedelta(days=1)
    # Daily data may skip weekends and holidays.
    return steps.min() < 7 or steps.max() < 1.5 * steps.min()
