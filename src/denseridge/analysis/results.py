"""A cube with its analysis settings, from which all tables and plots get their numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from denseridge.analysis import dimensions, findings, scenarios
from denseridge.analysis.dimensions import Selection
from denseridge.analysis.edited_cubes import reconcile_cube
from denseridge.analysis.spec import AnalysisSpec
from denseridge.analysis.statistics import summary
from denseridge.analysis.statistics.estimates import IndependentStandardErrors
from denseridge.analysis.statistics.marks import MARK_VARIABLES, BestCriterion
from denseridge.analysis.statistics.summary import ExactDistribution
from denseridge.analysis.view_specs import (
    MeasureSpec,
    PanelSpec,
    Reference,
    Statistic,
    TableSpec,
    ViewSpec,
    parse_spec,
)
from denseridge.core.outputs import Output
from denseridge.core.status import Status
from denseridge.core.study_types import (
    STUDY_TYPES,
    StudyType,
    load_analysis_schema,
    load_results_class,
)
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.storage.annotations import is_annotation

_MAX_TABLE_ENTRIES = 50


class Results:
    """The analysis that all study types share. Each study type has a subclass.

    `create_results` chooses the class.

    Attributes
    ----------
    cube : xarray.Dataset
        The cube, with its dimensions in the order axes, estimator, trial.
    axes : list of str
        The grid axes and swept keys.
    se_method : IndependentStandardErrors
        Computes standard errors and paired tests.
    exact_distribution : ExactDistribution or None
        Computes the statistics of draws whose conditional distribution is known.
    squared_error_measures : tuple of str
        The measures whose values are squared errors.
    style_indices : mapping
        The index in `plots.style.PALETTE` of each estimator label that has a fixed style.
    """

    se_method = IndependentStandardErrors()
    exact_distribution: ExactDistribution | None = None
    squared_error_measures: tuple[str, ...] = ()
    style_indices: Mapping[str, int] = MappingProxyType({})

    def __init__(self, cube: xr.Dataset, spec: AnalysisSpec) -> None:
        self.study_type = StudyType.from_attrs(cube.attrs)
        self.trial_dim = self.study_type.trial_dim
        self.has_status = "status" in cube
        self.cube = dimensions.standardise_cube(cube)
        self.axes = dimensions.get_grid_axes(self.cube)
        self.spec = spec
        self._summary_cache: dict[str, dict[BestCriterion, xr.Dataset]] = {}

    # Methods that subclasses override.

    @cached_property
    def measures(self) -> list[str]:
        """The names of the stored variables and of the measures derived from them."""
        return [
            str(name)
            for name, array in self.cube.data_vars.items()
            if name not in ("status", "message")
            and not is_annotation(name)
            and array.dtype.kind in "biuf"
            and self.trial_dim in array.dims
        ]

    def get_primary_measures(self) -> list[str]:
        """Return the measures that a table shows by default. The first is the main measure."""
        return self.measures

    def get_output(self, measure: str) -> Output:
        """Return the `Output` declaration of `measure`."""
        return Output.of(self.cube[measure].attrs) if measure in self.cube else Output()

    def resolve_statistic(self, measure: str, requested: Statistic | None = None) -> Statistic:
        is_boolean = measure in self.cube and self.cube[measure].dtype.kind == "b"
        declared_statistic = "mean" if is_boolean else self.get_output(measure).statistic
        return requested or declared_statistic or self.get_default_statistic()

    def get_default_statistic(self) -> Statistic:
        return self.spec.statistic

    def get_draws(self, measure: str) -> xr.Dataset:
        """Return the value of `measure` in each trial, in the format of `statistics.summary`."""
        if measure not in self.measures:
            raise make_unknown_name_error("measure", measure, self.measures)
        return self.arrange_draws(draw=self.cube[measure])

    def get_statistic_draws(self, measure: str, statistic: Statistic) -> xr.Dataset:
        """Return the draws to which `statistic` is applied. For "rmse" they are errors."""
        draws = self.get_draws(measure)
        if statistic == "rmse" and measure in self.squared_error_measures:
            return draws.assign(draw=draws["draw"] ** 0.5)
        return draws

    def count_entries(self, measure: str) -> int:
        """Return the length of a vector measure, or 1 for a scalar."""
        sizes = self.cube[measure].sizes if measure in self.cube else {}
        return math.prod(n for dim, n in sizes.items() if dim not in self.cube["status"].dims)

    def format_caption(self, view: ViewSpec, measure: MeasureSpec) -> str:
        """Return a caption such as "median test loss"."""
        statistic = self.resolve_statistic(measure.name, measure.statistic or view.statistic)
        return measure.label or f"{format_statistic_name(statistic)} {measure.display_name}"

    def get_fixed_digits(self, measure: str) -> int | None:
        """Return a fixed number of decimals, or None to derive it from the standard errors."""
        return None

    def get_warning_message(self, measure: str) -> str:
        """Return the warning, if any, for methods that return `measure` without table notes."""
        return ""

    def get_benchmark_labels(self) -> dict[str, Any]:
        """Return the labels of the benchmark by which relative measures are divided, if any."""
        return {}

    def build_notes(self) -> list[str]:
        """Return the study type's notes, which accompany every table."""
        return []

    def get_default_tables(self) -> list[TableSpec]:
        return [TableSpec()] if self.measures else []

    def get_default_column_dim(self, measures: Sequence[MeasureSpec]) -> str:
        return "estimator"

    def get_summary_title(self, measures: Sequence[MeasureSpec]) -> str:
        """Return the title of a table of several measures."""
        return "summary"

    def get_table_builders(self) -> Mapping[str, Callable[..., list[Any]]]:
        """Return the study type's table builders by `kind`: (results, TableSpec) -> Tables."""
        return {}

    def get_facet_builders(self) -> Mapping[str, Callable[..., list[Any]]]:
        """Return the study type's facet builders by `kind`: (results, PanelSpec) -> Facets."""
        return {}

    def build_standard_plots(self) -> dict[str, PanelSpec]:
        """Return the report's plots by caption. The report skips any that raises InputError."""
        return self.build_overview_plots()

    def format_report_title(self) -> str:
        """Return the title of the report."""
        names = list(map(str, self.cube["estimator"].values))
        labels = findings.format_word_list(names) if len(names) <= 4 else f"{len(names)} estimators"
        name = self.cube.attrs.get("experiment")
        return f"A simulation study of {labels}" + (
            f" ({name})" if name not in (None, "simulate") else ""
        )

    def describe_findings(self) -> list[str]:
        """Return the findings that are listed at the start of the report."""
        name = self.main_measure
        if self.count_entries(name) > 1:
            return []
        caption = self.format_caption(ViewSpec(), MeasureSpec(name=name))
        return findings.describe_ranking(
            self.get_summary(name, best=self.get_best_criterion(name)),
            caption,
            self.get_best_criterion(name),
        )

    # Methods that all study types share.

    @property
    def main_measure(self) -> str:
        if not self.measures:
            raise InputError("The study has no values to summarise yet.")
        return self.get_primary_measures()[0]

    @property
    def raw_measure(self) -> str:
        """The default variable for rankings and distribution plots, which use per-trial values."""
        stored_measures = (
            name for name in self.get_primary_measures() if name in self.cube.data_vars
        )
        return next(stored_measures, self.main_measure)

    def build_overview_plots(self) -> dict[str, PanelSpec]:
        """Return the line plot of the main measure, by caption."""
        values = self.get_summary(self.main_measure)["value"]
        has_wide_range = bool(values.min() > 0 and values.max() > 20 * values.min())
        caption = dimensions.capitalise_first_letter(
            self.format_caption(ViewSpec(), MeasureSpec(name=self.main_measure))
        )
        return {f"{caption}, with 95% intervals": PanelSpec(log_y=has_wide_range)}

    def is_shown_by_default(self, measure: str) -> bool:
        """Return whether default tables include `measure`. They omit long vectors."""
        return self.count_entries(measure) <= _MAX_TABLE_ENTRIES

    def get_tag_mask(self, tag: str) -> xr.DataArray:
        """Return a mask of the estimators that declare `tag`."""
        tags = dimensions.read_json_attribute(self.cube, "tags", {})
        return self.cube["estimator"].isin([label for label in tags if tag in tags[label]])

    def arrange_draws(self, **arrays: xr.DataArray) -> xr.Dataset:
        """Combine `arrays` into draws. A vector's dimension is placed after the grid axes."""
        status = self.cube["status"]
        vector_sizes = {
            d: n for a in arrays.values() for d, n in a.sizes.items() if d not in status.dims
        }
        dim_order = [*self.axes, *vector_sizes, "estimator", self.trial_dim]
        sizes = {dim: {**status.sizes, **vector_sizes}[dim] for dim in dim_order}
        variables = {name: array.variable.set_dims(sizes) for name, array in arrays.items()}
        array_by_dim = {
            dim: array for array in arrays.values() for dim in array.dims if dim in vector_sizes
        }
        coords = {dim: array_by_dim.get(dim, self.cube)[dim].values for dim in dim_order}
        settings = {n: self.cube[n].variable for n in dimensions.get_setting_axes(self.cube)}
        return xr.Dataset(variables | {"status": status.variable}, coords | settings)

    def select_reference(
        self, draws: xr.Dataset, reference_labels: Reference, selection: Selection
    ) -> xr.Dataset:
        """Return the draws at `reference_labels`, which need not be in `selection`."""
        point: Mapping[str, Any] = (
            reference_labels
            if isinstance(reference_labels, dict)
            else {"estimator": reference_labels}
        )
        draws, point = scenarios.align_references(draws, point, selection)
        reference_selection = {**selection, **{dim: [value] for dim, value in point.items()}}
        return dimensions.select_labels(draws, reference_selection).squeeze(list(point), drop=True)

    def get_summary(
        self,
        measure: str,
        statistic: Statistic | None = None,
        selection: Selection | None = None,
        best: BestCriterion = "none",
    ) -> xr.Dataset:
        statistic = self.resolve_statistic(measure, statistic)
        cached_summaries = self._summary_cache.setdefault(
            repr((measure, statistic, selection or {})), {}
        )
        if best == "none" and cached_summaries:  # Reuse a summary that has marks.
            return next(iter(cached_summaries.values())).drop_vars(MARK_VARIABLES, errors="ignore")
        if best not in cached_summaries:
            draws = dimensions.select_labels(
                self.get_statistic_draws(measure, statistic), selection or {}
            )
            cached_summaries[best] = summary.summarise_draws(
                draws, statistic, self.se_method, best, self.exact_distribution
            )
        return cached_summaries[best]

    def summarise_view(
        self, view: ViewSpec, measure: MeasureSpec, best: BestCriterion = "none"
    ) -> xr.Dataset:
        """Return the summary, ratio or difference that `view` shows for `measure`."""
        statistic = self.resolve_statistic(measure.name, measure.statistic or view.statistic)
        reference_labels = view.ratio_to or view.difference_from
        if reference_labels is None:
            return self.get_summary(measure.name, statistic, view.selection, best)
        draws = summary.add_row_indices(self.get_statistic_draws(measure.name, statistic))
        return summary.compute_contrast(
            dimensions.select_labels(draws, view.selection),
            self.select_reference(draws, reference_labels, view.selection),
            statistic,
            self.se_method,
            "ratio" if view.ratio_to else "difference",
            self.exact_distribution,
        )

    def get_best_criterion(self, measure: str) -> BestCriterion:
        """Return the default criterion by which a table marks the best estimator."""
        output = self.get_output(measure)
        if output.nominal is not None:
            return float(output.nominal)
        if output.better is None:
            return "none"
        return "lowest" if output.better == "lower" else "highest"

    def select_representative_cells(self, max_cells: int = 6) -> dict[str, list[Any]]:
        """Select up to `max_cells` cells across the grid, for plots with one panel per cell."""
        selection = {}
        for axis in self.axes:
            labels = self.cube[axis].values.tolist()
            count = min(len(labels), max_cells, 3)
            indices = [(len(labels) - 1) * i // max(count - 1, 1) for i in range(count)]
            selection[axis] = [labels[index] for index in indices]
            max_cells //= count
        return selection

    def to_tidy_frame(self) -> pd.DataFrame:
        """Return the rows of summary.csv."""
        dims = [*self.axes, "estimator"]
        # Omit the combinations that were never requested, and the padding of vectors.
        is_requested = (self.cube["status"] != Status.ABSENT).any(self.trial_dim)
        row_order = is_requested.copy(data=np.arange(is_requested.size).reshape(is_requested.shape))
        frames, all_vector_dims = [], dict[str, None]()
        for name in self.measures:
            measure_summary = self.get_summary(name).assign(
                _row_order=row_order.variable, _is_requested=is_requested.variable
            )
            vector_dims = [str(dim) for dim in measure_summary["value"].dims if dim not in dims]
            all_vector_dims |= dict.fromkeys(vector_dims)
            rows = measure_summary.to_dataframe([*dims, *vector_dims]).reset_index()
            # Other measures leave these columns empty. Int64 keeps 1 from becoming 1.0.
            rows = rows.astype({dim: "Int64" for dim in vector_dims if rows[dim].dtype.kind == "i"})
            if vector_dims:
                rows["_is_requested"] &= (rows["used"] > 0) | ~rows.duplicated("_row_order")
            statistic = format_statistic_name(self.resolve_statistic(name))
            frames.append(rows[rows["_is_requested"]].assign(measure=name, statistic=statistic))
        columns = [
            *self.axes,
            *dimensions.get_setting_axes(self.cube),
            "estimator",
            "measure",
            *all_vector_dims,
            "statistic",
            "method",
            "value",
            "se",
            "lower",
            "upper",
            *dimensions.COUNT_NAMES,
        ]
        if not frames:
            return pd.DataFrame(columns=columns)
        return pd.concat(frames).sort_values("_row_order", kind="stable", ignore_index=True)[
            columns
        ]


def create_results(cube: xr.Dataset, **overrides: object) -> Results:
    """Wrap `cube` and its stored `analysis` section in the results class of its study type.

    Each of `overrides` that is not None replaces the stored setting.
    """
    cube = reconcile_cube(dimensions.upgrade_and_check_cube(cube))
    name = StudyType.from_attrs(cube.attrs).name
    results_class, schema = Results, AnalysisSpec
    if name in STUDY_TYPES:
        results_class, schema = load_results_class(name), load_analysis_schema(name)
    stored_settings = dimensions.read_json_attribute(cube, "config", {}).get("analysis") or {}
    # A stored section may contain keys of another study type, which have no effect.
    settings = {key: value for key, value in stored_settings.items() if key in schema.model_fields}
    settings |= {key: value for key, value in overrides.items() if value is not None}
    return results_class(cube, parse_spec(schema, settings))


def format_statistic_name(statistic: Statistic) -> str:
    if callable(statistic):
        name = getattr(getattr(statistic, "func", statistic), "__name__", "<lambda>")
        return "statistic of" if name == "<lambda>" else name
    if statistic == "share":
        return "mean"
    return statistic if isinstance(statistic, str) else f"{statistic:g} quantile"
