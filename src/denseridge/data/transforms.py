"""The seven transformation codes of McCracken and Ng (2016)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from denseridge.errors import InputError

LOG_CODES = (4, 5, 6)
# The number of initial periods that each code loses to differencing.
PERIODS_LOST = {1: 0, 2: 1, 3: 2, 4: 0, 5: 1, 6: 2, 7: 2}


def check_domain(series: pd.Series, code: int) -> None:
    """Raise InputError if `code` is undefined at a value, which would otherwise become NaN."""
    values = series.to_numpy()
    if code in LOG_CODES:
        is_invalid, operation = values <= 0, "takes logs"
    elif code == 7:
        is_invalid, operation = values[:-1] == 0, "divides by the previous value"
    else:
        return
    if is_invalid.any():
        row_index = int(is_invalid.argmax())
        raise InputError(
            f"Series '{series.name}' is {values[row_index]:g} in {series.index[row_index]}, "
            f"but its transformation code {code} {operation}."
        )


def transform_series(series: pd.Series, code: int) -> pd.Series:
    """Return `series` transformed by `code`.

    1: x, 2: Δx, 3: Δ²x, 4: ln x, 5: Δln x, 6: Δ²ln x, 7: Δ(x_t/x_{t−1} − 1).

    No value depends on a later one, and a difference that involves a missing value is missing.

    Parameters
    ----------
    series : Series
        The values in chronological order.
    code : int
        The transformation code, from 1 to 7.

    References
    ----------
    McCracken and Ng (2016), FRED-MD: a monthly database for macroeconomic research.

    Examples
    --------
    >>> transform_series(pd.Series([1.0, 3.0, 6.0]), 2).tolist()
    [nan, 2.0, 3.0]
    """
    check_domain(series, code)
    if code == 7:
        return (series / series.shift() - 1).diff()
    result = np.log(series) if code in LOG_CODES else series
    for _ in range(PERIODS_LOST[code]):
        result = result.diff()
    return result


def transform(values: pd.DataFrame, codes: Mapping[str, int]) -> pd.DataFrame:
    """Return `values` with each column transformed by its code, on the same index.

    Parameters
    ----------
    values : DataFrame
        One column per series, in chronological order.
    codes : mapping
        Each column's code, as for `transform_series`.

    Examples
    --------
    >>> transform(pd.DataFrame({"rate": [1.0, 3.0]}), {"rate": 2})["rate"].tolist()
    [nan, 2.0]
    """
    return pd.DataFrame({name: transform_series(values[name], codes[name]) for name in values})


def drop_lost_periods(transformed: pd.DataFrame, codes: Mapping[str, int]) -> pd.DataFrame:
    """Return `transformed` without the initial periods lost to differencing: two for FRED-MD.

    Parameters
    ----------
    transformed : DataFrame
        The result of `transform`.
    codes : mapping
        The codes that were passed to `transform`.

    Examples
    --------
    >>> len(drop_lost_periods(pd.DataFrame({"rate": [np.nan, 2.0, 3.0]}), {"rate": 2}))
    2
    """
    return transformed.iloc[max(PERIODS_LOST[codes[name]] for name in transformed) :]
