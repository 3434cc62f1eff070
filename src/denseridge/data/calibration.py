"""Fit the simulation's factor model to a panel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from denseridge import __version__
from denseridge.data.cleaning import OUTLIER_IQRS, Array, fill_by_em, find_outliers
from denseridge.data.panel import Panel
from denseridge.data.transforms import drop_lost_periods, transform
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.validation import check_count

MAX_MISSING_SHARE = 0.1
PAPER_TARGET = "INDPRO"
FRED_ATTRIBUTION = "FRED-MD or FRED-QD (McCracken and Ng), Federal Reserve Bank of St. Louis"


def calibrate(
    panel: Panel, exclude: Sequence[str] | None = None, factors: int = 7, lags: int = 4
) -> dict[str, Any]:
    """Return the factors' VAR, the loadings' moments and their provenance as a JSON-ready dict.

    By default INDPRO is excluded, if the panel has it.

    Parameters
    ----------
    panel : Panel
        The result of `read_panel`.
    exclude : sequence of str, optional
        The series to exclude.
    factors : int, default 7
        The number of principal components.
    lags : int, default 4
        The lag order of the factors' VAR.

    References
    ----------
    McCracken and Ng (2016), FRED-MD: a monthly database for macroeconomic research.

    Examples
    --------
    >>> import pandas as pd
    >>> from denseridge.data import read_panel
    >>> months = pd.period_range("2000-01", periods=60, freq="M")
    >>> frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 6)), months)
    >>> np.shape(calibrate(read_panel(frame), factors=2, lags=1)["var_coefficients"])
    (1, 2, 2)
    """
    check_count("factors", factors, minimum=1)
    check_count("lags", lags, minimum=1)
    if exclude is None:
        exclude = [PAPER_TARGET] if PAPER_TARGET in panel.codes else []
    for name in exclude:
        if name not in panel.codes:
            raise make_unknown_name_error("series", name, panel.codes)

    values = drop_lost_periods(transform(panel.values, panel.codes), panel.codes)
    # Residuals need `factors` degrees of freedom for a nonsingular innovation covariance.
    if len(values) < (min_periods := lags + factors * (lags + 1) + 1):
        raise InputError(
            f"A VAR({lags}) of {factors} factors needs {min_periods} periods; "
            f"{panel.name} has {len(values)} after its transformations."
        )
    values = values.drop(columns=list(exclude))
    outliers = find_outliers(values)
    values = values.mask(outliers)
    is_unusable = (values.isna().mean() > MAX_MISSING_SHARE) | (values.nunique() < 2)
    values = values.loc[:, ~is_unusable]
    if values.shape[1] <= factors:
        raise InputError(
            f"{factors} factors need at least {factors + 1} non-constant series that are at most "
            f"{MAX_MISSING_SHARE:.0%} missing; {panel.name} has {values.shape[1]}."
        )
    imputed_values, em_factor_count = fill_by_em(values)
    scores, loadings = compute_principal_components(imputed_values.to_numpy(), factors)
    coefficients, innovation_covariance = fit_var(scores, lags)
    return {
        "var_coefficients": coefficients.tolist(),
        "innovation_covariance": innovation_covariance.tolist(),
        "loading_mean": loadings.mean(axis=0).tolist(),
        "loading_covariance": np.atleast_2d(np.cov(loadings, rowvar=False)).tolist(),
        "provenance": {
            "source": FRED_ATTRIBUTION if panel.is_fred else "The user's panel",
            "file": panel.name,
            "sha256": panel.sha256,
            "sample": [str(values.index[0]), str(values.index[-1])],
            "periods": len(values),
            "series_in_file": len(panel.codes),
            "series_used": values.shape[1],
            "excluded": list(exclude),
            "dropped": list(is_unusable.index[is_unusable]),
            "outliers": int(outliers.to_numpy().sum()),
            "em_factors": em_factor_count,
            "steps": [
                "apply the transformation codes and drop the periods that they use up",
                f"blank values more than {OUTLIER_IQRS:g} interquartile ranges from the median",
                f"drop series that are constant or over {MAX_MISSING_SHARE:.0%} missing",
                "fill gaps by EM, with at most 8 factors chosen by Bai and Ng's IC_p2",
                f"standardise; take {factors} principal components F with F'F/n = I",
                "loadings are X'F/n; each component is signed so that its mean loading is positive",
                f"fit a VAR({lags}) without intercept to F by least squares",
            ],
            "denseridge_version": __version__,
        },
    }


def compute_principal_components(values: Array, factor_count: int) -> tuple[Array, Array]:
    """Return the scores F and the loadings X'F/n, where X is `values` standardised.

    F'F/n = I, and each component is signed so that its mean loading is positive.
    """
    n = len(values)
    standardized_values = (values - values.mean(axis=0)) / values.std(axis=0)
    U, singular_values, Vt = np.linalg.svd(standardized_values, full_matrices=False)
    if singular_values[factor_count - 1] < 1e-8 * singular_values[0]:
        raise InputError(f"The series are collinear: they span fewer than {factor_count} factors.")
    signs = np.where(Vt[:factor_count].sum(axis=1) < 0, -1.0, 1.0)
    scores = np.sqrt(n) * U[:, :factor_count] * signs
    return scores, standardized_values.T @ scores / n


def fit_var(scores: Array, lags: int) -> tuple[Array, Array]:
    """Return least-squares estimates of A and Cov(u) in f_t = Σ_l A[l] f_{t−1−l} + u_t."""
    n, factor_count = scores.shape
    lagged_scores = np.hstack([scores[lags - lag : n - lag] for lag in range(1, lags + 1)])
    coefficients = np.linalg.lstsq(lagged_scores, scores[lags:])[0].astype(float)
    residuals = scores[lags:] - lagged_scores @ coefficients
    covariance = residuals.T @ residuals / (n - lags - factor_count * lags)
    return coefficients.reshape(lags, factor_count, factor_count).transpose(0, 2, 1), covariance
