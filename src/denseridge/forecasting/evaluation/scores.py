"""A backtest's measures, on the dates common to its methods and relative to its benchmark."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from denseridge.analysis import dimensions
from denseridge.analysis.dimensions import Selection
from denseridge.analysis.results import Results
from denseridge.analysis.statistics import summary
from denseridge.analysis.statistics.marks import BestCriterion
from denseridge.analysis.view_specs import MeasureSpec, Statistic, ViewSpec
from denseridge.core.outputs import Output
from denseridge.core.status import Status
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.forecasting.backtest.intervals import DEFAULT_LEVEL
from denseridge.forecasting.evaluation import combinations, confidence_set, dates, intervals
from denseridge.forecasting.evaluation.spec import BacktestAnalysisSpec
from denseridge.forecasting.evaluation.variance import EWCVariance


class ScoreDefinition(NamedTuple):
    """A measure that is derived from the squared errors."""

    caption: str
    statistic: Statistic
    is_relative: bool
    uses_absolute_errors: bool  # if false, the draws are squared errors


SCORES = {
    "relative_msfe": ScoreDefinition("relative MSFE", "mean", True, False),
    "relative_msfe_common": ScoreDefinition("relative MSFE common", "mean", True, False),
    "relative_rmse": ScoreDefinition("relative RMSE", "rmse", True, True),
    "relative_mae": ScoreDefinition("relative MAE", "mean", True, True),
    "rmse": ScoreDefinition("RMSE", "rmse", False, True),
    "mae": ScoreDefinition("MAE", "mean", False, True),
}
RELATIVE_SCORES = tuple(name for name, score in SCORES.items() if score.is_relative)


class Scores(Results):
    """The numerical results of a backtest.

    Its draws include the horizon as `steps_ahead`, which the standard errors depend on.

    Attributes
    ----------
    combination_notes : list of str
        For each of `spec.combinations`, its definition or the reason that it was skipped.
    """

    se_method: EWCVariance = EWCVariance()
    squared_error_measures = ("test_loss", "train_loss")
    spec: BacktestAnalysisSpec

    def __init__(self, cube: xr.Dataset, spec: BacktestAnalysisSpec) -> None:
        super().__init__(cube, spec)
        horizons = (
            dimensions.read_json_attribute(cube, "config", {}).get("grid", {}).get("horizon", 1)
        )
        # Without that dimension, standard errors and intervals would silently assume horizon 1.
        if horizons not in (1, [1]) and "horizon" not in self.cube.dims:
            raise dimensions.make_missing_coord_error("horizon")
        self.combination_notes = []
        stored_labels = self.cube["estimator"].values.tolist()
        for label, combination in spec.combinations.items():
            combination = combination.model_copy(update={"of": combination.of or stored_labels})
            try:
                note = combinations.describe_combination(self.cube, label, combination)
                self.cube = combinations.add_combination(self.cube, label, combination)
            except InputError as error:
                note = f"Skipped the combination {label}. {error}"
            self.combination_notes.append(note)

    @cached_property
    def measures(self) -> list[str]:
        names = [name for name in super().measures if name != "floor"]
        if self.spec.interval_level and {"forecast", "actual"} <= set(names):
            names += intervals.MEASURES
        if "test_loss" in names:
            excluded_score = "" if self.spec.dates == "own" else "relative_msfe_common"
            names = [*(name for name in SCORES if name != excluded_score), *names]
        return list(dict.fromkeys(names))

    def get_score_definition(self, measure: str) -> ScoreDefinition | None:
        """Return the definition of a derived score, or None for any other measure.

        A stored variable takes precedence over a derived score of the same name.
        """
        return None if measure in self.cube else SCORES.get(measure)

    def get_primary_measures(self) -> list[str]:
        return [name for name in RELATIVE_SCORES[:2] if name in self.measures] or self.measures

    def get_output(self, measure: str) -> Output:
        if self.get_score_definition(measure) or measure == "interval_score":
            return Output(better="lower")
        return super().get_output(measure)

    def resolve_statistic(self, measure: str, requested: Statistic | None = None) -> Statistic:
        score = self.get_score_definition(measure)
        return score.statistic if score else requested or "mean"

    def summarise_view(
        self, view: ViewSpec, measure: MeasureSpec, best: BestCriterion = "none"
    ) -> xr.Dataset:
        score = self.get_score_definition(measure.name)
        if score and (measure.statistic or view.statistic) not in (None, "mean", score.statistic):
            raise InputError(
                f"{measure.name} is {'a ratio of means' if score.is_relative else 'a mean'}. For "
                "another statistic, choose a measure such as test_loss."
            )
        return super().summarise_view(view, measure, best)

    def format_caption(self, view: ViewSpec, measure: MeasureSpec) -> str:
        score = self.get_score_definition(measure.name)
        return measure.label or score.caption if score else super().format_caption(view, measure)

    def get_fixed_digits(self, measure: str) -> int | None:
        # Relative scores differ by much less than their standard errors, which are mostly common to
        # all estimators.
        return 3 if measure in RELATIVE_SCORES else None

    def get_warning_message(self, measure: str) -> str:
        return self.benchmark_note if measure in RELATIVE_SCORES else ""

    def get_draws(self, measure: str, common_dates: bool = False) -> xr.Dataset:
        if measure not in self.measures:
            raise make_unknown_name_error("measure", measure, self.measures)
        score = self.get_score_definition(measure)
        if score:
            squared_errors = self.cube["test_loss"]
            values = squared_errors**0.5 if score.uses_absolute_errors else squared_errors
        else:
            # Prefer intervals stored in the cube: they may use dates that a selection has removed.
            values = self.cube[measure] if measure in self.cube else self._intervals[measure]
        draws = self.arrange_draws(draw=values)
        draws["steps_ahead"] = self.cube["horizon"].variable if "horizon" in self.cube.coords else 1
        if "test_loss" not in self.cube:
            return draws
        dims = ["estimator"]
        if common_dates or self.spec.dates == "common" or measure == "relative_msfe_common":
            dims = dates.get_compared_dims(self.cube, self.spec.benchmark)
        draws["draw"] = draws["draw"].where(
            dates.get_common_date_mask(self.cube["test_loss"], dims)
        )
        # A date that is not scored, such as one that another estimator lacks, is not a lost value.
        is_unscored = draws["draw"].isnull() & (draws["status"] <= int(Status.WARNED))
        draws["status"] = draws["status"].where(~is_unscored, int(Status.ABSENT))
        if score and score.is_relative:
            draws["denominator"] = draws["draw"].sel(self.benchmark, drop=True)
        return draws

    def get_losses(self, measure: str = "test_loss", common_dates: bool = True) -> xr.Dataset:
        """Return draws whose means rank the estimators in the same order as `measure`."""
        return _convert_to_losses(
            self.get_draws(measure, common_dates), self.resolve_statistic(measure)
        )

    def get_summary(
        self,
        measure: str,
        statistic: Statistic | None = None,
        selection: Selection | None = None,
        best: BestCriterion = "none",
    ) -> xr.Dataset:
        score_summary = super().get_summary(measure, statistic, selection, best)
        if best != "lowest":
            return score_summary
        statistic = self.resolve_statistic(measure, statistic)
        draws = dimensions.select_labels(
            self.get_statistic_draws(measure, statistic), selection or {}
        )
        return _mark_confidence_set(score_summary, draws, statistic)

    def summarize_with_marks(self, draws: xr.Dataset, statistic: Statistic) -> xr.Dataset:
        """Summarize `draws`, and mark the lowest estimator and those that are tied with it."""
        return _mark_confidence_set(
            summary.summarise_draws(draws, statistic, self.se_method, "lowest"), draws, statistic
        )

    @cached_property
    def _intervals(self) -> xr.Dataset:
        return intervals.compute_intervals(self.cube, self.spec.interval_level or DEFAULT_LEVEL)

    @cached_property
    def benchmark(self) -> dict[str, Any]:
        return dates.resolve_benchmark(self.cube, self.spec.benchmark)

    @property
    def benchmark_note(self) -> str:
        """A note that explains why a fallback benchmark is used, or "" if none is."""
        if "test_loss" not in self.cube:
            return ""
        requested_labels = {"estimator": self.spec.benchmark.estimator, **self.spec.benchmark.at}
        actual_labels = self.benchmark
        if all(
            dimensions.find_label_index(np.array([actual_labels[dim]]), requested_labels[dim]) == 0
            for dim in actual_labels
        ):
            return ""
        return (
            f"The benchmark is {dimensions.format_point_name(actual_labels)}, because there are "
            f"no forecasts of {dimensions.format_point_name(requested_labels)}."
        )


def _convert_to_losses(draws: xr.Dataset, statistic: Statistic) -> xr.Dataset:
    if statistic != "rmse":
        return draws
    return draws.assign(
        {name: draws[name] ** 2 for name in ("draw", "denominator") if name in draws}
    )


def _mark_confidence_set(
    score_summary: xr.Dataset, draws: xr.Dataset, statistic: Statistic
) -> xr.Dataset:
    """Mark the members of the model confidence set as tied, if `statistic` is a mean or RMSE."""
    if statistic not in ("mean", "rmse"):
        return score_summary
    losses = _convert_to_losses(draws, statistic)
    is_included = confidence_set.compute_confidence_set(losses)["included"]
    is_best = score_summary["mark"] == "best"
    # If the leader fails too often to be marked best, it excludes no other estimator either.
    has_mark = score_summary["mark"] != ""
    is_tied = (is_included & has_mark.any("estimator")) | (has_mark & ~is_best.any("estimator"))
    marks = score_summary["mark"].where(is_best, xr.where(is_tied, "tied", ""))
    return score_summary.assign(mark=marks).assign_attrs(subset_name="model confidence set")
