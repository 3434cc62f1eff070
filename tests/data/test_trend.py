import numpy as np
import pandas as pd
from scipy.signal import lfilter

from denseridge.data import plainly_trends


def test_trend_is_detected_in_growth_and_decline_but_not_in_ar1():
    for shocks in np.random.default_rng(0).normal(size=(30, 240)):
        assert plainly_trends(pd.Series(np.exp(0.01 * (0.6 + shocks).cumsum())))
        assert plainly_trends(pd.Series(shocks - 0.1 * np.arange(240)))
        assert not plainly_trends(pd.Series(lfilter([1], [1, -0.95], shocks)))


def test_constant_and_empty_series_have_no_trend():
    assert not plainly_trends(pd.Series(np.ones(50)))
    assert not plainly_trends(pd.Series(np.full(50, np.nan)))


def test_fred_levels_trend_and_rates_do_not(paper_panel):
    values = paper_panel.values.assign(inflation=np.log(paper_panel.values.CPIAUCSL).diff(12))
    levels, rates = ["INDPRO", "CPIAUCSL", "PAYEMS"], ["UNRATE", "FEDFUNDS", "GS10", "inflation"]
    assert [name for name in levels + rates if plainly_trends(values[name])] == levels
