"""Publication lags: the number of periods by which each series is published late."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from denseridge.errors import InputError, make_unknown_name_error
from denseridge.forecasting.backtest.settings import MAX_PERIODS

MAX_INFERRED_LAG = 3


def count_trailing_missing(values: pd.DataFrame) -> dict[str, int]:
    """Return the number of periods by which each non-empty series ends before the panel does.

    A few series that extend far beyond the others, such as projections, do not count as the end
    of the panel.
    """
    is_observed = values.notna().to_numpy()
    has_values = is_observed.any(axis=0)
    trailing_counts = is_observed[::-1].argmax(axis=0)[has_values]
    median_count = np.quantile(trailing_counts, 0.5, method="lower")
    edge_offset = trailing_counts[trailing_counts >= median_count - MAX_INFERRED_LAG].min()
    counts = np.maximum(trailing_counts - edge_offset, 0).tolist()
    return dict(zip(values.columns[has_values], counts, strict=True))


def resolve_publication_lags(
    values: pd.DataFrame, lag_spec: Any
) -> tuple[dict[str, int], list[str]]:
    """Return the publication lag of each series, and the names of the discontinued series.

    A series without an explicit lag is discontinued if it ends more than `MAX_INFERRED_LAG`
    periods early.

    `lag_spec` is 'auto', 'none', or lags for some series, as a mapping or as 'GDP:1,RATE:0'.
    """
    lags = dict.fromkeys(values.columns, 0)
    if lag_spec == "none":
        return lags, []
    trailing_counts = count_trailing_missing(values)
    explicit_lags = {} if lag_spec in ("auto", None) else _parse_publication_lags(lag_spec, lags)
    discontinued_names = [
        name
        for name, count in trailing_counts.items()
        if count > MAX_INFERRED_LAG and name not in explicit_lags
    ]
    lags |= {name: count for name, count in trailing_counts.items() if count <= MAX_INFERRED_LAG}
    return lags | explicit_lags, discontinued_names


def _parse_publication_lags(lag_spec: Any, names: Mapping[str, int]) -> dict[str, int]:
    entries = (
        [f"{name}:{lag}" for name, lag in lag_spec.items()]
        if isinstance(lag_spec, Mapping)
        else str(lag_spec).split(",")
    )
    lags = {}
    for entry in entries:
        match = re.fullmatch(r"(.+)[:=]\s*(\d{1,3})", entry.strip())
        if match is None or int(match[2]) > MAX_PERIODS:
            raise InputError(
                "publication_lags must be auto, none, or pairs such as GDP:1,RATE:0 with lags "
                f"from 0 to {MAX_PERIODS}, got '{entry}'."
            )
        if (name := match[1].strip()) not in names:
            raise make_unknown_name_error("series in the publication lags", name, names)
        lags[name] = int(match[2])
    return lags
