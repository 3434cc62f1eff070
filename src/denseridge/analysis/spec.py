"""The `analysis` and `until` sections, which a run validates before it starts.

Every run imports this module and its study type's schema, so neither may import pandas or xarray.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from denseridge.analysis.view_specs import (
    Label,
    PlotSpec,
    Probability,
    Reference,
    SpecModel,
    Statistic,
    TableSpec,
)
from denseridge.errors import make_unknown_name_error

if TYPE_CHECKING:
    from denseridge.analysis.published.source import PublishedTable

PositiveFloat = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class AnalysisSpec(SpecModel):
    """The `analysis` section. A study type's subclass adds keys, views and published tables."""

    table_kinds: ClassVar[tuple[str, ...]] = ("summary",)
    panel_kinds: ClassVar[tuple[str, ...]] = (
        "lines",
        "heatmap",
        "lollipop",
        "nested_loop",
        "distribution",
        "zip",
    )

    statistic: Statistic = "median"
    published: str | dict[str, Any] | None = None
    tables: list[TableSpec] | None = None
    plots: list[PlotSpec] = Field(default_factory=list)
    level: Probability = 0.95
    null_hypothesis: Annotated[dict[str, Label], Field(min_length=1)] | None = None
    tex: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_unique_plot_names(self) -> Self:
        names = [plot.name for plot in self.plots]
        if len(set(map(str.casefold, names))) < len(names):
            raise ValueError(f"plots must have distinct names, got {names}")
        return self

    @model_validator(mode="after")
    def _check_statistics_are_storable(self) -> Self:
        # Opening a cube must not run code that its attributes name.
        views = [*(self.tables or []), *(panel for plot in self.plots for panel in plot.panels)]
        measures = [measure for view in views for measure in view.measures]
        statistics = [
            self.statistic,
            *(v.statistic for v in views),
            *(m.statistic for m in measures),
        ]
        for statistic in filter(callable, statistics):
            raise ValueError(
                f"statistic is stored with the study, so it cannot be a function, "
                f"got {statistic!r}. Pass the function to cube.dr.table, plot or summary"
            )
        return self

    @classmethod
    def load_published_tables(cls) -> Mapping[str, "PublishedTable"]:
        """Return the built-in tables that `published` may name."""
        return {}

    def check_view_kinds(self) -> None:
        """Raise InputError if the `kind` of a table or panel is unknown to this study type.

        This is not a validator, because a stored study with such a view must still open.
        """
        for table in self.tables or []:
            if table.kind not in self.table_kinds:
                raise make_unknown_name_error("kind of table", table.kind, self.table_kinds)
        for panel in (panel for plot in self.plots for panel in plot.panels):
            if panel.kind not in self.panel_kinds:
                raise make_unknown_name_error("kind of plot", panel.kind, self.panel_kinds)


class StoppingRuleSpec(SpecModel):
    """The precision at which a cell stops.

    Parameters
    ----------
    measure : str
        A performance measure, such as "coverage", or any variable of the cube.
    se, relative_se : float
        The target standard error, or its ratio to the value. Exactly one is required.
    statistic : str, float or callable, optional
        The statistic of a variable. By default the one that tables show.
    level : float, optional
        The confidence level for a performance measure. By default `analysis.level`.
    against : str, optional
        An estimator. The precision is then that of each paired difference from it.
    """

    measure: str
    se: PositiveFloat | None = None
    relative_se: PositiveFloat | None = None
    statistic: Statistic | None = None
    level: Probability | None = None
    against: Reference | None = None

    @model_validator(mode="after")
    def _check_single_target(self) -> Self:
        if (self.se is None) == (self.relative_se is None):
            raise ValueError("set either se or relative_se")
        return self
