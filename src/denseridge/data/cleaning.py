"""McCracken and Ng's (2016) outlier rule and EM imputation. Both use all rows of their input."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from denseridge.linalg.factor_count import select_bai_ng_factor_count

Array = NDArray[np.float64]

OUTLIER_IQRS = 10.0


def outlier_bounds(values: Array, iqrs: float = OUTLIER_IQRS) -> tuple[Array, Array]:
    """Return each column's median ∓ `iqrs` interquartile ranges.

    The quartiles are Hazen quantiles, and missing values are ignored. A column whose quartiles
    coincide, such as a dummy, has infinite bounds.

    Parameters
    ----------
    values : array
        One column per series.
    iqrs : float, default 10
        The maximum distance from the median, in interquartile ranges.

    References
    ----------
    McCracken and Ng (2016), FRED-MD: a monthly database for macroeconomic research.

    Examples
    --------
    >>> outlier_bounds(np.array([[1.0], [2.0], [3.0], [4.0]]), iqrs=1)
    (array([0.5]), array([4.5]))
    """
    # Sort all columns in one call; np.nanquantile would loop over them in Python.
    sorted_values = np.sort(values, axis=0)
    finite_counts = np.isfinite(values).sum(axis=0)
    quantile_indices = np.clip(
        np.outer([0.25, 0.5, 0.75], finite_counts) - 0.5, 0, np.maximum(finite_counts - 1, 0)
    )
    floor_values = np.take_along_axis(sorted_values, np.floor(quantile_indices).astype(int), axis=0)
    ceil_values = np.take_along_axis(sorted_values, np.ceil(quantile_indices).astype(int), axis=0)
    lower, median, upper = floor_values + (quantile_indices % 1) * (ceil_values - floor_values)
    has_spread = upper > lower
    half_width = iqrs * (upper - lower)
    lower_bounds = np.where(has_spread, median - half_width, -np.inf)
    upper_bounds = np.where(has_spread, median + half_width, np.inf)
    return lower_bounds, upper_bounds


def find_outliers(values: pd.DataFrame, iqrs: float = OUTLIER_IQRS) -> pd.DataFrame:
    """Return a mask of the values outside `outlier_bounds`, for use with `values.mask(...)`.

    Parameters
    ----------
    values : DataFrame
        One column per series.
    iqrs : float, default 10
        The maximum distance from the median, in interquartile ranges.

    References
    ----------
    McCracken and Ng (2016), FRED-MD: a monthly database for macroeconomic research.

    Examples
    --------
    >>> int(find_outliers(pd.DataFrame({"x": [*range(9), 500.0]}))["x"].sum())
    1
    """
    lower_bounds, upper_bounds = outlier_bounds(values.to_numpy(), iqrs)
    return (values < lower_bounds) | (values > upper_bounds)


def fill_by_em(
    values: pd.DataFrame, max_factors: int = 8, tolerance: float = 1e-6, max_steps: int = 50
) -> tuple[pd.DataFrame, int]:
    """Impute missing values by EM, and return the panel and Bai and Ng's number of factors.

    Missing values are replaced by the common component. No column may be constant.

    Parameters
    ----------
    values : DataFrame
        One column per series, with NaN for missing values.
    max_factors : int, default 8
        The maximum number of factors.
    tolerance : float, default 1e-6
        Iteration stops when the common component's relative squared change is at most this value.
    max_steps : int, default 50
        The maximum number of iterations.

    References
    ----------
    McCracken and Ng (2016), FRED-MD: a monthly database for macroeconomic research.
    Bai and Ng (2002), Determining the number of factors in approximate factor models.

    Examples
    --------
    >>> values = pd.DataFrame(np.outer(range(10), [1.0, 2.0, 3.0]))
    >>> values.iloc[4, 2] = np.nan
    >>> round(float(fill_by_em(values)[0].iloc[4, 2]))
    12
    """
    is_missing = values.isna().to_numpy()
    imputed_values = values.fillna(values.mean()).to_numpy()
    n, p = imputed_values.shape
    # Near min(n, p) factors the fit is exact, and the criterion would always select it.
    max_factors = min(max_factors, min(n, p) // 2)
    previous_component = np.zeros_like(imputed_values)
    for _ in range(max_steps):
        mean, scale = imputed_values.mean(axis=0), imputed_values.std(axis=0)
        U, singular_values, Vt = np.linalg.svd((imputed_values - mean) / scale, full_matrices=False)
        factor_count = select_bai_ng_factor_count(
            singular_values[:max_factors] ** 2, float(n * p), n, p
        )
        scores = U[:, :factor_count] * singular_values[:factor_count]
        common_component = scores @ Vt[:factor_count]
        imputed_values = np.where(is_missing, common_component * scale + mean, imputed_values)
        squared_change = np.sum((common_component - previous_component) ** 2)
        if squared_change <= tolerance * np.sum(previous_component**2):
            break
        previous_component = common_component
    return pd.DataFrame(imputed_values, index=values.index, columns=values.columns), factor_count
