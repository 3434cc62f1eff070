"""Describe summaries in prose, for the report."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import bdtr, bdtrc, stdtr

from denseridge.analysis import dimensions
from denseridge.analysis.statistics import estimates
from denseridge.analysis.statistics.estimates import ArrayBlock
from denseridge.analysis.statistics.marks import DOMINANCE_NOTE, BestCriterion, find_dominated_rows
from denseridge.analysis.statistics.summary import map_cells

_MAX_NAMED_ESTIMATORS = 4
# Bias and coverage each have half of the report's error rate of 5%.
_ERROR_RATE = 0.025


def format_word_list(words: Sequence[str], max_count: int = 10) -> str:
    """Join `words` as in "A, B and C"."""
    if len(words) > max_count:
        words = [*words[: max_count - 1], f"{len(words) - max_count + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _format_range(values: np.ndarray) -> str:
    low, high = (f"{limit:.3g}" for limit in (np.nanmin(values), np.nanmax(values)))
    return low if low == high else f"{low} to {high}"


def _flatten_cells(summaries: xr.Dataset, name: str) -> np.ndarray:
    """Return variable `name` as (cell, estimator). Each parameter or vector entry is a cell."""
    return (
        summaries[name].transpose(..., "estimator").values.reshape(-1, summaries.sizes["estimator"])
    )


def _get_cell_noun(summaries: xr.Dataset) -> str:
    return "cases (cells and parameters)" if "parameter" in summaries.dims else "cells"


def _list_labels(is_selected: xr.DataArray) -> str:
    """List the estimators that are selected in any cell."""
    is_listed = is_selected.any(set(is_selected.dims) - {"estimator"}).values
    return format_word_list(is_selected["estimator"].values[is_listed].astype(str).tolist())


def _find_omissions(summaries: xr.Dataset) -> xr.DataArray:
    """Return a mask of the values that leave out failed fits or undefined draws."""
    return (summaries["failed"] + summaries["dropped"] > 0) & (summaries["used"] > 0)


def describe_ranking(summaries: xr.Dataset, caption: str, best: BestCriterion) -> list[str]:
    """Describe the marks of `summaries` or, if no estimator is marked best, each value range."""
    if "mark" in summaries and (summaries["mark"] == "best").any():
        messages = _describe_marks(summaries, caption, best)
    else:
        labels = summaries["estimator"].values.astype(str)
        range_texts = [
            f"{_format_range(column)} for {name}"
            for name, column in zip(labels, _flatten_cells(summaries, "value").T, strict=True)
            if not np.isnan(column).all()
        ]
        messages = [f"The {caption} is {format_word_list(range_texts)}."] if range_texts else []
    if "dominated" in summaries:
        messages += _describe_dominance(summaries["dominated"], caption)
    return messages


def _describe_dominance(is_dominated: xr.DataArray, caption: str) -> list[str]:
    if not is_dominated.any():
        return []
    cell_count = is_dominated.size // is_dominated.sizes["estimator"]
    scope = " in some cells" if cell_count > 1 else ""
    labels = _list_labels(is_dominated)
    return [f"The {caption} of {labels} is not tested{scope}. {DOMINANCE_NOTE}"]


def _describe_marks(summaries: xr.Dataset, caption: str, best: BestCriterion) -> list[str]:
    labels = summaries["estimator"].values.astype(str)
    values, marks = _flatten_cells(summaries, "value"), _flatten_cells(summaries, "mark")
    is_untested = np.isnan(values) | _flatten_cells(summaries, "dominated")
    is_beaten = (marks == "") & (marks != "").any(-1, keepdims=True) & ~is_untested
    criterion_text = (
        f"the {best} {caption}" if isinstance(best, str) else f"the {caption} nearest {best:g}"
    )
    has_omissions = _find_omissions(summaries)
    omission_notes = [
        f"Some fits of {_list_labels(has_omissions)} have no value, which counts against them in "
        "this ranking."
    ] * bool(has_omissions.any())
    subset_name = summaries.attrs.get("subset_name", "subset selection")
    win_counts = (marks == "best").sum(0)
    best_index, *other_indices = np.argsort(-win_counts, kind="stable")
    best_label, cell_count = labels[best_index], int((~np.isnan(values)).any(-1).sum())
    if len(marks) == 1:
        is_tied = (marks[0] != "") & (labels != best_label)
        clauses = [
            f"{verb} {format_word_list(labels[mask].tolist())} as the best"
            for verb, mask in (("rules out", is_beaten[0]), ("cannot rule out", is_tied))
            if mask.any()
        ]
        return [
            f"{best_label} has {criterion_text}, {values[0, best_index]:.3g}.",
            *[f"At 95%, the {subset_name} {', and '.join(clauses)}."] * bool(clauses),
            *omission_notes,
        ]
    win_texts = [
        f"{best_label} has {criterion_text} in {win_counts[best_index]} of {cell_count} "
        f"{_get_cell_noun(summaries)}",
        *(f"{labels[i]} in {win_counts[i]}" for i in other_indices if win_counts[i]),
    ]
    ranked_count = int((marks == "best").any(-1).sum())
    win_text = f"{format_word_list(win_texts)}."
    if win_counts.sum() > ranked_count:
        win_text += " Equal values count for each."
    if ranked_count < cell_count:
        win_text += f" No estimator is marked best in the other {cell_count - ranked_count}."
    is_sole_best = (marks[:, best_index] == "best") & (
        (~is_beaten & ~np.isnan(values)).sum(-1) == 1
    )
    return [
        win_text,
        f"At 95% in each cell, the {subset_name} rules out all but {best_label} in "
        f"{is_sole_best.sum() or 'none'} of the {cell_count}, and {best_label} in "
        f"{is_beaten[:, best_index].sum() or 'none'}.",
        *omission_notes,
    ]


def _run_bias_test(block: ArrayBlock) -> ArrayBlock:
    """Test for a mean of zero, with Hall's (1992) transformation for skewness.

    The skewness of heavy-tailed errors is usually underestimated, so it is raised by about one
    standard error, and the degrees of freedom are Satterthwaite's for the sample kurtosis.
    """
    mean = estimates.compute_mean(block["draw"])
    terms, count = mean.influence_terms, mean.used_count
    squares = terms * terms
    sum_squares = squares.sum(-1)
    t = mean.value / estimates.compute_standard_error(mean)
    # The skewness of the mean. Constant draws have none.
    skewness = np.nan_to_num((squares * terms).sum(-1) / sum_squares**1.5)
    kurtosis = np.fmax(count * (squares * squares).sum(-1) / sum_squares**2, 3)
    skewness *= 1 + np.sqrt(kurtosis / count)
    transformed_t = t + skewness * t**2 / 3 + skewness**2 * t**3 / 27 + skewness / 6
    degrees_of_freedom = 2 * (count - 1) / (kurtosis - 1)
    # The transformation flattens far from zero, where it would hide a large bias.
    absolute_t = np.fmax(np.fmin(np.abs(transformed_t), np.abs(t)), np.abs(t) / 2)
    p_value = 2 * stdtr(degrees_of_freedom, -absolute_t)
    is_dominated = find_dominated_rows(block["draw"])
    p_value = np.where((np.abs(mean.value) <= 1e-12) & (count > 1), 1.0, p_value)
    return {
        "value": mean.value,
        "p_value": np.where(is_dominated, np.nan, p_value),
        "dominated": is_dominated,
    }


def describe_bias(errors: xr.Dataset) -> list[str]:
    """Describe the estimators whose draws of `errors` have a mean that differs from zero."""
    test = map_cells(_run_bias_test, errors)
    deviations = _describe_deviations(test, "bias", 0.0, int(test["p_value"].count()))
    return [*deviations, *_describe_dominance(test["dominated"], "bias")]


def describe_coverage(summaries: xr.Dataset, level: float) -> list[str]:
    """Describe the estimators whose coverage differs from its level, by the exact binomial test.

    `level` applies unless `summaries` has each estimator's own level in `nominal`.
    """
    value, count = summaries["value"], summaries["used"].values
    levels = summaries["nominal"] if "nominal" in summaries else xr.full_like(value, level)
    covered_count = np.rint(np.nan_to_num(value.values) * count)
    lower_tail = bdtr(covered_count, count, levels.values)
    upper_tail = bdtrc(covered_count - 1, count, levels.values)
    p_value = value.copy(data=2 * np.fmin(lower_tail, upper_tail)).where(count > 1)
    messages = []
    for own_level in np.unique(levels):
        test = summaries.assign(p_value=p_value.where(levels == own_level))
        messages += _describe_deviations(test, "coverage", own_level, int(p_value.count()))
    has_omissions = _find_omissions(summaries)
    if has_omissions.any():
        messages.append(
            f"The coverage of {_list_labels(has_omissions)} leaves out the replications without "
            "an interval."
        )
    return messages


def _describe_deviations(
    test: xr.Dataset, caption: str, nominal: float, test_count: int
) -> list[str]:
    """Describe the estimators whose `value` differs significantly from `nominal`, by `p_value`."""
    # Without a Bonferroni correction, a large grid would always have a significant deviation.
    is_significant = test["p_value"] * test_count < _ERROR_RATE
    messages, consistent_labels = [], []
    for index, label in enumerate(map(str, test["estimator"].values)):
        significant_cells = is_significant.isel(estimator=index)
        tested_count = int(test["p_value"].isel(estimator=index).count())
        if significant_cells.any():
            worst_value, worst_cell = _find_worst_cell(
                test["value"].isel(estimator=index), significant_cells, nominal
            )
            detail = f": it is {worst_value:.3g}"
            if tested_count > 1:
                detail = (
                    f" in {int(significant_cells.sum())} of {tested_count} "
                    f"{_get_cell_noun(test)}. At worst it is {worst_value:.3g} among these, "
                    f"at {worst_cell}"
                )
            messages.append(f"The {caption} of {label} differs from {nominal:g}{detail}.")
        elif tested_count:
            consistent_labels.append(label)
    if len(messages) > _MAX_NAMED_ESTIMATORS:
        omitted_count = len(messages) - _MAX_NAMED_ESTIMATORS
        messages[_MAX_NAMED_ESTIMATORS:] = [
            f"The {caption} of {omitted_count} more differs from {nominal:g} too."
        ]
    if consistent_labels:
        correction_text = (
            f" The test allows for {test_count} comparisons." if test_count > 1 else ""
        )
        messages.append(
            f"The {caption} of {format_word_list(consistent_labels)} is within Monte Carlo error "
            f"of {nominal:g}.{correction_text}"
        )
    return messages


def _find_worst_cell(
    values: xr.DataArray, is_candidate: xr.DataArray, nominal: float
) -> tuple[float, str]:
    """Return the value and formatted labels of the candidate that is farthest from `nominal`."""
    flat_index = np.where(is_candidate, abs(values - nominal), 0).argmax()
    indices = dict(zip(values.dims, np.unravel_index(flat_index, values.shape), strict=True))
    point = {str(dim): values[dim].values[i] for dim, i in indices.items()}
    return values.isel(indices).item(), dimensions.format_point(point)
