"""The default tables, plots, notes and findings of a backtest."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from denseridge.analysis.dimensions import format_point_name, read_json_attribute
from denseridge.analysis.view_specs import MeasureSpec, PanelSpec, TableSpec
from denseridge.errors import format_truncated_list
from denseridge.forecasting.evaluation import findings, stability, tables
from denseridge.forecasting.evaluation.methods import ForecastEvaluation
from denseridge.forecasting.evaluation.scores import RELATIVE_SCORES
from denseridge.forecasting.evaluation.targets import MAX_DISPLAYED_TARGETS, find_target_axis
from denseridge.regression.results import ESTIMATOR_STYLE_INDICES


class BacktestResults(ForecastEvaluation):
    """A backtest's scores, with its tables, plots and notes."""

    style_indices = ESTIMATOR_STYLE_INDICES

    @cached_property
    def _has_test_loss(self) -> bool:
        return "test_loss" in self.measures

    @cached_property
    def _target_names(self) -> list[str]:
        if axis := find_target_axis(self):
            return [str(name) for name in self.cube[axis].values]
        target = (read_json_attribute(self.cube, "config", {}).get("data") or {}).get("target")
        return [target] if isinstance(target, str) else []

    @property
    def raw_measure(self) -> str:
        return "test_loss" if self._has_test_loss else super().raw_measure

    def get_benchmark_labels(self) -> dict[str, Any]:
        return self.benchmark

    def get_default_tables(self) -> list[TableSpec]:
        specs = super().get_default_tables()
        if self._has_test_loss:
            error_measures = [
                MeasureSpec(name=n) for n in ("rmse", "relative_rmse", "mae", "relative_mae")
            ]
            is_single_target = len(self._target_names) < 2
            specs += [
                TableSpec(
                    title="RMSE and MAE",
                    measures=error_measures,
                    digits=self._choose_error_digits(),
                    terminal=is_single_target,
                ),
                TableSpec(kind="tests"),
                TableSpec(kind="subperiods", terminal=is_single_target),
            ]
        if "covered" in self.measures:
            level = self.spec.interval_level
            label = f"coverage of {100 * level:g}% intervals" if level else "interval coverage"
            specs.append(TableSpec(measures=[MeasureSpec(name="covered", label=label)], digits=2))
        if len(self._target_names) < 2 or not self._has_test_loss:
            return specs
        if len(self._target_names) > MAX_DISPLAYED_TARGETS:
            specs = [spec.model_copy(update={"terminal": False}) for spec in specs]
        return [TableSpec(kind="targets"), *specs]

    def _choose_error_digits(self) -> int:
        """Return the decimals that give the smallest RMSE three significant digits, at least 3."""
        squared_errors = self.get_summary("test_loss")["value"].values
        min_error = np.sqrt(squared_errors[squared_errors > 0].min(initial=1.0))
        return int(np.clip(2 - np.floor(np.log10(min_error)), 3, 12))

    def get_table_builders(self) -> Mapping[str, Callable[..., list[Any]]]:
        return {
            "tests": tables.build_test_tables,
            "subperiods": tables.build_subperiod_tables,
            "targets": tables.build_target_tables,
        }

    def get_facet_builders(self) -> Mapping[str, Callable[..., list[Any]]]:
        from denseridge.forecasting.evaluation import timeline

        return {
            "forecast": timeline.build_forecast_facets,
            "cumulative": timeline.build_cumulative_facets,
            "targets": timeline.build_target_facets,
        }

    def build_standard_plots(self) -> dict[str, PanelSpec]:
        selection = self.select_representative_cells()
        time_panels = {
            "Gain over the benchmark through time: a line rises while its method is the more "
            "accurate": PanelSpec(kind="cumulative", select=selection),
            "Forecasts and actual values": PanelSpec(kind="forecast", select=selection),
        }
        if len(self._target_names) < 2:
            return time_panels | super().build_standard_plots()
        cell_selection = {
            axis: selection[axis] for axis in selection if axis != find_target_axis(self)
        }
        if "horizon" in cell_selection:
            cell_selection["horizon"] = self.cube["horizon"].values.tolist()[:6]
        target_panel = PanelSpec(kind="targets", select=cell_selection, log_x=True)
        return {"Relative MSFE, with a dot for each target": target_panel} | time_panels

    def format_report_title(self) -> str:
        if len(self._target_names) > MAX_DISPLAYED_TARGETS:
            return f"Forecasts of {len(self._target_names)} series, compared out of sample"
        target_suffix = (
            f" of {format_truncated_list(self._target_names)}" if self._target_names else ""
        )
        return f"Forecasts{target_suffix}, compared out of sample"

    def describe_findings(self) -> list[str]:
        if not self._has_test_loss:
            return super().describe_findings()
        overall_findings = (
            findings.describe_best_across_targets(self)
            if len(self._target_names) > 1
            else super().describe_findings()
        )
        return [*overall_findings, *findings.describe_benchmark_tests(self)]

    def build_notes(self) -> list[str]:
        if not self._has_test_loss:
            return []
        return [
            *self._describe_evaluation(),
            *self.combination_notes,
            *stability.describe_small_samples(self),
            *stability.describe_dominant_dates(self),
            *findings.describe_test_disagreement(self),
        ]

    def _describe_evaluation(self) -> list[str]:
        is_per_cell = any(self.cube.sizes[a] > 1 for a in self.axes if a not in self.benchmark)
        divisor = format_point_name(self.benchmark) + (" in the same cell" if is_per_cell else "")
        benchmark_message = f"Relative MSFE divides by the MSFE of {divisor}. {self.benchmark_note}"
        if self.spec.dates == "own":
            dates_message = (
                "Each cell is averaged over its own dates, so rows are comparable only in "
                "'relative MSFE common', which uses the dates that all have."
            )
        else:
            dates_message = "Methods are compared on the dates that all of them forecast."
        if len(self._target_names) > 1:
            dates_message += " Each target has its own."
        first_month, last_month = map(
            stability.format_month, np.sort(self.cube["date"].values)[[0, -1]]
        )
        return [
            f"Periods forecast: {first_month} to {last_month}.",
            benchmark_message.strip(),
            dates_message,
        ]

    def to_tidy_frame(self) -> pd.DataFrame:
        frame = super().to_tidy_frame()
        if not self._has_test_loss:
            return frame
        is_relative = frame["measure"].isin(RELATIVE_SCORES)
        return frame.assign(benchmark=np.where(is_relative, format_point_name(self.benchmark), ""))
