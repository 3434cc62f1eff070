"""Match computed numbers with published ones, and assign a verdict to each pair."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from denseridge.analysis.dimensions import find_label_index
from denseridge.analysis.published.reader import normalize_label
from denseridge.analysis.published.source import SE_TOLERANCE_FACTOR, PublishedTable
from denseridge.analysis.results import Results

# From the worst to the best.
VERDICTS = ("differs", "too few replications", "agrees within Monte Carlo error", "agrees")


def get_published_table(results: Results) -> PublishedTable | None:
    """Return the table that `analysis.published` names or contains, if any."""
    setting = results.spec.published
    if isinstance(setting, Mapping):
        return _adopt_study_labels(results, PublishedTable.from_stored(setting))
    return None if setting is None else results.spec.load_published_tables().get(setting)


def _adopt_study_labels(results: Results, published_table: PublishedTable) -> PublishedTable:
    """Respell the published labels that differ from the study's only in case or separators."""
    values, key_columns = published_table.values, ["measure", *published_table.key_columns]
    for column in key_columns:
        if column == "measure":
            study_labels = np.array(results.measures, dtype=str)
        elif column in results.cube.coords:
            study_labels = results.cube[column].values
        else:
            continue
        for label in values[column].unique() if study_labels.dtype.kind in "OU" else ():
            if (index := find_label_index(study_labels, label)) is not None:
                respelled = values.replace({column: {label: str(study_labels[index])}})
                # Keep labels such as t and T apart if the table has both for one cell.
                if not respelled.duplicated(key_columns).any():
                    values = respelled
    return replace(published_table, values=values)


def compare_with_published(results: Results) -> pd.DataFrame:
    """Return one row for each number that is in both the cube and the published table.

    The columns are the axes, `estimator`, `measure`, `ours`, `se`, `used`, the published `column`,
    `published`, the `ratio` or `difference`, its `tolerance` and the `verdict`.
    """
    if (published_table := get_published_table(results)) is None:
        return pd.DataFrame()
    frame = _match_published_values(results, published_table)
    if frame.empty:
        return frame
    if published_table.is_relative:
        # Both sides need the same denominator, also when the study has a substitute benchmark.
        benchmark_rows = frame.assign(**results.get_benchmark_labels())
        frame["published"] /= _lookup_published_values(published_table, benchmark_rows)["published"]
        frame = frame.dropna(subset="published").reset_index(drop=True)
    return _assign_verdicts(frame, published_table)


def _match_published_values(results: Results, published_table: PublishedTable) -> pd.DataFrame:
    published_values, frames = published_table.values, []
    for measure in published_values["measure"].unique():
        if measure in results.measures:
            computed = results.get_summary(measure, published_table.statistic)[
                ["value", "se", "used"]
            ]
            rows = computed.to_dataframe(computed["value"].dims).reset_index()
            if set(published_table.key_columns) <= set(rows):
                frames.append(rows.assign(measure=measure))
    if not frames:
        return pd.DataFrame()
    frame = pd.concat(frames, ignore_index=True).rename(columns={"value": "ours"})
    columns = published_values["estimator"].unique()
    frame["column"] = [_find_published_column(str(label), columns) for label in frame["estimator"]]
    frame = frame.join(
        _lookup_published_values(published_table, frame.assign(estimator=frame["column"]))
    )
    return frame.dropna(subset=["ours", "published"]).reset_index(drop=True)


def _lookup_published_values(published_table: PublishedTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the published number and tolerance for each of `rows`, or NaN if there is none."""
    published_values = published_table.values
    join_columns = [*published_table.key_columns, "measure"]
    published_index, requested_index = (
        pd.MultiIndex.from_frame(frame[join_columns].map(normalize_label))
        for frame in (published_values, rows)
    )
    return (
        published_values.drop(columns=join_columns)
        .set_index(published_index)
        .reindex(requested_index)
        .set_index(rows.index)
    )


def _find_published_column(label: str, columns: Iterable[str]) -> str:
    """Return the published column for a label such as KS2011-inferred, or "" if there is none."""
    return max(
        (name for name in columns if f"{label}-".startswith(f"{name}-")), key=len, default=""
    )


def _assign_verdicts(frame: pd.DataFrame, published_table: PublishedTable) -> pd.DataFrame:
    is_ratio = published_table.deviation_type == "ratio"
    scale = frame["published"] if is_ratio else 1.0
    deviation = (frame["ours"] - frame["published"]) / scale
    tolerance = frame.pop("tolerance")
    if "published_se" in frame:
        combined_se = np.hypot(frame["se"].fillna(0), frame["published_se"].fillna(0))
        tolerance = SE_TOLERANCE_FACTOR * combined_se + tolerance
    excess = deviation.abs() - tolerance
    scaled_se = (frame["se"] / scale).where(frame["used"] < published_table.replications, 0)
    verdict = np.select(
        [
            frame["used"] < published_table.min_replications,
            excess <= 0,
            excess <= SE_TOLERANCE_FACTOR * scaled_se,
        ],
        ["too few replications", "agrees", "agrees within Monte Carlo error"],
        "differs",
    )
    frame[published_table.deviation_type] = deviation + 1 if is_ratio else deviation
    return frame.assign(tolerance=tolerance, verdict=verdict)
