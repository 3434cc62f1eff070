"""The tables that are specific to backtests: subperiods, targets and significance tests."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from denseridge.analysis import dimensions
from denseridge.analysis.statistics.marks import MARK_VARIABLES
from denseridge.analysis.tables import builders
from denseridge.analysis.tables.layout import (
    NO_VALUE,
    arrange_table,
    format_elementwise,
    format_value_and_se,
)
from denseridge.analysis.tables.rendering import Table
from denseridge.analysis.view_specs import MeasureSpec, TableSpec
from denseridge.forecasting.evaluation import confidence_set, significance, stability
from denseridge.forecasting.evaluation.scores import Scores
from denseridge.forecasting.evaluation.targets import summarize_across_targets

SIGNIFICANCE_LEVEL = round(1 - confidence_set.LEVEL, 9)


def build_subperiod_tables(results: Scores, spec: TableSpec) -> list[Table]:
    measure = spec.measures[0] if spec.measures else MeasureSpec(name=results.main_measure)
    scores = stability.score_subperiods(
        results, measure.name, results.spec.subperiods, spec.selection
    )
    scores = scores.transpose(*results.axes, "subperiod", "estimator")
    if builders.resolve_best_criterion(results, spec, measure) != "lowest":
        scores = scores.drop_vars(MARK_VARIABLES)
    caption = f"{results.format_caption(spec, measure)} by subperiod, on common dates"
    return [builders.build_inline_table(results, spec, scores, caption)]


def build_target_tables(results: Scores, spec: TableSpec) -> list[Table]:
    measure = spec.measures[0] if spec.measures else MeasureSpec(name="relative_msfe")
    target_summary = summarize_across_targets(results, measure.name, spec.selection)
    digits = 3 if spec.digits is None else spec.digits

    def format_score(value: float) -> str:
        return format_value_and_se(value, digits=digits)[0]

    def format_mean(value: float, se: float) -> str:
        return format_score(value) + (f" ± {format_score(se)}" if se > 0 else "")

    def format_wins(win_count: int, target_count: int) -> str:
        return f"{win_count} of {target_count}" if target_count else NO_VALUE

    rows = {
        "geometric mean": format_elementwise(
            format_mean, target_summary["value"], target_summary["se"]
        ),
        "best target": format_elementwise(format_score, target_summary["best"]),
        "worst target": format_elementwise(format_score, target_summary["worst"]),
        "targets below 1": format_elementwise(
            format_wins, target_summary["wins"], target_summary["targets"]
        ),
    }
    entries = xr.Dataset(rows).to_dataarray("summary").transpose(..., "summary", "estimator")
    caption = results.format_caption(spec, measure)
    title = spec.title or f"{caption[:1].upper()}{caption[1:]} across targets"
    note = f"Each target is scored on its own dates. ± one {results.se_method.name}."
    return [arrange_table(title, entries, None, spec.columns, [note], spec.terminal)]


def format_p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else format_value_and_se(p_value, digits=3)[0]


def classify_test_outcomes(test: xr.Dataset, dims: Sequence[str]) -> xr.DataArray:
    """Classify each Diebold–Mariano result as "better", "worse" or "" (not significant).

    The tests along `dims` share one error rate, by Bonferroni's correction.
    """
    is_significant = test["p_value"] * test["p_value"].count(dims) < SIGNIFICANCE_LEVEL
    outcomes = np.where(test["statistic"] < 0, "better", "worse")
    return test["p_value"].copy(data=np.where(is_significant, outcomes, ""))


def build_test_tables(results: Scores, spec: TableSpec) -> list[Table]:
    """Return the tables of Diebold–Mariano, confidence set and Clark–West tests that apply."""
    measure = spec.measures[0].name if spec.measures else "test_loss"
    title_suffix = (
        f", for {results.format_caption(spec, spec.measures[0])}" if spec.measures else ""
    )
    tables = [_build_diebold_mariano_table(results, spec, measure, title_suffix)]
    draws = dimensions.select_labels(results.get_losses(measure), spec.selection)
    if draws.sizes["estimator"] > 1:
        tables.append(_build_confidence_set_table(draws, spec, title_suffix))
    has_ar_forecasts = "forecast" in results.measures and "AR" in results.cube["estimator"].values
    if has_ar_forecasts and not spec.measures:
        tables.append(_build_clark_west_table(results, spec))
    return tables


def _build_diebold_mariano_table(
    results: Scores, spec: TableSpec, measure: str, title_suffix: str
) -> Table:
    test = significance.compute_diebold_mariano(results, None, measure)
    benchmark = dimensions.format_point_name(results.benchmark)
    return _build_p_value_table(
        spec,
        f"Diebold–Mariano p-values against {benchmark}{title_suffix}",
        test,
        classify_test_outcomes(test, ["estimator"]),
        "Is its accuracy different? Two-sided, on common dates; "
        f"words mark p < {SIGNIFICANCE_LEVEL} divided by the number of tests in the cell.",
    )


def _build_confidence_set_table(draws: xr.Dataset, spec: TableSpec, title_suffix: str) -> Table:
    test = confidence_set.compute_confidence_set(draws)
    return _build_p_value_table(
        spec,
        f"Model confidence set p-values{title_suffix}",
        test,
        xr.where(test["p_value"] <= SIGNIFICANCE_LEVEL, "out", ""),
        f"Could it be the best of its cell? Those above {SIGNIFICANCE_LEVEL} form the "
        f"{confidence_set.LEVEL:.0%} set, and have the marks in the tables of scores. The "
        "set allows for the number of comparisons, so it can keep a method that loses a "
        "single test.",
    )


def _build_clark_west_table(results: Scores, spec: TableSpec) -> Table:
    test = significance.compute_clark_west(results).where(~results.get_tag_mask("naive"))
    is_worse_than_ar = significance.compute_diebold_mariano(results, "AR")["statistic"] > 0
    return _build_p_value_table(
        spec,
        "Clark–West p-values against AR in the same cell",
        test,
        xr.where(is_worse_than_ar & (test["p_value"] < SIGNIFICANCE_LEVEL), "no gain", ""),
        "Does what it adds to AR contain any signal? This is no test of accuracy, since it "
        "adjusts for the noise of estimating more weights. 'No gain' marks a signal that "
        "this noise outweighs, so that AR forecast better. One-sided, for methods that "
        "nest AR, and approximate for tuned shrinkage.",
    )


def _build_p_value_table(
    spec: TableSpec, title: str, test: xr.Dataset, outcomes: xr.DataArray, note: str
) -> Table:
    test = dimensions.select_labels(test.assign(_outcome=outcomes), spec.selection)
    entries = format_elementwise(
        lambda p_value, outcome: f"{outcome} {format_p_value(p_value)}".strip(),
        test["p_value"],
        test["_outcome"],
    )
    title = f"{spec.title}: {title}" if spec.title else title
    return arrange_table(title, entries, None, spec.columns, [note], spec.terminal)
