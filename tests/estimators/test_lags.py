"""Tests that `add_lags` checks the time order of the rows for each representation of dates."""

import numpy as np
import pandas as pd
import pytest

import denseridge as dr

MONTHS = pd.date_range("2014-08-01", periods=9, freq="MS")
QUARTERS = pd.period_range("2014Q3", periods=9, freq="Q")
DATE_FORMATS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m/%d/%y",
    "%b %Y",
    "%b-%y",
    "%YM%m",
]
INDEXES = {
    **{
        date_format: MONTHS.strftime(date_format)
        for date_format in [*DATE_FORMATS, "%Y%m", "%m/%Y", "%B %d, %Y"]
    },
    "timestamps": MONTHS,
    "zoned": MONTHS.tz_localize("Europe/Vienna"),
    "date objects": pd.Index(MONTHS.date),
    "period objects": QUARTERS.astype(object),
    "categories": pd.CategoricalIndex(MONTHS.strftime("%b %Y")),
    "fiscal quarters": pd.period_range("2005Q1", periods=9, freq="Q-MAR"),
    "quarter first": QUARTERS.strftime("Q%q %Y"),
    "years": pd.Index(range(2000, 2009)),
    "decimal years": pd.Index(2000 + np.arange(9) / 4),
    "numbered": pd.Index([f"t{k}" for k in range(5, 14)]),
    "year and month": pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.strftime("%b")]),
    "country and date": pd.MultiIndex.from_product([["north"], MONTHS]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_index_must_be_in_ascending_time_order(index):
    y = pd.Series(np.arange(9.0), index)
    lagged = dr.add_lags(y.to_frame("x"), y, 1)
    assert (lagged.y - lagged.X.lag1).tolist() == [1] * 8
    assert lagged.y.index.equals(index[1:])
    for unsorted in (y.iloc[::-1], y.iloc[[0, 1, 3, 2, 4]]):
        with pytest.raises(dr.InputError, match="oldest to newest"):
            dr.add_lags(unsorted.to_frame("x"), unsorted, 1)


def test_date_column_must_be_in_ascending_time_order():
    data = pd.DataFrame({"date": MONTHS[::-1].strftime("%Y-%m-%d"), "y": np.arange(9.0)})
    with pytest.raises(dr.InputError, match="column 'date'"):
        dr.add_lags(data[["date"]], data.y, 1)
    data = data.sort_values("date")
    assert dr.add_lags(data[["date"]], data.y, 1).y.iloc[0] == 7


@pytest.mark.parametrize(
    "index", [pd.Index(list("abcd")), pd.MultiIndex.from_product([["north", "south"], MONTHS[:2]])]
)
def test_unparseable_labels_raise_error_that_suggests_reset_index(index):
    y = pd.Series(np.arange(4.0), index)
    with pytest.raises(dr.InputError, match="reset_index"):
        dr.add_lags(y.to_frame("x"), y, 1)
    y = y.reset_index(drop=True)
    assert dr.add_lags(y.to_frame("x"), y, 1).X.lag1.tolist() == [0, 1, 2]


def test_skipped_period_in_text_dates_raises_input_error():
    y = pd.Series(np.arange(8.0), MONTHS.delete(3).strftime("%Y-%m-%d"))
    with pytest.raises(dr.InputError, match="skip a period"):
        dr.add_lags(y.to_frame("x"), y, 1)
