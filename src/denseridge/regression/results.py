"""The measures, tables and plots of a regression study."""

from collections.abc import Callable, Mapping
from typing import Any

import xarray as xr

from denseridge.analysis.estimate_results import EstimateResults
from denseridge.analysis.spec import AnalysisSpec
from denseridge.analysis.statistics.summary import ExactDistribution
from denseridge.analysis.view_specs import MeasureSpec, PanelSpec, Statistic, TableSpec
from denseridge.errors import InputError
from denseridge.regression.exact_distribution import (
    MOMENT_VARIABLES,
    compute_statistic,
    find_exact_rows,
)
from denseridge.regression.law_check import LawVerdict, check_law, list_law_variables

# Each built-in estimator has the same color and marker in every plot.
ESTIMATOR_STYLE_INDICES = {
    label: index
    for index, label in enumerate(
        ("AR", "PCR", "KS2011", "PCR-CV", "SRR", "FaSRR", "DRR", "FaDRR", "MLR", "Blend"), start=3
    )
}


class RegressionResults(EstimateResults):
    """The results of a regression study, whose test loss may have an exact distribution."""

    exact_distribution = ExactDistribution(
        find_exact_rows,
        compute_statistic,
        raw_note="From the realised losses. The others use the exact testing distribution.",
    )
    style_indices = ESTIMATOR_STYLE_INDICES
    squared_error_measures = ("train_loss", "test_loss", "test_risk")
    has_measure_columns = False

    def __init__(self, cube: xr.Dataset, spec: AnalysisSpec) -> None:
        super().__init__(cube, spec)
        self._law_verdict = check_law(self)
        is_rejected = self._law_verdict is LawVerdict.REJECTED
        self._rejected_variables = list_law_variables(self.cube) if is_rejected else []
        self.cube = self.cube.drop_vars(self._rejected_variables)

    def build_notes(self) -> list[str]:
        has_exact_form = self._rejected_variables or "test_variance" in self.cube
        notes = [self._law_verdict.value] if self._law_verdict.value and has_exact_form else []
        return [*super().build_notes(), *notes]

    def get_default_statistic(self) -> Statistic:
        return self.spec.statistic

    def get_default_tables(self) -> list[TableSpec]:
        tables = [TableSpec()] if self.measures else []
        names = list(filter(self.is_shown_by_default, self.performance_measures))
        if names and names[0] not in self.get_primary_measures():
            tables.append(TableSpec(measures=[MeasureSpec(name=name) for name in names]))
        return tables

    def get_primary_measures(self) -> list[str]:
        losses: list[str] = [name for name in ("test_loss", "train_loss") if name in self.measures]
        return losses or super().get_primary_measures()

    def get_draws(self, measure: str) -> xr.Dataset:
        if measure in self._rejected_variables:
            raise InputError(
                f"{measure} is computed from the law that the process declares, which the realised "
                "test losses reject. Summarise test_loss, or correct the law."
            )
        draws = super().get_draws(measure)
        has_moments = measure == "test_loss" and set(MOMENT_VARIABLES) <= set(self.measures)
        if has_moments and self._law_verdict is LawVerdict.ACCEPTED:
            return draws.assign(self.cube[MOMENT_VARIABLES].data_vars)
        return draws

    def get_facet_builders(self) -> Mapping[str, Callable[..., list[Any]]]:
        from denseridge.regression.penalty_plot import build_penalty_facets

        return {"penalty": build_penalty_facets}

    def build_standard_plots(self) -> dict[str, PanelSpec]:
        if self.main_measure in self.performance_measures:
            return self.build_performance_plots()
        panels = self.build_overview_plots()
        (overview_panel,) = panels.values()
        values = self.get_summary(self.main_measure)["value"]
        if values.sizes["estimator"] > 1 and values.min() > 0:
            median_values = values.fillna(values.max()).median(self.axes)
            best_estimator = str(median_values.idxmin("estimator").item())
            panels[f"Paired ratios to {best_estimator}, with 95% intervals"] = PanelSpec(
                ratio_to=best_estimator
            )
        if sum(self.cube.sizes[axis] > 1 for axis in self.axes) > 1:
            panels["The whole grid"] = PanelSpec(kind="nested_loop", log_y=overview_panel.log_y)
        panels["Distribution over replications: median, quartiles, 5% and 95%"] = PanelSpec(
            kind="distribution",
            measures=[MeasureSpec(name=self.main_measure)],
            select=self.select_representative_cells(),
        )
        panels["Chosen against optimal ridge penalty"] = PanelSpec(kind="penalty")
        return panels | self.build_performance_plots()
