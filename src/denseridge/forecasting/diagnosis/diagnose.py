"""The function `dr.diagnose`."""

import math
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from denseridge.contracts import Streams
from denseridge.core.reproducibility import ensure_reproducibility
from denseridge.data import Panel
from denseridge.dgp.panel import planting, strength
from denseridge.dgp.panel.model import PanelModel
from denseridge.forecasting.backtest.arguments import resolve_arguments
from denseridge.forecasting.diagnosis import sparsity_test
from denseridge.forecasting.diagnosis.result import Diagnosis
from denseridge.forecasting.panel_simulation import RealSample, build_real_sample
from denseridge.forecasting.study_type import DataSelection

# Without a significant signal, the verdict is "none" only if the test has the power to detect this
# signal-to-noise ratio. Otherwise it is "undecided".
WEAK_SIGNAL_THRESHOLD = 0.15
_DOMINANT_PERIODS, _DOMINANT_SHARE = 3, 0.2


def diagnose(
    data: str | PathLike[str] | Panel | pd.DataFrame,
    target: str,
    *,
    start: Any = None,
    end: Any = None,
    n_factors: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> Diagnosis:
    """Estimate the strength of a series' signal beyond the factors, and test its sparsity.

    The target is explained one period ahead by its lags, the panel's factors, and the predictors'
    idiosyncratic parts. The signal is the contribution of the idiosyncratic parts. Its strength is
    estimated by restricted likelihood. Its sparsity is tested by comparing the cross-validated
    errors of the LASSO and ridge with their errors on dense and sparse signals planted on the same
    predictors.

    Parameters
    ----------
    data : path, Panel or DataFrame
        A monthly or quarterly panel. A DataFrame has dates as its index or as a column.
    target : str
        The series to explain.
    start, end : str, optional
        The target's first and last period, such as "1990-01" or "1990Q1". By default all are used.
    n_factors : int, optional
        The number of factors. By default IC_p2 of Bai and Ng (2002) chooses up to 10.
    seed : int, default 0
        The seed of the cross-validation folds and the simulations.
    **settings
        Keys of a backtest's `data` section, such as `lags`, `form`, `window`, `exclude` and
        `transforms`.

    Returns
    -------
    Diagnosis

    References
    ----------
    He (2024), Journal of the American Statistical Association 119, poses the problem.

    Examples
    --------
    >>> import denseridge as dr
    >>> months = pd.period_range("1990-01", periods=400, freq="M")
    >>> frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 20)), months)
    >>> frame = frame.add_prefix("x")
    >>> frame["y"] = frame.pop("x0") + frame["x1"].shift()
    >>> dr.diagnose(frame, "y").verdict
    'sparse'
    """
    panel, _, backtest_settings = resolve_arguments(data, seed, settings)
    date_range: dict[str, Any] = {
        key: str(value) for key, value in (("start", start), ("end", end)) if value is not None
    }
    sample = build_real_sample(
        panel, DataSelection(**date_range), backtest_settings | {"target": target}, ""
    )
    with ensure_reproducibility():
        return diagnose_sample(sample, str(target), n_factors, Streams(seed, 0))


def diagnose_sample(
    sample: RealSample, target: str, n_factors: int | None, streams: Streams
) -> Diagnosis:
    """Return the diagnosis of a prepared `sample`, whose response is named `target`."""
    model = PanelModel(sample.observed, n_factors)
    evidence = strength.estimate_signal_evidence(model, streams)
    cross_validation = sparsity_test.RidgeLassoComparison(model, streams)
    ridge_error, lasso_error = cross_validation.compute_cv_errors(model.response)
    comparison = None
    if evidence.p_value <= strength.SIGNIFICANCE_LEVEL:
        comparison = sparsity_test.compare_with_planted_signals(
            model, cross_validation, evidence, streams
        )
        verdict = comparison.verdict
    else:
        verdict = "none" if evidence.detectable_ratio <= WEAK_SIGNAL_THRESHOLD else "undecided"
    preferred_method, advantage = _select_preferred_method(verdict, comparison)
    return Diagnosis(
        target=target,
        verdict=verdict,
        signal_to_noise=evidence.signal_to_noise,
        interval=(evidence.lower, _to_finite_or_none(evidence.upper)),
        level=strength.CONFIDENCE_LEVEL,
        p_value=evidence.p_value,
        detectable=_to_finite_or_none(evidence.detectable_ratio),
        favours=preferred_method,
        advantage=advantage,
        ridge_error=ridge_error,
        lasso_error=lasso_error,
        p_dense=None if comparison is None else comparison.p_dense,
        p_sparse=None if comparison is None else comparison.p_sparse,
        separation=None if comparison is None else comparison.separation,
        sparse_terms=planting.count_sparse_terms(model),
        start=sample.periods[0],
        end=sample.periods[-1],
        periods=len(sample.periods),
        predictors=model.full_design.p,
        lags=sample.observed.lags.shape[1],
        n_factors=model.n_factors,
        notes=[*_describe_dominant_periods(model, sample.periods), *sample.notes],
        comparison=comparison,
    )


def _select_preferred_method(
    verdict: str, comparison: sparsity_test.Comparison | None
) -> tuple[str | None, float | None]:
    """Return the preferred method, and the fraction by which its error is below the other's."""
    if comparison is None or verdict == "undecided":
        return "factors" if verdict == "none" else None, None
    log_ratio = comparison.observed
    if verdict != "intermediate" and (log_ratio > 0) != (verdict == "dense"):
        # The observed ratio is noisy and contradicts the verdict, so estimate the advantage from
        # the planted signals of the verdict's shape.
        log_ratio = float(np.median(comparison.dense if verdict == "dense" else comparison.sparse))
    return "ridge" if log_ratio > 0 else "lasso", -math.expm1(-abs(log_ratio))


def _describe_dominant_periods(model: PanelModel, periods: list[str]) -> list[str]:
    """Return a note if a few periods dominate the squared residuals, and otherwise no note."""
    squared_residuals = (model.contrasts @ model.response) ** 2
    largest_indices = np.sort(np.argsort(squared_residuals)[-_DOMINANT_PERIODS:])
    share = squared_residuals[largest_indices].sum() / squared_residuals.sum()
    # Under normal errors, each of the largest squared residuals is about 2 log n times the mean.
    if share < max(
        _DOMINANT_SHARE,
        4 * _DOMINANT_PERIODS * np.log(len(squared_residuals)) / len(squared_residuals),
    ):
        return []
    period_names = ", ".join(periods[index] for index in largest_indices)
    return [
        f"{period_names} account for {share:.0%} of the squared residuals of the lags and factors. "
        "Compare a sample without them, by setting its start or end."
    ]


def _to_finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
