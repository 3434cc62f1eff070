"""Text that summarizes a backtest's results, for its report and notes."""

import numpy as np

from denseridge.analysis import dimensions
from denseridge.errors import format_truncated_list
from denseridge.forecasting.evaluation import significance
from denseridge.forecasting.evaluation.scores import Scores
from denseridge.forecasting.evaluation.tables import SIGNIFICANCE_LEVEL, classify_test_outcomes
from denseridge.forecasting.evaluation.targets import summarize_across_targets

_MAX_CELLS = 4
_MIN_STANDARD_ERRORS = 3  # the distance from 1 at which a reader expects a significant test


def describe_best_across_targets(results: Scores) -> list[str]:
    """Describe the estimator with the lowest mean across targets, in up to `_MAX_CELLS` cells."""
    target_summary = summarize_across_targets(results, "relative_msfe", {})
    axes = [str(dim) for dim in target_summary["value"].dims[:-1]]
    messages = []
    for point, cell in dimensions.split_by_dims(target_summary, axes)[:_MAX_CELLS]:
        if cell["value"].isnull().all():
            continue
        best = cell.isel(estimator=int(np.nanargmin(cell["value"].values)))
        cell_description = dimensions.format_point(
            {a: v for a, v in point.items() if target_summary.sizes[a] > 1}
        )
        cell_suffix = f" at {cell_description}" if cell_description else ""
        messages.append(
            f"Across {best['targets'].item()} targets{cell_suffix}, "
            f"{best['estimator'].item()} has the lowest relative MSFE: a geometric mean of "
            f"{best['value'].item():.3f}, with {best['wins'].item()} of them below 1."
        )
    return messages


def describe_benchmark_tests(results: Scores) -> list[str]:
    """Describe which estimators differ significantly from the benchmark, and in how many cells."""
    test = significance.compute_diebold_mariano(results)
    tested_counts = test["p_value"].count(results.axes)
    if not tested_counts.any():
        return []
    outcomes, clauses = classify_test_outcomes(test, [*results.axes, "estimator"]), []
    for outcome in ("better", "worse"):
        counts = (outcomes == outcome).sum(results.axes)
        names = [
            f"{name} ({count} of {cell_count} cells)" if cell_count > 1 else str(name)
            for name, count, cell_count in zip(
                test.estimator.values, counts.values, tested_counts.values, strict=True
            )
            if count
        ]
        if names:
            clauses.append(f"{format_truncated_list(names)} {outcome}")
    benchmark = dimensions.format_point_name(results.benchmark)
    test_description = f"Diebold–Mariano tests at {SIGNIFICANCE_LEVEL:.0%}"
    if (test_count := int(tested_counts.sum())) > 1:
        test_description += f", allowing for {test_count} comparisons,"
    if not clauses:
        return [f"{test_description} tell no method from {benchmark}."]
    return [f"Against {benchmark}, {test_description} find {', and '.join(clauses)}."]


def describe_test_disagreement(results: Scores) -> list[str]:
    """Return a note if a ratio's standard error suggests a difference that is not significant."""
    scores = results.get_summary("relative_msfe")
    exceeds_threshold = abs(scores["value"] - 1) > _MIN_STANDARD_ERRORS * scores["se"]
    p_values = significance.compute_diebold_mariano(results)["p_value"]
    if not (exceeds_threshold & (p_values > SIGNIFICANCE_LEVEL)).any():
        return []
    return [
        "Some ratios lie several standard errors from 1 and are still not significant. The tests "
        "are on differences of squared errors, which large errors make noisier than their ratio, "
        "and they allow for persistent differences."
    ]
