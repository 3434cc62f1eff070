"""`Outlook` and `Outlooks`, the results of `dr.forecast`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from denseridge.errors import InputError, make_unknown_name_error
from denseridge.forecasting.backtest.history import History
from denseridge.forecasting.backtest.notes import Note, TargetNote
from denseridge.forecasting.outlook import contributions
from denseridge.forecasting.outlook.predictions import ForecastHistory, Prediction
from denseridge.forecasting.outlook.request import ForecastRequest
from denseridge.forecasting.outlook.revisions import Revision, compute_revision

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Grouping = str | Mapping[str, str]


class OutlookState(NamedTuple):
    """The internal data from which an outlook's contributions, revisions and text are computed."""

    request: ForecastRequest
    history: History
    groups: Mapping[str, str]
    forecast_histories: list[ForecastHistory]
    # By horizon. None for a fit that is not linear.
    contributions: dict[int, dict[str, float] | None]
    # By horizon, the keys of `ForecastSeries.unusable_series`.
    unusable_series: dict[int, set[str]]
    units_note: TargetNote
    caveats: list[Note]

    def group_terms(self, table: pd.DataFrame, by: Grouping) -> pd.DataFrame:
        """Return the rows of `table` summed as `Outlook.contributions` does for the same `by`."""
        if not isinstance(by, str):
            contributions.validate_groups(by, self.request.panel.codes)
            return contributions.sum_by_group(table, by)
        if by not in ("series", "group"):
            raise make_unknown_name_error("grouping", by, ["series", "group"])
        return table if by == "series" else contributions.sum_by_group(table, self.groups)


@dataclass(frozen=True)
class Outlook:
    """The forecasts of one target, as `forecast` returns them.

    Attributes
    ----------
    target, units : str
        The name of the series, and a description of the quantity that is forecast.
    origin : str
        The period of the target's latest value.
    estimator : str
        The method's label.
    lags : int
        The number of lags of the target.
    level : float
        The coverage of the intervals.
    publication_lags : dict
        Periods behind the target, by series.
    forecasts : list of Prediction
        One for each horizon.
    notes : list of str
        Notes and warnings about the units, the settings and the data.

    Examples
    --------
    >>> from denseridge.forecasting.outlook.example import example_panel
    >>> import denseridge as dr
    >>> dr.forecast(example_panel(), "sales", 3).forecasts[0].period
    '2020-03'
    """

    target: str
    units: str
    origin: str
    estimator: str
    lags: int
    level: float
    publication_lags: dict[str, int]
    forecasts: list[Prediction]
    notes: list[str]
    workings: OutlookState = field(repr=False, compare=False)

    @property
    def is_linear(self) -> bool:
        """Whether the forecasts have contributions."""
        return None not in self.workings.contributions.values()

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each horizon, with its forecast, interval and past accuracy."""
        frame = pd.DataFrame(map(vars, self.forecasts)).set_index("horizon")
        forecast_columns = frame[["forecast", "lower", "upper", "past_rmse"]].astype(float)
        accuracy_columns = frame[["past_errors", "relative_msfe"]].astype({"relative_msfe": float})
        return frame[["period"]].join(forecast_columns).join(accuracy_columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `--json`. The first horizon's keys are also at the top level."""
        entries = [asdict(prediction) for prediction in self.forecasts]
        for entry in entries:
            entry["contributions"] = self.workings.contributions[entry["horizon"]]
        field_values = {f.name: getattr(self, f.name) for f in fields(self) if f.compare}
        return entries[0] | field_values | {"forecasts": entries}

    def contributions(self, by: Grouping = "series") -> pd.DataFrame:
        """Split each forecast exactly into the contributions of its inputs.

        A series adds its weight times its distance from its mean in the window.

        Parameters
        ----------
        by : {"series", "group"} or mapping, default "series"
            "group" uses the panel's groups, and a mapping assigns a group to each series.

        Returns
        -------
        DataFrame
            A row for each term and a column for each horizon, which sums to the forecast. The rows
            "(constant)", "(latest level)" and "(own past)" are never grouped.

        Examples
        --------
        >>> from denseridge.forecasting.outlook.example import example_panel
        >>> import denseridge as dr
        >>> outlook = dr.forecast(example_panel(), "sales")
        >>> list(outlook.contributions({"orders": "Demand", "prices": "Costs"}).index)
        ['(constant)', '(own past)', 'Demand', 'Costs']
        """
        columns = {
            h: horizon_terms
            for h, horizon_terms in self.workings.contributions.items()
            if horizon_terms is not None
        }
        if not self.is_linear:
            raise InputError(f"{self.estimator} is not linear, so it has no contributions.")
        return self.workings.group_terms(contributions.build_term_table(columns), by)

    def revision(self, previous: Any, by: Grouping = "part") -> pd.DataFrame:
        """Split the change in each period's forecast since an earlier vintage.

        Parameters
        ----------
        previous : Outlook, path, Panel or DataFrame
            The earlier outlook, at any horizons, or the data to make it from by the same method.
        by : {"part", "series", "group"} or mapping, default "part"
            The parts are "new data", "revised data" and "re-estimation". Any other choice splits
            each part as `contributions` does.

        Returns
        -------
        DataFrame
            A column for each horizon. It sums to that forecast minus the earlier one of the same
            period, whose horizon was longer.

        Examples
        --------
        >>> from denseridge.forecasting.outlook.example import example_panel
        >>> import denseridge as dr
        >>> panel = example_panel()
        >>> float(dr.forecast(panel, "sales").revision(panel[:-1]).loc["revised data", 1])
        0.0
        """
        revision = self.compared_with(previous)
        if not revision.parts:
            raise InputError(
                "The current or the previous estimator is not linear, so the revision has no parts."
            )
        if by == "part":
            return revision.sum_parts()
        parts = {
            part: self.workings.group_terms(part_terms, by)
            for part, part_terms in revision.parts.items()
        }
        return pd.concat(parts, names=["part"])

    def compared_with(self, previous: Any) -> Revision:
        """Return the earlier forecasts of the same periods, with the parts of each change.

        Parameters
        ----------
        previous : Outlook, path, Panel or DataFrame
            As for `revision`.
        """
        request, history = self.workings.request, self.workings.history
        if isinstance(previous, Outlooks):
            previous = next(iter(previous.values()))
        old_request = (
            previous.workings.request
            if isinstance(previous, Outlook)
            else request.with_data(previous)
        )
        return compute_revision(
            self.target, old_request, request, history, self.workings.contributions
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the fan chart, after the target's recent history.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        """
        from denseridge.forecasting.outlook import figures

        return figures.plot_fan_chart(self, ax)

    def plot_contributions(
        self, by: Grouping = "group", horizon: int | None = None, *, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the largest contributions, without the constant and the latest level.

        Parameters
        ----------
        by : {"group", "series"} or mapping, default "group"
            As for `contributions`. A panel without groups is drawn by series.
        horizon : int, optional
            One horizon, as a bar for each term. By default all, as stacked bars.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        """
        from denseridge.forecasting.outlook import figures

        table = self.contributions(self.usual_grouping if by == "group" else by)
        if horizon is not None and horizon not in table:
            raise make_unknown_name_error("horizon", horizon, table.columns)
        return figures.plot_contributions(self, table if horizon is None else table[[horizon]], ax)

    def report(self, previous: Any = None) -> str:
        """Return the HTML of one self-contained page.

        Parameters
        ----------
        previous : Outlook, path, Panel or DataFrame, optional
            Adds the revision since that vintage.
        """
        return Outlooks({self.target: self}).report(previous)

    @property
    def usual_grouping(self) -> str:
        """The default grouping: "group" if the panel has groups, and otherwise "series"."""
        return "group" if self.workings.groups else "series"


class Outlooks(Mapping[str, Outlook]):
    """The `Outlook` of each of several targets, by name.

    Its tables are those of `Outlook`, with the target as a first level of the rows.

    Examples
    --------
    >>> from denseridge.forecasting.outlook.example import example_panel
    >>> import denseridge as dr
    >>> outlooks = dr.forecast(example_panel(), ["sales", "orders"], range(1, 4))
    >>> outlooks["orders"].origin, len(outlooks.to_frame())
    ('2019-12', 6)
    """

    def __init__(self, outlooks: Mapping[str, Outlook]) -> None:
        self._outlooks = dict(outlooks)

    def __getitem__(self, target: str) -> Outlook:
        return self._outlooks[target]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outlooks)

    def __len__(self) -> int:
        return len(self._outlooks)

    def __repr__(self) -> str:
        return repr(self.to_frame())

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each target and horizon."""
        return pd.concat(
            {name: outlook.to_frame() for name, outlook in self.items()}, names=["target"]
        )

    def to_dict(self) -> dict[str, Any]:
        """Return each target's `Outlook.to_dict`, as a list under "targets"."""
        return {"targets": [outlook.to_dict() for outlook in self.values()]}

    def contributions(self, by: Grouping = "series") -> pd.DataFrame:
        """Return each target's `Outlook.contributions`.

        Parameters
        ----------
        by : {"series", "group"} or mapping, default "series"
            As for one target.
        """
        return pd.concat(
            {name: outlook.contributions(by) for name, outlook in self.items()}, names=["target"]
        )

    def revision(self, previous: Any, by: Grouping = "part") -> pd.DataFrame:
        """Return each target's `Outlook.revision`.

        Parameters
        ----------
        previous : Outlooks, path, Panel or DataFrame
            The earlier vintage, as for one target.
        by : {"part", "series", "group"} or mapping, default "part"
            As for one target.
        """
        previous = _load_previous_vintage(self, previous)
        revisions = {name: outlook.revision(previous, by) for name, outlook in self.items()}
        return pd.concat(revisions, names=["target"])

    def report(self, previous: Any = None) -> str:
        """Return the HTML of one page for all targets.

        Parameters
        ----------
        previous : Outlooks, path, Panel or DataFrame, optional
            The earlier vintage, as for one target.
        """
        from denseridge.forecasting.outlook.report import render_report

        return render_report(self, {} if previous is None else compute_revisions(self, previous))


def compute_revisions(outlooks: Outlooks, previous: Any) -> dict[str, Revision]:
    """Return `Outlook.compared_with(previous)` for each target."""
    previous = _load_previous_vintage(outlooks, previous)
    return {name: outlook.compared_with(previous) for name, outlook in outlooks.items()}


def _load_previous_vintage(outlooks: Outlooks, previous: Any) -> Any:
    """Read `previous` once for all targets, unless it is already an outlook."""
    if isinstance(previous, Outlook | Outlooks):
        return previous
    return next(iter(outlooks.values())).workings.request.with_data(previous).panel
