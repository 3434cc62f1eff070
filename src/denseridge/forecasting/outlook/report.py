"""The self-contained HTML report of an outlook."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from denseridge import __version__
from denseridge.analysis.report.page import BulletList, Image, PageElement, Section, render_page
from denseridge.analysis.statistics import estimates
from denseridge.analysis.tables.rendering import Entry, Row, Table
from denseridge.errors import format_truncated_list
from denseridge.forecasting.evaluation.tables import format_p_value
from denseridge.forecasting.evaluation.variance import EWCVariance
from denseridge.forecasting.outlook import figures, formatting, tables
from denseridge.forecasting.outlook.contributions import BASELINE_LABELS
from denseridge.forecasting.outlook.formatting import NumberFormatter
from denseridge.forecasting.outlook.predictions import ForecastHistory
from denseridge.forecasting.outlook.revisions import Revision

if TYPE_CHECKING:
    from denseridge.forecasting.outlook.results import Outlook, Outlooks

_HALF_PAGE_WIDTH = 5.6  # inches: half of the page's width
_GENERAL_CAVEATS = (
    "Intervals come from the method's own past errors, scaled to recent volatility. They hold on "
    "average, and are too narrow when a recession begins.",
    "Contributions say how a forecast was computed. They are not causes, and series that move "
    "together share their weight.",
)


def render_report(outlooks: Outlooks, revisions: Mapping[str, Revision]) -> str:
    """Return the HTML page: the conclusions, fan charts, a section per target, and the caveats."""
    first_outlook = next(iter(outlooks.values()))
    panel = first_outlook.workings.request.panel
    parts: list[PageElement] = [
        BulletList(
            [_format_conclusion(outlook, revisions.get(name)) for name, outlook in outlooks.items()]
        ),
        _render_fan_charts(outlooks),
        *(
            _build_target_section(outlook, revisions.get(name))
            for name, outlook in outlooks.items()
        ),
        Section(
            "Caveats",
            [BulletList([*formatting.collect_caveats(outlooks, revisions), *_GENERAL_CAVEATS])],
        ),
        f"Made by denseridge {__version__} with {first_outlook.estimator}, from "
        f"{panel.name} (SHA-256 {panel.sha256[:12]}).",
    ]
    latest_origin = max(outlook.origin for outlook in outlooks.values())
    return render_page(
        f"Outlook for {format_truncated_list(list(outlooks), 5)}, from {latest_origin}", parts
    )


def _format_conclusion(outlook: Outlook, revision: Revision | None) -> str:
    formatter, prediction = NumberFormatter(outlook), formatting.get_final_prediction(outlook)
    forecast_text = formatter.format_value(prediction.forecast)
    text = f"{outlook.target} is forecast at {forecast_text} for {prediction.period}"
    if prediction.lower is not None:
        text += f" ({100 * outlook.level:g}% interval {formatter.format_interval(prediction)})"
    text += f". That is {outlook.units}."
    if revision:
        text += f" {formatting.describe_revision(outlook, revision)}"
    return text


def _render_fan_charts(outlooks: Outlooks) -> Image:
    column_count = min(len(outlooks), 2)
    axes = figures.create_axes(
        column_count, -(-len(outlooks) // column_count), _HALF_PAGE_WIDTH if column_count > 1 else 8
    )
    for outlook, ax in zip(outlooks.values(), axes, strict=False):
        figure = figures.plot_fan_chart(outlook, ax)
    for ax in axes[len(outlooks) :]:
        ax.remove()
    return Image.from_figure(figure, "Recent values, and the forecasts within their intervals.")


def _build_target_section(outlook: Outlook, revision: Revision | None) -> Section:
    notes = [
        "The record is that of the same method at past origins, against an autoregression with "
        f"{outlook.lags} lags. A ratio below 1 is a gain, and the p-value is that of a two-sided "
        "Diebold–Mariano test."
    ]
    columns = tables.format_forecast_columns(outlook) | tables.format_accuracy_columns(outlook)
    columns["p-value"] = [
        _format_p_value(forecast_history)
        for forecast_history in outlook.workings.forecast_histories
    ]
    columns["past forecasts"] = [str(prediction.past_errors) for prediction in outlook.forecasts]
    parts: list[PageElement] = [
        f"{formatting.describe_drivers(outlook)} {formatting.describe_accuracy(outlook)}",
        tables.build_horizon_table("Forecasts and track record", outlook, columns, notes),
    ]
    if outlook.is_linear and not figures.select_stack_rows(outlook.contributions()).empty:
        parts.append(_render_contribution_charts(outlook))
    if revision:
        parts += _build_revision_parts(outlook, revision)
    if outlook.is_linear:
        parts.append(
            Section("All contributions", _build_contribution_tables(outlook), collapsed=True)
        )
    parts.append(
        Section(
            "Series used and left out",
            [BulletList(_describe_series_usage(outlook))],
            collapsed=True,
        )
    )
    return Section(outlook.target, parts)


def _format_p_value(forecast_history: ForecastHistory) -> str:
    """Return the p-value of a two-sided Diebold–Mariano test against AR, as text."""
    method_losses, benchmark_losses = forecast_history.compute_squared_errors()
    if np.allclose(method_losses, benchmark_losses, rtol=1e-6, atol=0):
        return "n/a"
    with np.errstate(all="ignore"):
        block = {"steps_ahead": np.full((1, 1), forecast_history.horizon)}
        mean_difference = estimates.compute_mean((method_losses - benchmark_losses)[None])
        return format_p_value(EWCVariance().run_two_sided_test(mean_difference, block)[1][0])


def _render_contribution_charts(outlook: Outlook) -> Image:
    has_stacked_chart = len(outlook.forecasts) > 1 or outlook.usual_grouping == "group"
    axes = figures.create_axes(2 if has_stacked_chart else 1, width=_HALF_PAGE_WIDTH)
    if has_stacked_chart:
        outlook.plot_contributions(ax=axes[0])
    figure = outlook.plot_contributions(
        "series", formatting.get_final_prediction(outlook).horizon, ax=axes[-1]
    )
    return Image.from_figure(
        figure,
        "Each input adds its weight times its distance from its mean. The baseline is the forecast "
        "with every input at its mean.",
    )


def _build_revision_parts(outlook: Outlook, revision: Revision) -> list[PageElement]:
    previous_texts = [
        NumberFormatter(outlook).format_value(value)
        for value in revision.previous_forecasts.values()
    ]
    columns = {"previous": previous_texts} | tables.format_revision_columns(outlook, revision)
    title = f"Revision since the forecasts from {revision.origin}"
    parts: list[PageElement] = [tables.build_horizon_table(title, outlook, columns)]
    if revision.parts and revision.sum_parts().any(axis=None):
        left_ax, right_ax = figures.create_axes(2, width=_HALF_PAGE_WIDTH)
        figures.plot_stacked_bars(
            revision.sum_parts(), f"{outlook.target}: why the forecast changed", left_ax
        )
        new_data_terms = outlook.workings.group_terms(
            revision.parts["new data"], outlook.usual_grouping
        )
        # Rename the baseline's rows so that they stay in the chart: they are part of the change.
        new_data_terms = (
            new_data_terms.rename(dict.fromkeys(BASELINE_LABELS, "(baseline)"))
            .groupby(level=0)
            .sum()
        )
        color_order = figures.select_stack_rows(outlook.contributions(outlook.usual_grouping)).index
        figure = figures.plot_stacked_bars(
            figures.select_stack_rows(new_data_terms),
            "The new data, by source",
            right_ax,
            color_order,
        )
        caption = (
            "Revised data and new data change the inputs under the previous vintage's weights. "
            "Re-estimation changes the weights, and brings in or drops series."
        )
        parts.append(Image.from_figure(figure, caption))
    return parts


def _build_contribution_tables(outlook: Outlook) -> list[PageElement]:
    formatter = NumberFormatter(outlook)
    formatter.digits += 1  # one series' contribution is small relative to the forecast
    contribution_tables: list[PageElement] = []
    for grouping in dict.fromkeys([outlook.usual_grouping, "series"]):
        table = outlook.contributions(grouping)
        rows = [
            Row("", [str(name)], [Entry(formatter.format_signed(value)) for value in values])
            for name, values in zip(table.index, table.to_numpy(), strict=True)
            if values.any()
        ]
        contribution_tables.append(
            Table(
                f"By {grouping}",
                [grouping],
                [prediction.period for prediction in outlook.forecasts],
                rows,
            )
        )
    return contribution_tables


def _describe_series_usage(outlook: Outlook) -> list[str]:
    final_prediction = formatting.get_final_prediction(outlook)
    used_text = ", ".join(final_prediction.used) or "none"
    messages = [f"Used for {final_prediction.period} ({len(final_prediction.used)}): {used_text}."]
    if final_prediction.filled:
        imputed_text = ", ".join(
            f"{name} ({count})" for name, count in final_prediction.filled.items()
        )
        messages.append(f"Missing values filled with the window's mean: {imputed_text}.")
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in final_prediction.left_out.items():
        names_by_reason.setdefault(reason, []).append(name)
    return messages + [
        f"Left out, {reason}: {', '.join(names)}." for reason, names in names_by_reason.items()
    ]
