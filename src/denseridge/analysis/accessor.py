"""The `cube.dr` accessor, which provides a study's summaries, tables, plots and report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
import xarray as xr

from denseridge.analysis import notes, published
from denseridge.analysis.backtest_methods import BacktestMethods
from denseridge.analysis.results import Results, create_results
from denseridge.analysis.summaries import SummaryMethods
from denseridge.analysis.tables import builders
from denseridge.analysis.tables.rendering import Table
from denseridge.analysis.view_specs import (
    BestChoice,
    ErrorStyle,
    Label,
    PanelSpec,
    PlotSpec,
    Reference,
    Statistic,
    TableSpec,
    parse_spec,
)
from denseridge.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NameSelection = str | Sequence[str]
MeasureSelection = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]


def _extract_settings(
    arguments: Mapping[str, Any], field_names: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the `arguments` that are in `field_names` and are not None."""
    return {key: arguments[key] for key in field_names if arguments.get(key) is not None}


@xr.register_dataset_accessor("dr")
class Accessor(SummaryMethods, BacktestMethods):
    """The methods of `cube.dr`. They work after any ``.sel``, and count failed fits.

    Examples
    --------
    >>> import denseridge as dr
    >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
    >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
    >>> list(cube.dr.summary("rmse"))[:3]
    ['method', 'value', 'se']
    """

    @property
    def _results(self) -> Results:
        # Not cached, because xarray caches the accessor and the cube may be modified in place.
        return create_results(self._cube)

    def table(
        self,
        measures: MeasureSelection = (),
        *,
        title: str | None = None,
        statistic: Statistic | None = None,
        estimators: NameSelection = (),
        select: Mapping[str, Label | Sequence[Label]] | None = None,
        ratio_to: Reference | None = None,
        difference_from: Reference | None = None,
        level: float | None = None,
        tex: Mapping[str, str] | None = None,
        kind: str = "summary",
        columns: NameSelection | None = None,
        best: BestChoice = "auto",
        digits: int | None = None,
        errors: ErrorStyle = "auto",
        caption: str = "",
        label: str = "",
        terminal: bool = True,
    ) -> Table:
        """Build a table. The parameters are the settings of an entry of `analysis.tables`.

        Parameters
        ----------
        measures : str or list, optional
            Names, or mappings of `name`, `statistic` and `label`. By default the primary measures.
        title : str, optional
            By default a table is named after its measures.
        statistic : {"mean", "median", "sd", "rmse"}, float or callable, optional
            A number selects a quantile, and a function maps a 1-D array of values to a number. By
            default the variable's statistic, or the experiment's.
        estimators : str or list, optional
            Labels to show, in this order. By default all.
        select : dict, optional
            The values to show of any axis, such as ``{"n": [60, 120]}``.
        ratio_to, difference_from : str or dict, optional
            Show paired ratios to, or differences from, this estimator or these labels.
        level : float, optional
            The confidence level of the methods' intervals and tests. By default `analysis.level`,
            which is 0.95.
        tex : dict, optional
            TeX that replaces names, such as ``{"t2": "$t^2$"}``. All other text is escaped.
        kind : str, default "summary"
            The type of table. A backtest also has "tests", "subperiods" and "targets".
        columns : str or list, optional
            "estimator", "measure", "parameter", an axis or a setting of scenarios. Two give a
            two-level header. By default the measure for performance measures, or else the
            estimator.
        best : {"auto", "lowest", "highest", "none"} or float, default "auto"
            Which estimator is marked. A number marks the closest to it, and "auto" what the
            measure declares.
        digits : int, optional
            The number of decimals. By default each column's standard errors determine it.
        errors : {"auto", "parentheses", "plus_minus", "none"}, default "auto"
            How standard errors are shown. "auto" has parentheses in LaTeX and ± elsewhere.
        caption, label : str, optional
            The LaTeX caption and label. The caption defaults to the title.
        terminal : bool, default True
            Whether a run would print it.

        Returns
        -------
        Table
            The table, with the methods `to_text`, `to_markdown`, `to_latex` and `to_frame`.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> cube.dr.table().columns
        ['bias', 'empirical SE', 'RMSE']
        """
        spec = parse_spec(TableSpec, _extract_settings(locals(), TableSpec.model_fields))
        results = create_results(self._cube, level=level)
        tables = builders.build_tables(results, spec)
        if kind != "summary" and len(tables) != 1:
            raise InputError(
                f"kind='{kind}' must produce one table, got {len(tables)}. "
                "Request it in analysis.tables instead."
            )
        table, study_notes = tables[0], notes.collect_notes(results, view=spec)
        alerts = [note.text for note in study_notes if note.is_alert]
        run_notes = [*table.asides, *(note.text for note in study_notes if not note.is_alert)]
        return replace(table, notes=[*table.notes, *alerts], asides=run_notes)

    def plot(
        self,
        kind: str = "lines",
        *,
        ax: "Axes | None" = None,
        measures: MeasureSelection = (),
        title: str | None = None,
        statistic: Statistic | None = None,
        estimators: NameSelection = (),
        select: Mapping[str, Label | Sequence[Label]] | None = None,
        ratio_to: Reference | None = None,
        difference_from: Reference | None = None,
        level: float | None = None,
        tex: Mapping[str, str] | None = None,
        x: str | None = None,
        y: str | None = None,
        row: NameSelection = (),
        col: NameSelection = (),
        col_wrap: int | None = None,
        along: str | None = None,
        lines: NameSelection = (),
        change: Literal["difference", "ratio"] | None = None,
        bands: bool = True,
        mark_minimum: bool = False,
        reference_line: float | None = None,
        x_label: str | None = None,
        y_label: str | None = None,
        log_x: bool = False,
        log_y: bool = False,
        share_axes: bool = True,
    ) -> "Figure":
        """Draw a plot. The parameters are the settings of a panel of `analysis.plots`.

        Parameters
        ----------
        kind : str, default "lines"
            The type of plot: "lines", "heatmap", "lollipop", "nested_loop", "distribution" or
            "zip". A regression study also has "penalty", and a backtest has "forecast",
            "cumulative" and "targets".
        ax : matplotlib.axes.Axes, optional
            The axes for a single-panel plot. By default a new figure is created.
        measures : str or list, optional
            Names, or mappings of `name`, `statistic` and `label`. By default the primary measures.
        title : str, optional
            The title of the figure.
        statistic : {"mean", "median", "sd", "rmse"}, float or callable, optional
            A number selects a quantile, and a function maps a 1-D array of values to a number. By
            default the variable's statistic, or the experiment's.
        estimators : str or list, optional
            Labels to show, in this order. By default all.
        select : dict, optional
            The values to show of any axis, such as ``{"n": [60, 120]}``.
        ratio_to, difference_from : str or dict, optional
            Show paired ratios to, or differences from, this estimator or these labels.
        level : float, optional
            The confidence level of the methods' intervals and tests. By default `analysis.level`,
            which is 0.95.
        tex : dict, optional
            TeX that replaces names, such as ``{"t2": "$t^2$"}``. All other text is escaped.
        x : str, optional
            An axis, or a measure that is followed `along` an axis. By default the last that varies.
        y : str, optional
            The axis that runs down a heat map or a lollipop plot.
        row, col : str or list, optional
            The axes, "estimator", "parameter" or "measure" whose values are the rows and columns
            of panels. By default the grid of panels is close to square. Like `x` and `y`, they
            also accept the settings of a scenario axis.
        col_wrap : int, optional
            Wrap the panels after this many columns, each with its own title.
        along : str, optional
            The axis to follow when `x` is a measure.
        lines : str or list, optional
            Axes whose values become line styles. By default each value has a panel.
        change : {"difference", "ratio"}, optional
            Show the paired change from the first value of the axis.
        bands : bool, default True
            Whether to show 95% intervals.
        mark_minimum : bool, default False
            Whether to circle each line's minimum.
        reference_line : float, optional
            The height of a horizontal line.
        x_label, y_label : str, optional
            By default the names of the axis and the measure.
        log_x, log_y : bool, default False
            Whether the scales are logarithmic.
        share_axes : bool, default True
            Whether the panels of comparable cells have the same limits.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> cube.dr.plot(measures="rmse").axes[0].get_ylabel()
        'RMSE'
        """
        panel = parse_spec(PanelSpec, _extract_settings(locals(), PanelSpec.model_fields))
        from denseridge.analysis.plots import draw_plot

        if col_wrap is not None and not (isinstance(col_wrap, Integral) and col_wrap > 0):
            raise InputError(f"col_wrap must be a positive integer, got {col_wrap!r}.")
        spec = PlotSpec(panels=[panel], columns=col_wrap)
        return draw_plot(create_results(self._cube, level=level), spec, ax)

    def published(
        self, path_or_frame: str | PathLike[str] | pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """Compare the study's numbers with a published table.

        Parameters
        ----------
        path_or_frame : path or DataFrame, optional
            A table with a row per cell and estimator, and a column per measure. By default that
            of `analysis.published`. If that is not set either, the result is empty.

        Returns
        -------
        pandas.DataFrame
            One row per compared number, with `ours`, `published`, `tolerance` and `verdict`.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean()}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> article = pd.DataFrame({"estimator": ["mean"], "RMSE": [0.9]})
        >>> cube.dr.published(article)["verdict"].item()
        'differs'
        """
        return published.compare_cube(self._cube, path_or_frame)

    def report(self) -> str:
        """Return the report as one HTML page, with findings, plots, tables and provenance.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> "<h1>A simulation study of mean and first" in cube.dr.report()
        True
        """
        from denseridge.analysis.report.study import render_report

        return render_report(self._cube)
