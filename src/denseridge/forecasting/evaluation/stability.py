"""The stability of a backtest's scores over time."""

import datetime
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from denseridge.analysis import dimensions
from denseridge.analysis.dimensions import Selection
from denseridge.analysis.view_specs import Reference
from denseridge.forecasting.evaluation.scores import Scores

_DOMINANT_DATE_COUNT = 3
_MAX_EXCESS_FRACTION = 0.25
_MIN_DATES, _MIN_DATES_PER_STEP = 60, 10


def format_month(date: np.datetime64) -> str:
    return str(date.astype("datetime64[M]"))


def compute_loss_gains(results: Scores, against: Reference | None = None) -> xr.DataArray:
    """Return the squared errors of `against` (by default the benchmark) minus each estimator's."""
    draws = results.get_losses()
    return -(
        draws["draw"] - results.select_reference(draws, against or results.benchmark, {})["draw"]
    )


def score_subperiods(
    results: Scores, measure: str, start_dates: Sequence[datetime.date], selection: Selection
) -> xr.Dataset:
    """Return the scores in the subperiods that `start_dates` delimit.

    If `start_dates` is empty, the subperiods are decades, or two halves if the dates span less than
    15 years.
    """
    dates = results.get_losses()["date"].values
    draws = dimensions.select_labels(results.get_draws(measure, common_dates=True), selection)
    has_score = draws["draw"].notnull().any([*results.axes, "estimator"]).values
    dates = dates[has_score] if has_score.any() else dates
    years = pd.DatetimeIndex(dates).year.to_numpy()
    if start_dates:
        period_ids = np.searchsorted(
            np.array(sorted(start_dates), dtype=dates.dtype), dates, side="right"
        )
    elif years[-1] - years[0] >= 15:
        # One or two years at either end are too few to score, so they join the adjacent decade.
        period_ids = years.clip(years[0] + 2, years[-1] - 2) // 10
    else:
        period_ids = 2 * np.arange(len(dates)) // len(dates)
    date_ranges = [dates[period_ids == period_id][[0, -1]] for period_id in np.unique(period_ids)]
    statistic = results.resolve_statistic(measure)
    scores = [
        results.summarize_with_marks(draws.sel(date=slice(*date_range)), statistic)
        for date_range in date_ranges
    ]
    names = [f"{format_month(first)} to {format_month(last)}" for first, last in date_ranges]
    return xr.concat(scores, pd.Index(names, name="subperiod", dtype=object), join="exact")


def describe_small_samples(results: Scores) -> list[str]:
    """Return a note if any horizon has too few dates for its tests to have much power."""
    draws = results.get_losses()
    date_counts, horizon = xr.broadcast(draws["draw"].count("date"), draws["steps_ahead"])
    is_too_short = (date_counts > 0) & (
        date_counts < np.maximum(_MIN_DATES, _MIN_DATES_PER_STEP * horizon)
    )
    if not is_too_short.any():
        return []
    horizons = ", ".join(map(str, np.unique(horizon.values[is_too_short.values])))
    return [
        f"Few dates at horizon {horizons}: standard errors are rough there, and the tests find "
        "only large differences."
    ]


def describe_dominant_dates(results: Scores) -> list[str]:
    """Return a note for each horizon at which a few dates dominate the squared error.

    Their fraction of the total is compared with the fraction expected of normal errors.
    """
    losses = results.get_draws("test_loss")["draw"]
    messages = []
    for point, loss in dimensions.split_by_dims(
        losses, ["horizon"] if "horizon" in losses.dims else []
    ):
        filled_losses = loss.fillna(0).values
        with np.errstate(all="ignore"):
            largest_losses = np.sort(filled_losses)[..., -_DOMINANT_DATE_COUNT:]
            loss_fraction = largest_losses.sum(-1) / filled_losses.sum(-1)
            date_fraction = _DOMINANT_DATE_COUNT / loss.count("date").values
            z = ndtri(1 - date_fraction / 2)
            expected_fraction = date_fraction + z * np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2)
        is_dominated = loss_fraction > expected_fraction + _MAX_EXCESS_FRACTION
        if not is_dominated.any():
            continue
        worst_index = np.unravel_index(
            np.where(is_dominated, loss_fraction, 0).argmax(), loss_fraction.shape
        )
        labels = {
            str(dim): loss[dim].values[i] for dim, i in zip(loss.dims, worst_index, strict=False)
        }
        dominant_dates = np.sort(
            loss["date"].values[np.argsort(filled_losses[worst_index])[-_DOMINANT_DATE_COUNT:]]
        )
        messages.append(
            f"A few dates dominate {is_dominated.sum()} of {is_dominated.size} scores"
            f"{' at ' + dimensions.format_point(point) if point else ''}: "
            f"{', '.join(map(format_month, dominant_dates))} account for "
            f"{loss_fraction[worst_index]:.0%} of the squared error of "
            f"{dimensions.format_point_name(labels)}. Read the scores by subperiod too."
        )
    return messages
