"""The notes that accompany a study's tables, on missing fits, failures and NaN values."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from denseridge.analysis import dimensions
from denseridge.analysis.edited_cubes import get_message_texts
from denseridge.analysis.results import Results
from denseridge.analysis.stored_notes import select_stored_notes
from denseridge.analysis.view_specs import ViewSpec
from denseridge.core.status import UNFINISHED_NOTE, Status
from denseridge.errors import format_truncated_list
from denseridge.storage.annotations import is_annotation

_OUTCOME_STATUSES = {"failed": Status.FAILED, "warned": Status.WARNED, "missing": Status.MISSING}


class Note(NamedTuple):
    """A message shown with a study's tables. An alert is visible in every output format."""

    text: str
    is_alert: bool = False


def count_fit_outcomes(results: Results) -> pd.DataFrame:
    """Count the requested, failed, warned and missing fits of each estimator."""
    status = results.cube["status"].values
    summed_axes = tuple(axis for axis in range(status.ndim) if axis != status.ndim - 2)
    columns = {"requested": (status < int(Status.ABSENT)).sum(summed_axes)}
    columns |= {
        name: (status == int(code)).sum(summed_axes) for name, code in _OUTCOME_STATUSES.items()
    }
    return pd.DataFrame(columns, index=pd.Index(results.cube["estimator"].values, name="estimator"))


def summarise_fit_problems(results: Results) -> pd.DataFrame:
    """List each estimator's distinct failures and warnings, with count and first occurrence."""
    cube = results.cube
    rows = []
    for index, estimator in enumerate(cube["estimator"].values):
        fits = cube.isel(estimator=index)
        status = fits["status"]
        for outcome in ("failed", "warned"):
            fit_indices = np.argwhere(status.values == int(_OUTCOME_STATUSES[outcome]))
            texts = get_message_texts(fits, dict(zip(status.dims, fit_indices.T, strict=True)))
            unique_texts = np.unique(texts, return_index=True, return_counts=True)
            for message, first_index, count in zip(*unique_texts, strict=True):
                dim_indices = zip(status.dims, fit_indices[first_index], strict=True)
                first_occurrence = dimensions.format_point(
                    {str(dim): fits[dim].values[i] for dim, i in dim_indices}
                )
                rows.append((str(estimator), outcome, count, first_occurrence, message))
    return pd.DataFrame(rows, columns=["estimator", "outcome", "count", "first", "message"])


def describe_nan_values(results: Results) -> list[str]:
    """Return a message that counts the NaN values of fits that did not fail, if there are any."""
    cube = results.cube
    is_warned = cube["status"] == int(Status.WARNED)  # A fit that returns NaN always warns.
    descriptions = []
    for name, array in cube.data_vars.items() if is_warned.any() else ():
        if array.dtype.kind != "f" or results.trial_dim not in array.dims or is_annotation(name):
            continue
        # Skip all-NaN rows: the method has no such output, or the entry is a vector's padding.
        is_undefined = array.isnull() & is_warned & array.notnull().any(results.trial_dim)
        nan_counts = is_undefined.sum(
            [dim for dim in is_undefined.dims if dim != "estimator"]
        ).to_series()
        descriptions += [
            f"{n:,} in {name} of {label}" for label, n in nan_counts[nan_counts > 0].items()
        ]
    return (
        [f"NaN values are left out: {format_truncated_list(descriptions)}."] if descriptions else []
    )


def _select_fits(results: Results, view: ViewSpec) -> Results:
    """Return a copy of `results` whose cube has only the fits from which `view` is computed."""
    reference = view.ratio_to or view.difference_from or {}
    compared_dims = {*(reference if isinstance(reference, dict) else ["estimator"])}
    if results.get_benchmark_labels():  # The dates of a score depend on all these forecasts.
        compared_dims |= {"estimator", *results.axes} - {*results.study_type.separate_axes}
    selected = copy.copy(results)
    selected.cube = dimensions.select_labels(
        results.cube,
        {
            dim: labels
            for dim, labels in view.selection.items()
            if dim in results.cube["status"].coords and dim not in compared_dims
        },
    )
    return selected


def collect_notes(
    results: Results, extra_messages: Sequence[str] = (), view: ViewSpec | None = None
) -> list[Note]:
    """Return the notes on the study, or on `view`, in display order, and then `extra_messages`."""
    selected = results if view is None else _select_fits(results, view)
    outcome_counts = count_fit_outcomes(selected)
    totals = outcome_counts.sum()
    notes = []
    if totals["missing"]:
        text = f"{totals['missing']:,} of {totals['requested']:,} fits are missing."
        notes.append(Note(f"INCOMPLETE: {text} The numbers use the rest.", is_alert=True))
    for text in select_stored_notes(selected.cube):
        notes.append(Note(text, is_alert=text.endswith(UNFINISHED_NOTE)))
    messages = [*results.build_notes(), *describe_nan_values(selected)]
    if results.has_status:
        messages.append(_describe_outcomes(outcome_counts))
    return [*notes, *map(Note, [*messages, *extra_messages])]


def _describe_outcomes(outcome_counts: pd.DataFrame) -> str:
    totals, outcome_texts = outcome_counts.sum(), []
    for outcome in _OUTCOME_STATUSES:
        nonzero_counts = outcome_counts[outcome][outcome_counts[outcome] > 0]
        breakdown = ", ".join(f"{name} {count:,}" for name, count in nonzero_counts.items())
        outcome_texts.append(
            f"{totals[outcome]:,} {outcome}" + (f" ({breakdown})" if breakdown else "")
        )
    return f"Fits: {totals['requested']:,} asked for, {', '.join(outcome_texts)}."
