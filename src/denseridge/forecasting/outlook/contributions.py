"""The contributions to a forecast, summed by series or by group."""

from collections.abc import Mapping

import pandas as pd

from denseridge.errors import InputError
from denseridge.forecasting.backtest.explanation import Explanation

CONSTANT_LABEL = "(constant)"
LEVEL_LABEL = "(latest level)"
TARGET_LAGS_LABEL = "(own past)"
UNGROUPED_LABEL = "(no group)"
REMAINDER_LABEL = "(rest)"
BASELINE_LABELS = (CONSTANT_LABEL, LEVEL_LABEL)  # the forecast if every input were at its mean


def sum_terms_by_name(explanation: Explanation) -> dict[str, float]:
    """Return the contributions summed over the lags of each series. They sum to the forecast."""
    target = explanation.terms.history.target.name
    terms = {CONSTANT_LABEL: float(explanation.constant)}
    entries = zip(
        explanation.series, explanation.term_types, explanation.contributions, strict=True
    )
    for series, term_type, value in sorted(entries, key=lambda entry: entry[0] != target):
        if term_type == "level":
            name = LEVEL_LABEL
        else:
            name = TARGET_LAGS_LABEL if series == target else series
        terms[name] = terms.get(name, 0.0) + float(value)
    return terms


def build_term_table(columns: Mapping[int, Mapping[str, float]]) -> pd.DataFrame:
    """Return a table with one row per term and one column per horizon."""
    names = list(dict.fromkeys(name for terms in columns.values() for name in terms))
    values = {h: [terms.get(name, 0.0) for name in names] for h, terms in columns.items()}
    return pd.DataFrame(values, pd.Index(names, name="term")).rename_axis(columns="horizon")


def sum_by_group(terms: pd.DataFrame, groups: Mapping[str, str]) -> pd.DataFrame:
    """Return `terms` summed by group. The rows of the baseline and the target's lags are kept."""
    group_by_term = {**groups, **{name: name for name in (*BASELINE_LABELS, TARGET_LAGS_LABEL)}}
    return (
        terms.groupby(lambda name: group_by_term.get(name, UNGROUPED_LABEL), sort=False)
        .sum()
        .rename_axis("term")
    )


def validate_groups(groups: object, series_names: Mapping[str, object]) -> None:
    """Raise InputError unless `groups` maps at least one of `series_names` to a group name."""
    if not isinstance(groups, Mapping) or not all(isinstance(g, str) for g in groups.values()):
        raise InputError(
            "groups must map series names to group names, as in {'CPIAUCSL': 'Prices'}, "
            f"got {groups!r:.200}."
        )
    if not groups.keys() & series_names.keys():
        raise InputError(
            f"groups must contain at least one series of the panel, got {list(groups)!r:.200}."
        )


def select_largest_terms(terms: pd.DataFrame, max_terms: int) -> pd.DataFrame:
    """Return the `max_terms` largest non-baseline rows, sorted, and the sum of the others."""
    terms = terms[~terms.index.isin(BASELINE_LABELS) & terms.any(axis=1)]
    terms = terms.loc[terms.abs().sum(axis=1).sort_values(ascending=False, kind="stable").index]
    if len(terms) <= max_terms + 1:
        return terms
    remainder = terms.iloc[max_terms:].sum().to_frame(REMAINDER_LABEL).T
    return pd.concat([terms.iloc[:max_terms], remainder])
