"""The results of a study whose methods return estimates."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd
import xarray as xr

from denseridge.analysis import dimensions, findings
from denseridge.analysis.results import Results
from denseridge.analysis.spec import AnalysisSpec
from denseridge.analysis.statistics import estimates, performance, summary
from denseridge.analysis.statistics.performance import PERFORMANCE_MEASURES
from denseridge.analysis.view_specs import MeasureSpec, PanelSpec, Statistic, TableSpec, ViewSpec
from denseridge.core.outputs import Output, Role
from denseridge.errors import InputError

ADJUSTED_POWER = "adjusted_power"
_COVERAGE_MEASURES = ("coverage", "bias_eliminated_coverage")
PROPORTION_MEASURES = (*_COVERAGE_MEASURES, "rejection", "failure_rate", ADJUSTED_POWER)
# These draws are errors and widths, so other statistics, such as the median, are meaningful.
_ANY_STATISTIC_MEASURES = ("bias", "width")


def _get_primary_variable(roles: dict[str, str]) -> str:
    """Return the variable that determines a parameter's shape, or "" if it has only a truth."""
    return next((roles[role] for role in performance.PRIMARY_ROLES if role in roles), "")


def _has_parameter_conflict(cube: xr.Dataset, parameters: dict[str, dict[str, str]]) -> bool:
    """Return whether `parameter` is an axis, whose name the performance measures need."""
    if "parameter" not in cube.coords:
        return False
    estimate_dims = [cube[_get_primary_variable(roles)].dims for roles in parameters.values()]
    if cube["parameter"].ndim == 0:
        # A single selected parameter needs no further dimension.
        return len(estimate_dims) > 1 or estimate_dims[0][-1] != "replication"
    if "status" in cube:
        return "parameter" in cube["status"].dims
    return any(dims[-1] != "parameter" for dims in estimate_dims)


class EstimateResults(Results):
    """Adds performance measures, such as bias and coverage, to the stored variables.

    Multiple parameters, and the entries of a vector, are indexed by the dimension `parameter`.
    """

    has_measure_columns = True  # whether a table of several variables has one column each

    def __init__(self, cube: xr.Dataset, spec: AnalysisSpec) -> None:
        # The variable name for each role of each parameter.
        self.parameters: dict[str, dict[str, str]] = {}
        for name, array in cube.data_vars.items():
            if (output := Output.of(array.attrs)).role:
                self.parameters.setdefault(str(output.parameter), {})[output.role] = str(name)
        self.parameters = {
            name: roles for name, roles in self.parameters.items() if _get_primary_variable(roles)
        }
        if self.parameters and _has_parameter_conflict(cube, self.parameters):
            cube = cube.rename(parameter="grid_parameter")
        super().__init__(cube, spec)

    def can_compute(self, measure: str) -> bool:
        """Return whether any parameter has the roles that the performance `measure` requires."""
        return any(map(PERFORMANCE_MEASURES[measure].is_computable_from, self.parameters.values()))

    @cached_property
    def performance_measures(self) -> list[str]:
        """The computable performance measures, except those named like a stored variable."""
        parameter_roles = self.parameters.values()
        names = list(filter(self.can_compute, PERFORMANCE_MEASURES))
        if self.spec.null_hypothesis and any(
            {"se", "p_value"} & set(roles) for roles in parameter_roles
        ):
            names.append(ADJUSTED_POWER)
        return [name for name in names if name not in self.cube.data_vars]

    @cached_property
    def measures(self) -> list[str]:
        return [*self.performance_measures, *super().measures]

    def _list_other_measures(self) -> list[str]:
        """Return the stored variables that no performance measure summarises."""
        estimates_without_truth = [
            roles.get("estimate") for roles in self.parameters.values() if "truth" not in roles
        ]
        stored_measures = (name for name in self.measures if name not in self.performance_measures)
        names = (
            name
            for name in stored_measures
            if name in estimates_without_truth or not self.get_output(name).role
        )
        return list(filter(self.is_shown_by_default, names))

    def get_primary_measures(self) -> list[str]:
        names = list(filter(self._is_default_measure, self.performance_measures))
        if len(self.parameters) == 1 and not self.can_compute("bias"):
            (roles,) = self.parameters.values()
            if "estimate" in roles and self.count_entries(roles["estimate"]) == 1:
                return [roles["estimate"], *names]
        return names or self._list_other_measures() or self.measures

    def _is_default_measure(self, measure: str) -> bool:
        definition = PERFORMANCE_MEASURES.get(measure)
        return measure in self.cube.data_vars or definition is None or definition.is_default

    def is_shown_by_default(self, measure: str) -> bool:
        return self._is_default_measure(measure) and super().is_shown_by_default(measure)

    def get_default_statistic(self) -> Statistic:
        return self.spec.statistic if "statistic" in self.spec.model_fields_set else "mean"

    def get_default_column_dim(self, measures: Sequence[MeasureSpec]) -> str:
        is_performance = all(measure.name in self.performance_measures for measure in measures)
        return (
            "measure"
            if len(measures) > 1 and (is_performance or self.has_measure_columns)
            else "estimator"
        )

    def get_summary_title(self, measures: Sequence[MeasureSpec]) -> str:
        if any(measure.name not in self.performance_measures for measure in measures):
            return super().get_summary_title(measures)
        parameter_names = set(self.parameters) - {"estimate"}
        return "performance" + (
            f" for {', '.join(sorted(parameter_names))}" if parameter_names else ""
        )

    def get_default_tables(self) -> list[TableSpec]:
        tables = super().get_default_tables()
        if other_measures := [
            name for name in self._list_other_measures() if name not in self.get_primary_measures()
        ]:
            tables.append(TableSpec(measures=[MeasureSpec(name=name) for name in other_measures]))
        return tables

    def count_entries(self, measure: str) -> int:
        if measure not in self.performance_measures:
            return super().count_entries(measure)
        return sum(
            self.count_entries(_get_primary_variable(roles)) for roles in self.parameters.values()
        )

    def get_output(self, measure: str) -> Output:
        if measure not in self.performance_measures:
            return super().get_output(measure)
        level, null_text = self.spec.level, dimensions.format_point(self.spec.null_hypothesis or {})
        size_text = f"{100 * performance.compute_test_size(level):g}%"
        interval_text = f"Intervals are at {100 * level:g}%"
        if any("lower" in roles and "level" not in roles for roles in self.parameters.values()):
            interval_text += ", unless a method gives its own"
        interval_text += f"{self._format_own_levels(lambda own_level: own_level)}."
        test_text = (
            f"Tests are at {size_text}{self._format_own_levels(performance.compute_test_size)}."
        )
        return {
            **dict.fromkeys(
                ("bias", "relative_bias", "median_bias", "model_se_error"), Output(nominal=0.0)
            ),
            **dict.fromkeys(
                ("empirical_se", "rmse", "mse", "median_absolute_error"), Output(better="lower")
            ),
            **dict.fromkeys(_COVERAGE_MEASURES, Output(nominal=level, description=interval_text)),
            "width": Output(description=interval_text),
            "rejection": Output(description=test_text),
            ADJUSTED_POWER: Output(
                better="higher",
                description=f"Adjusted power is at a size of {size_text} where {null_text}.",
            ),
        }.get(measure, Output())

    @cached_property
    def nominal_levels(self) -> xr.DataArray:
        """The nominal level of each method's intervals, by cell and parameter."""
        with np.errstate(all="ignore"):
            levels = [
                performance.compute_levels(self.get_role_arrays(name), self.spec.level)[0]
                for name in self.parameters
            ]
        return self.concat_parameters(levels).squeeze(self.trial_dim, drop=True)

    def _format_own_levels(self, convert: Callable[[float], float]) -> str:
        """Return a clause that names the methods whose level is not that of the analysis."""
        levels = self.nominal_levels.transpose("estimator", ...)
        clauses = [
            f"{label} at {' or '.join(f'{100 * convert(level):g}%' for level in np.unique(row))}"
            for label, row in zip(self.cube["estimator"].values, levels.values, strict=True)
            if (row != self.spec.level).any()
        ]
        return f", except {findings.format_word_list(clauses)}" if clauses else ""

    def resolve_statistic(self, measure: str, requested: Statistic | None = None) -> Any:
        if measure not in self.performance_measures:
            return super().resolve_statistic(measure, requested)
        measure_statistic = (
            PERFORMANCE_MEASURES[measure].statistic if measure in PERFORMANCE_MEASURES else "mean"
        )
        if requested in (None, measure_statistic) or (requested, measure_statistic) == (
            "mean",
            "share",
        ):
            return measure_statistic
        if measure not in _ANY_STATISTIC_MEASURES:
            raise InputError(
                f"{measure} is already a summary and takes no statistic, got {requested!r}."
            )
        return requested

    def format_caption(self, view: ViewSpec, measure: MeasureSpec) -> str:
        requested = measure.statistic or view.statistic
        if measure.name in self.performance_measures and (
            measure.name not in _ANY_STATISTIC_MEASURES or requested in (None, "mean")
        ):
            return measure.label or measure.display_name.replace(" se", " SE").replace(
                "rmse", "RMSE"
            ).replace("mse", "MSE").replace("bias eliminated", "bias-eliminated")
        return super().format_caption(view, measure)

    def get_draws(self, measure: str) -> xr.Dataset:
        if measure in self.performance_measures:
            return self._compute_performance_draws(measure)
        return super().get_draws(measure)

    def get_statistic_draws(self, measure: str, statistic: Statistic) -> xr.Dataset:
        draws, output = super().get_statistic_draws(measure, statistic), self.get_output(measure)
        if statistic != "rmse" or output.role != "estimate":
            return draws
        if (truth := self.parameters[str(output.parameter)].get("truth")) is None:
            raise InputError(f"The RMSE of {measure} requires its true value. Set truth.")
        return draws.assign(draw=draws["draw"] - self.get_draws(truth)["draw"])

    def get_role_arrays(self, parameter: str) -> dict[str, np.ndarray]:
        """Return the arrays of `parameter` by role, shaped (axes, entry, estimator, trial)."""
        roles = self.parameters[parameter]
        shape = self.cube["status"].shape
        shape = (*shape[:-2], self.count_entries(_get_primary_variable(roles)), *shape[-2:])
        nan_array, get_stored_draws = np.broadcast_to(np.nan, shape), super().get_draws
        return {
            role: get_stored_draws(roles[role])["draw"].values.reshape(shape)
            if role in roles
            else nan_array
            for role in get_args(Role)
        } | {"status": np.broadcast_to(self.cube["status"].values[..., None, :, :], shape)}

    def concat_parameters(self, arrays: Sequence[np.ndarray]) -> xr.DataArray:
        """Concatenate one array per parameter, each shaped as in `get_role_arrays`."""
        labels = []
        for name, roles in self.parameters.items():
            dims = self.cube[_get_primary_variable(roles)].dims
            dim = next((dim for dim in dims if dim not in self.cube["status"].dims), None)
            entries = list(map(dimensions.format_label, self.cube[dim].values)) if dim else []
            is_labelled = dim in ("parameter", "fitted_parameter")
            labels += (
                entries if is_labelled else [f"{name}[{entry}]" for entry in entries] or [name]
            )
        if len(labels) == 1 and not is_labelled:
            dims = (*self.axes, "estimator", self.trial_dim)
            return xr.DataArray(arrays[0][..., 0, :, :], dims=dims)
        return xr.DataArray(
            np.concatenate(arrays, axis=-3) if len(arrays) > 1 else arrays[0],
            dims=[*self.axes, "parameter", "estimator", self.trial_dim],
            coords={"parameter": np.array(labels, dtype=object)},
        )

    def _compute_performance_draws(self, measure: str) -> xr.Dataset:
        if measure == ADJUSTED_POWER:
            return self._compute_adjusted_power_draws().assign(_is_share=True)
        level, definition = self.spec.level, PERFORMANCE_MEASURES[measure]
        role_arrays = list(map(self.get_role_arrays, self.parameters))
        with np.errstate(all="ignore"):
            values = [definition.compute_draws(arrays, level) for arrays in role_arrays]
        variables = {"draw": self.concat_parameters(values)}
        if definition.statistic == estimates.RELATIVE_SE_ERROR:
            variables["_model_se"] = self.concat_parameters(
                [arrays["se"] for arrays in role_arrays]
            )
        if measure == "mse":
            variables["_error"] = variables["draw"] ** 0.5
        draws = self.arrange_draws(**variables).assign(_is_share=measure in PROPORTION_MEASURES)
        if measure in _COVERAGE_MEASURES and (self.nominal_levels != level).any():
            return draws.assign(_nominal=self.nominal_levels.variable, _level=level)
        return draws

    def _compute_adjusted_power_draws(self) -> xr.Dataset:
        level = self.spec.level
        with np.errstate(all="ignore"):
            p_values = [
                performance.compute_p_value(self.get_role_arrays(p)) for p in self.parameters
            ]
            draws = self.arrange_draws(draw=self.concat_parameters(p_values))
            p = draws["draw"]
            null_draws = self.select_reference(draws, self.spec.null_hypothesis or {}, {})["draw"]
            null_values = null_draws.variable.set_dims(dict(p.sizes)).values
            adjusted_draws = performance.compute_adjusted_rejections(p.values, null_values, level)
        return draws.assign(draw=p.copy(data=adjusted_draws))

    def compute_centred_limits(self) -> xr.Dataset:
        """Return the `lower` and `upper` limit of each interval, minus the true value."""
        limits = []
        for arrays in map(self.get_role_arrays, self.parameters):
            with np.errstate(all="ignore"):
                limits.append(
                    np.array(performance.compute_interval(arrays, self.spec.level))
                    - arrays["truth"]
                )
        lower, upper = (
            self.concat_parameters([parameter_limits[side] for parameter_limits in limits])
            for side in (0, 1)
        )
        return self.arrange_draws(lower=lower, upper=upper)

    def summarise_performance(self) -> xr.Dataset:
        """Summarise every performance measure, with NaN for those that cannot be computed."""
        summaries = [
            summary.summarise_draws(
                self._compute_performance_draws(name), definition.statistic, self.se_method
            ).drop_vars("nominal", errors="ignore")
            for name, definition in PERFORMANCE_MEASURES.items()
        ]
        names = pd.Index(list(PERFORMANCE_MEASURES), name="measure", dtype=object)
        return xr.concat(summaries, names, join="exact").drop_vars("method")

    def build_performance_plots(self) -> dict[str, PanelSpec]:
        level = self.spec.level
        reference_lines = {
            "coverage": level,
            "rejection": performance.compute_test_size(level),
            "bias": 0,
            "rmse": None,
        }
        panels = {}
        for name, reference_line in reference_lines.items():
            if name in self.performance_measures and self.is_shown_by_default(name):
                measure = MeasureSpec(name=name)
                caption = dimensions.capitalise_first_letter(
                    self.format_caption(ViewSpec(), measure)
                )
                panel = PanelSpec(measures=[measure], reference_line=reference_line)
                panels[f"{caption}, with 95% Monte Carlo intervals"] = panel
        if "coverage" in self.performance_measures:
            max_cells = max(1, 6 // (self.cube.sizes["estimator"] * self.count_entries("coverage")))
            caption = "Zip plot: intervals about the truth, with the worst on top"
            panels[caption] = PanelSpec(
                kind="zip", select=self.select_representative_cells(max_cells)
            )
        return panels

    def describe_performance(self) -> list[str]:
        names, messages = self.performance_measures, []
        if "bias" in names:
            messages += findings.describe_bias(self.get_draws("bias"))
        if "coverage" in names:
            messages += findings.describe_coverage(self.get_summary("coverage"), self.spec.level)
        if "rmse" in names and self.cube.sizes["estimator"] > 1:
            messages += findings.describe_ranking(
                self.get_summary("rmse", best="lowest"), "RMSE", "lowest"
            )
        if "rejection" in names:
            messages += findings.describe_ranking(
                self.get_summary("rejection"), "rejection rate", "none"
            )
        return messages

    def describe_findings(self) -> list[str]:
        main_findings = (
            [] if self.main_measure in self.performance_measures else super().describe_findings()
        )
        return [*main_findings, *self.describe_performance()]

    def build_standard_plots(self) -> dict[str, PanelSpec]:
        return self.build_performance_plots() or super().build_standard_plots()
