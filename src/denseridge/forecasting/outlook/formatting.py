"""The sentences and number formats that the terminal output and the report share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from denseridge.errors import format_truncated_list
from denseridge.forecasting.backtest.notes import Note, TargetNote
from denseridge.forecasting.outlook import contributions
from denseridge.forecasting.outlook.predictions import Prediction
from denseridge.forecasting.outlook.revisions import Revision

if TYPE_CHECKING:
    from denseridge.forecasting.outlook.results import Outlook, Outlooks


class NumberFormatter:
    """Formats a target's values with the decimals that show three digits of its smallest RMSE."""

    def __init__(self, outlook: Outlook) -> None:
        rmse_values = [
            prediction.past_rmse for prediction in outlook.forecasts if prediction.past_rmse
        ]
        magnitude = (
            min(rmse_values)
            if rmse_values
            else max(abs(prediction.forecast) for prediction in outlook.forecasts)
        )
        self.digits = min(max(2 - math.floor(math.log10(magnitude or 1.0)), 0), 15)

    def format_value(self, value: float | None) -> str:
        return "n/a" if value is None else f"{value:z.{self.digits}f}"

    def format_signed(self, value: float) -> str:
        return f"{value:+z.{self.digits}f}"

    def format_interval(self, prediction: Prediction) -> str:
        if prediction.lower is None:
            return "n/a"
        return f"{self.format_value(prediction.lower)} to {self.format_value(prediction.upper)}"

    def format_named_values(self, values: pd.Series) -> str:
        return ", ".join(f"{name} {self.format_signed(value)}" for name, value in values.items())


def get_final_prediction(outlook: Outlook) -> Prediction:
    """Return the prediction at the longest horizon."""
    return max(outlook.forecasts, key=lambda prediction: prediction.horizon)


def describe_accuracy(outlook: Outlook) -> str:
    """Return a sentence on the MSFE relative to AR's at the shortest and the longest horizon."""
    scored_predictions = {
        prediction.horizon: prediction
        for prediction in outlook.forecasts
        if prediction.relative_msfe is not None
    }
    if not scored_predictions:
        return "There are no past forecasts to set against AR's."
    horizons = sorted({min(scored_predictions), max(scored_predictions)})
    ratios = " and ".join(
        f"{scored_predictions[horizon].relative_msfe:.2f} at horizon {horizon}"
        for horizon in horizons
    )
    error_count = scored_predictions[horizons[-1]].past_errors
    return f"Squared error relative to AR, over {error_count} past forecasts: {ratios}."


def describe_drivers(outlook: Outlook) -> str:
    """Return a sentence on the baseline and the largest contributions at the longest horizon."""
    if not outlook.is_linear:
        return f"{outlook.estimator} is not linear, so it has no contributions."
    formatter, final_prediction = NumberFormatter(outlook), get_final_prediction(outlook)
    horizon = final_prediction.horizon
    term_table = outlook.contributions(outlook.usual_grouping)[[horizon]]
    baseline = term_table[horizon][term_table.index.isin(contributions.BASELINE_LABELS)].sum()
    largest_terms = contributions.select_largest_terms(term_table, 3)[horizon]
    parts = [
        f"baseline {formatter.format_value(baseline)}",
        formatter.format_named_values(largest_terms),
    ]
    return f"Drivers for {final_prediction.period}: {', '.join(filter(None, parts))}."


def describe_revision(outlook: Outlook, revision: Revision) -> str:
    """Return a sentence on the change in the forecast at the longest horizon, and its parts."""
    formatter, final_prediction = NumberFormatter(outlook), get_final_prediction(outlook)
    previous_forecast = revision.previous_forecasts[final_prediction.horizon]
    change_text = formatter.format_signed(final_prediction.forecast - previous_forecast)
    previous_text = formatter.format_value(previous_forecast)
    summary = f"Change for {final_prediction.period}: {change_text} from {previous_text}"
    if not revision.parts:
        return f"{summary}."
    parts_text = formatter.format_named_values(revision.sum_parts()[final_prediction.horizon])
    return f"{summary} ({parts_text})."


def describe_series_usage(outlook: Outlook) -> str:
    """Return the number of series used at the longest horizon, and the unusable series' names."""
    final_prediction = get_final_prediction(outlook)
    unusable_series = outlook.workings.unusable_series[final_prediction.horizon]
    text = f"Series used: {len(final_prediction.used)}."
    if names := [name for name in final_prediction.left_out if name in unusable_series]:
        text += f" Left out: {format_truncated_list(names, 5)}."
    return text


def collect_caveats(outlooks: Outlooks, revisions: Mapping[str, Revision]) -> list[str]:
    """Return the caveats of all `outlooks`, merging those that apply to several targets."""
    targets_by_note: dict[Note, list[str]] = {}
    for name, outlook in outlooks.items():
        caveats, revision = list(outlook.workings.caveats), revisions.get(name)
        if revision and revision.origin_shift and outlook.workings.history.target.spans_horizon:
            caveats.append(f"Previous forecasts cover a longer span: from {revision.origin} on.")
        for note in caveats:
            key = note._replace(targets=()) if isinstance(note, TargetNote) else note
            targets_by_note.setdefault(key, []).append(name)
    messages = []
    for note, names in targets_by_note.items():
        if isinstance(note, TargetNote):
            messages.append(str(note._replace(targets=tuple(names))))
        elif len(names) < len(outlooks):
            messages.append(f"{format_truncated_list(names)}: {note}")
        else:
            messages.append(note)
    return messages
