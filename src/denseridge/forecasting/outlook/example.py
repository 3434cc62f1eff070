"""A synthetic panel, so that the examples in docstrings run without a data file."""

import numpy as np
import pandas as pd


def example_panel() -> pd.DataFrame:
    """Return five years of monthly data in which sales depend on the previous month's orders."""
    orders, prices, noise = np.random.default_rng(0).standard_normal((3, 61))
    values = {"sales": orders[:-1] + 0.5 * noise[1:], "orders": orders[1:], "prices": prices[1:]}
    return pd.DataFrame(values, pd.period_range("2015-01", periods=60, freq="M"))
