"""An outlook's forecasts as formatted tables and as CSV."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from denseridge.analysis import escape
from denseridge.analysis.tables.rendering import Entry, Row, Table
from denseridge.forecasting.outlook.formatting import NumberFormatter
from denseridge.forecasting.outlook.revisions import Revision

if TYPE_CHECKING:
    from denseridge.forecasting.outlook.results import Outlook, Outlooks

Columns = dict[str, list[str]]


def build_horizon_table(
    title: str, outlook: Outlook, columns: Columns, notes: Sequence[str] = ()
) -> Table:
    """Return a table of `columns` with one row per horizon."""
    rows = [
        Row("", [str(prediction.horizon), prediction.period], [Entry(text) for text in texts])
        for prediction, *texts in zip(outlook.forecasts, *columns.values(), strict=True)
    ]
    return Table(title, ["h", "period"], list(columns), rows, list(notes))


def format_forecast_columns(outlook: Outlook, heading: str = "forecast") -> Columns:
    formatter = NumberFormatter(outlook)
    return {
        heading: [formatter.format_value(prediction.forecast) for prediction in outlook.forecasts],
        f"{100 * outlook.level:g}% interval": [
            formatter.format_interval(prediction) for prediction in outlook.forecasts
        ],
    }


def format_accuracy_columns(outlook: Outlook) -> Columns:
    ratios = (prediction.relative_msfe for prediction in outlook.forecasts)
    return {
        "past RMSE": [
            NumberFormatter(outlook).format_value(prediction.past_rmse)
            for prediction in outlook.forecasts
        ],
        "MSFE ÷ AR": ["n/a" if ratio is None else f"{ratio:.2f}" for ratio in ratios],
    }


def format_revision_columns(outlook: Outlook, revision: Revision) -> Columns:
    formatter = NumberFormatter(outlook)
    frame = build_revision_frame(outlook, revision).drop(columns="previous")
    return {str(name): [formatter.format_signed(value) for value in frame[name]] for name in frame}


def build_revision_frame(outlook: Outlook, revision: Revision) -> pd.DataFrame:
    """Return, by horizon, the previous forecast of the period, the change, and its parts."""
    previous = pd.Series(revision.previous_forecasts).rename_axis("horizon")
    change = outlook.to_frame()["forecast"] - previous
    parts = {part: terms.sum() for part, terms in revision.parts.items()}
    return pd.DataFrame({"previous": previous, "change": change, **parts})


def render_csv(outlooks: Outlooks, revisions: Mapping[str, Revision]) -> str:
    """Return CSV text with one row per target and horizon, at full precision."""
    frames = []
    for name, outlook in outlooks.items():
        frame = outlook.to_frame()
        if name in revisions:
            frame = frame.join(
                build_revision_frame(outlook, revisions[name]).rename(columns=to_column_key)
            )
        metadata = {key: getattr(outlook, key) for key in ("origin", "estimator", "level", "units")}
        frames.append(frame.reset_index().assign(**metadata))
        frames[-1].insert(0, "target", name)
    return escape.escape_formulas(pd.concat(frames, ignore_index=True)).to_csv(
        index=False, lineterminator="\n"
    )


def to_column_key(name: str) -> str:
    """Return a column name as a CSV or JSON key, such as new_data or reestimation."""
    return name.replace(" ", "_").replace("-", "")
