"""Build the tables that a `TableSpec` describes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from denseridge.analysis import dimensions
from denseridge.analysis.results import Results
from denseridge.analysis.statistics.marks import DOMINANCE_NOTE, BestCriterion
from denseridge.analysis.tables.layout import (
    NO_VALUE,
    arrange_table,
    format_by_column,
    format_elementwise,
)
from denseridge.analysis.tables.rendering import Table
from denseridge.analysis.view_specs import MeasureSpec, TableSpec, ViewSpec
from denseridge.errors import make_unknown_name_error

_RAW_FLAG = "†"
_DOMINANCE_FLAG = "‡"
_PREVIEW_ENTRY_COUNT = 10


def build_tables(results: Results, spec: TableSpec) -> list[Table]:
    """Build the table for `spec`, and a second one if its standard errors do not fit inline."""
    table_builders = {"summary": _build_summary_tables, **results.get_table_builders()}
    if spec.kind not in table_builders:
        raise make_unknown_name_error(
            f"kind of {results.study_type.name} table", spec.kind, table_builders
        )
    tables = [
        replace(t, tex=results.spec.tex | spec.tex)
        for t in table_builders[spec.kind](results, spec)
    ]
    return [
        replace(table, label=spec.label and f"{spec.label}-{index + 1}")
        if index
        else replace(table, caption=spec.caption, label=spec.label)
        for index, table in enumerate(tables)
    ]


def _build_summary_tables(results: Results, spec: TableSpec) -> list[Table]:
    measures = spec.measures or get_default_measures(results)
    truncation_notes: list[str] = []
    if not spec.measures and not results.is_shown_by_default(measures[0].name):
        spec, truncation_notes = _truncate_vector(results, spec, measures[0])
    spec = spec.model_copy(update={"measures": measures})
    if "columns" not in spec.model_fields_set:
        spec = spec.model_copy(update={"columns": [results.get_default_column_dim(measures)]})
    # Bracketed entries have no room for standard errors, so an explicit `errors` disables them.
    use_brackets = len(measures) == 2 and "measure" not in spec.columns and spec.errors == "auto"
    best_criteria = [resolve_best_criterion(results, spec, measure) for measure in measures]
    summaries = [
        results.summarise_view(
            spec, measure, "none" if use_brackets and index else best_criteria[index]
        )
        for index, measure in enumerate(measures)
    ]
    captions = [results.format_caption(spec, measure) for measure in measures]
    has_same_dims = len({measure_summary["value"].dims for measure_summary in summaries}) == 1
    if use_brackets and has_same_dims:
        tables = _build_bracket_tables(results, spec, summaries, captions)
    elif len(measures) == 1 and "measure" not in spec.columns:
        tables = [build_inline_table(results, spec, summaries[0], captions[0])]
    else:
        stacked_summaries = _stack_measures(results, summaries, captions, has_same_dims)
        caption = results.get_summary_title(measures)
        tables = [build_inline_table(results, spec, stacked_summaries, caption)]
    descriptions = dict.fromkeys(
        filter(None, (results.get_output(m.name).description for m in measures))
    )
    return [
        replace(tables[0], notes=[*truncation_notes, *descriptions, *tables[0].notes]),
        *tables[1:],
    ]


def _truncate_vector(
    results: Results, spec: TableSpec, measure: MeasureSpec
) -> tuple[TableSpec, list[str]]:
    """Select the first entries of a long vector, and return a note that says so."""
    draws = results.get_draws(measure.name)["draw"]
    dim = str(draws.dims[-3])
    if dim in spec.select:
        return spec, []
    select = spec.select | {dim: draws[dim].values[:_PREVIEW_ENTRY_COUNT].tolist()}
    note = f"These are the first {_PREVIEW_ENTRY_COUNT} of {draws.sizes[dim]:,} entries."
    return spec.model_copy(update={"select": select}), [note]


def _stack_measures(
    results: Results, summaries: Sequence[xr.Dataset], captions: Sequence[str], has_same_dims: bool
) -> xr.Dataset:
    """Concatenate `summaries` along `measure`.

    Unless `has_same_dims`, each entry of a vector becomes a separate measure.
    """
    names, parts = [], []
    for caption, measure_summary in zip(captions, summaries, strict=True):
        vector_dims = [] if has_same_dims else _get_vector_dims(results, measure_summary)
        for point, part in dimensions.split_by_dims(
            _fill_mark_variables(measure_summary), vector_dims
        ):
            names.append(
                caption
                + "".join(
                    f" [{dimensions.format_label(coordinate)}]" for coordinate in point.values()
                )
            )
            parts.append(part.drop_vars(vector_dims))
    stacked_summaries = xr.concat(
        parts, pd.Index(names, name="measure", dtype=object), join="exact"
    )
    return stacked_summaries.transpose(..., "measure", "estimator")


def _get_vector_dims(results: Results, summaries: xr.Dataset) -> list[str]:
    return [str(dim) for dim in summaries["value"].dims if dim not in results.cube["status"].dims]


def get_default_measures(results: Results) -> list[MeasureSpec]:
    main_measure = results.main_measure
    names = [name for name in results.get_primary_measures() if results.is_shown_by_default(name)]
    same_length_names = (
        n
        for n in results.get_primary_measures()
        if results.count_entries(n) == results.count_entries(main_measure)
    )
    return [MeasureSpec(name=name) for name in names or same_length_names]


def describe_contrast(view: ViewSpec) -> str:
    if view.ratio_to:
        return f", ratio to {dimensions.format_point_name(view.ratio_to)}"
    return (
        f", minus {dimensions.format_point_name(view.difference_from)}"
        if view.difference_from
        else ""
    )


def _format_title(spec: TableSpec, caption: str) -> str:
    return spec.title or dimensions.capitalise_first_letter(caption) + describe_contrast(spec)


def resolve_best_criterion(
    results: Results, spec: TableSpec, measure: MeasureSpec
) -> BestCriterion:
    """Return the criterion by which the table marks the best estimator."""
    return results.get_best_criterion(measure.name) if spec.best == "auto" else spec.best


def _fill_mark_variables(summaries: xr.Dataset) -> xr.Dataset:
    if "mark" in summaries:
        return summaries
    return summaries.assign(
        mark=xr.full_like(summaries["method"], ""),
        dominated=xr.zeros_like(summaries["used"], dtype=bool),
    )


def _format_summaries(
    results: Results, spec: TableSpec, summaries: xr.Dataset
) -> tuple[xr.DataArray, xr.DataArray]:
    fixed_digits = {
        results.get_fixed_digits(m.name) for m in spec.measures or get_default_measures(results)
    }
    digits = fixed_digits.pop() if spec.digits is None and len(fixed_digits) == 1 else spec.digits
    return format_by_column(summaries["value"], summaries["se"], [*spec.columns, "measure"], digits)


def _build_flags(results: Results, summaries: xr.Dataset) -> tuple[xr.DataArray, list[str]]:
    """Return the flags of each number, and their notes.

    Raw numbers are flagged only in a measure that also has exact ones.
    """
    is_exact, is_dominated = summaries["method"] == "exact", summaries["dominated"]
    is_raw = ~is_exact & (summaries["used"] > 0) & is_exact.any(set(is_exact.dims) - {"measure"})
    flags = format_elementwise(
        lambda raw, dominated: _RAW_FLAG * bool(raw) + _DOMINANCE_FLAG * bool(dominated),
        is_raw,
        is_dominated,
    )
    notes = [f"{_DOMINANCE_FLAG} No mark. {DOMINANCE_NOTE}"] if is_dominated.any() else []
    if results.exact_distribution and is_raw.any():
        notes.insert(0, f"{_RAW_FLAG} {results.exact_distribution.raw_note}")
    return flags, notes


def get_count_range(counts: np.ndarray) -> tuple[int, int]:
    """Return the minimum and maximum of the positive `counts`, or zeros if there are none."""
    return (counts[counts > 0].min(), counts.max()) if counts.any() else (0, 0)


def _format_count_note(results: Results, summaries: xr.Dataset) -> str:
    min_count, max_count = get_count_range(summaries["used"].values)
    count_text = f"{min_count} to {max_count}" if max_count > min_count else min_count
    return f"{results.trial_dim.capitalize()}s per number: {count_text}."


def _format_omitted_counts(
    results: Results, summaries: xr.Dataset
) -> tuple[xr.DataArray, list[str]]:
    """Return each number's count of failed fits and undefined values, and the notes on them."""
    used, failed, dropped = (summaries[name] for name in ("used", "failed", "dropped"))
    # If a measure does not apply to an estimator, its occasional failures are irrelevant.
    failed = failed.where((used > 0) | (failed >= used.max("estimator")), 0)
    # A failed fit may have a value, such as one that the user imputed.
    failed = failed.clip(max=results.cube.sizes[results.trial_dim] - used)
    counts = failed + dropped
    conditions = {
        f"Square brackets count the {results.trial_dim}s without a value.": counts,
        "For the marks, a missing value counts against its estimator.": (
            (counts > 0) & (summaries["mark"] != "").any("estimator")
        ),
        "Undefined values, as from an infinite estimate, are left out.": dropped,
        "Failed fits are left out.": failed,
    }
    note = " ".join(text for text, condition in conditions.items() if np.any(condition))
    texts = format_elementwise(lambda count: str(count or ""), counts)
    return texts, [note] if note else []


def build_inline_table(
    results: Results, spec: TableSpec, summaries: xr.Dataset, caption: str
) -> Table:
    """Build a table in which each entry includes its standard error."""
    values, se_texts = _format_summaries(results, spec, summaries)
    summaries = _fill_mark_variables(summaries)
    flags, notes = _build_flags(results, summaries)
    omitted_counts, omission_notes = _format_omitted_counts(results, summaries)
    table = arrange_table(
        _format_title(spec, caption),
        format_elementwise("{}{}".format, values, flags),
        summaries["mark"],
        spec.columns,
        [*notes, *omission_notes],
        spec.terminal,
        errors=se_texts.where((se_texts != NO_VALUE) & (spec.errors != "none"), ""),
        omitted=omitted_counts,
    )
    # Omit the rows of a vector's padding.
    rows = table.rows
    if _get_vector_dims(results, summaries):
        rows = [row for row in rows if any(entry.text != NO_VALUE for entry in row.entries)]
    return replace(
        table,
        rows=rows,
        asides=[_format_count_note(results, summaries)],
        error_name=results.se_method.name,
        parentheses=None if spec.errors == "auto" else spec.errors == "parentheses",
    )


def _build_bracket_tables(
    results: Results, spec: TableSpec, summaries: Sequence[xr.Dataset], captions: Sequence[str]
) -> list[Table]:
    primary, bracketed = map(_fill_mark_variables, summaries)
    (primary_texts, primary_se), (bracketed_texts, bracketed_se) = (
        _format_summaries(results, spec, measure_summary) for measure_summary in summaries
    )
    flags, notes = _build_flags(results, primary)
    bracketed_flags, bracketed_notes = _build_flags(results, bracketed)
    values = format_elementwise(
        "{}{} ({}{})".format, primary_texts, flags, bracketed_texts, bracketed_flags
    )
    se_texts = format_elementwise("{} ({})".format, primary_se, bracketed_se)
    caption = "{} ({})".format(*captions)
    # The count of an entry is the larger of its two measures' counts.
    omitted_counts, omission_notes = _format_omitted_counts(
        results, primary.assign(dropped=np.maximum(primary["dropped"], bracketed["dropped"]))
    )
    notes = list(dict.fromkeys([*notes, *bracketed_notes, *omission_notes]))
    run_notes = [_format_count_note(results, primary)]
    if (primary["mark"] != "").any():
        notes.insert(0, "The marks refer to the number before the parentheses.")
    if (primary["used"] != bracketed["used"]).any():
        run_notes.append(f"In brackets, {_format_count_note(results, bracketed).lower()}")
    se_name = dimensions.capitalise_first_letter(results.se_method.name.partition(",")[0])
    error_title = f"{se_name}s of {caption}{describe_contrast(spec)}"
    table = arrange_table(
        _format_title(spec, caption),
        values,
        primary["mark"],
        spec.columns,
        notes,
        spec.terminal,
        omitted=omitted_counts,
    )
    return [
        replace(table, asides=run_notes),
        arrange_table(error_title, se_texts, None, spec.columns, (), spec.terminal),
    ]
