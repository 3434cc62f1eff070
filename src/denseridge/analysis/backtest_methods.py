"""The methods of `cube.dr` that require a backtest.

Each delegates to the backtest's results class, which is imported on first use.
"""

import datetime
from collections.abc import Sequence
from typing import Any

import xarray as xr

from denseridge.analysis.methods import AccessorBase
from denseridge.analysis.view_specs import Reference
from denseridge.core.study_types import BACKTEST
from denseridge.errors import InputError


class BacktestMethods(AccessorBase):
    def _load_backtest_results(self, uses_benchmark: bool = False, measure: str = "") -> Any:
        """Return the results, with a warning if the call relies on a substitute benchmark."""
        results: Any = self._results
        if results.study_type.name != BACKTEST.name:
            raise InputError(
                "This method requires a backtest's cube, which has a 'date' dimension, got the "
                f"study type '{results.study_type.name}'."
            )
        self._emit_warning(
            results.benchmark_note if uses_benchmark else results.get_warning_message(measure)
        )
        return results

    def diebold_mariano(
        self,
        against: Reference | None = None,
        measure: str = "test_loss",
        variance: str = "cosine",
    ) -> xr.Dataset:
        """Test whether each estimator is as accurate as a reference, on common dates.

        Parameters
        ----------
        against : str or dict, optional
            An estimator, or labels such as {"estimator": "AR", "q": 0}. By default the benchmark.
        measure : str, default "test_loss"
            The loss: squared errors, "mae" for absolute ones, or any other measure.
        variance : {"cosine", "acf", "bartlett"}, default "cosine"
            "cosine" keeps the test's size at long horizons. The others give the numbers of R's
            `forecast::dm.test` with that `varestimator`.

        Returns
        -------
        xarray.Dataset
            `statistic`, which is negative where it favours the estimator, the two-sided `p_value`,
            and the number of dates `used`.

        References
        ----------
        Diebold and Mariano (1995); Lazarus, Lewis, Stock and Watson (2018).

        Examples
        --------
        >>> from denseridge.forecasting.evaluation.example import make_example_backtest
        >>> cube = make_example_backtest()
        >>> bool(cube.dr.diebold_mariano()["statistic"].sel(estimator="Good") < 0)
        True
        """
        results = self._load_backtest_results(uses_benchmark=against is None)
        return self._squeeze_scalar_dims(
            results.compute_diebold_mariano(against, measure, variance)
        )

    def clark_west(self, against: Reference = "AR") -> xr.Dataset:
        """Test whether each estimator's additions to a nested model have predictive content.

        This does not test accuracy: a method can pass and forecast worse than the nested model.

        Parameters
        ----------
        against : str or dict, default "AR"
            The nested model.

        Returns
        -------
        xarray.Dataset
            `statistic`, the one-sided `p_value` and the number of dates `used`.

        References
        ----------
        Clark and West (2007). The test is approximate for tuned shrinkage.

        Examples
        --------
        >>> from denseridge.forecasting.evaluation.example import make_example_backtest
        >>> cube = make_example_backtest()
        >>> bool(cube.dr.clark_west()["p_value"].sel(estimator="Noisy") < 0.05)
        True
        """
        return self._squeeze_scalar_dims(self._load_backtest_results().compute_clark_west(against))

    def model_confidence_set(
        self,
        level: float = 0.95,
        measure: str = "test_loss",
        variance: str = "cosine",
    ) -> xr.Dataset:
        """Find the estimators in each cell that are not significantly worse than the best.

        Parameters
        ----------
        level : float, default 0.95
            The probability that the set contains the best estimator. Tables mark the 0.95 set.
        measure : str, default "test_loss"
            The loss: squared errors, "mae" for absolute ones, or any other measure.
        variance : {"cosine", "bootstrap"}, default "cosine"
            "cosine" builds on `diebold_mariano`, and equals it for two estimators. "bootstrap" is
            arch's `MCS`, which excludes too many estimators at long horizons.

        Returns
        -------
        xarray.Dataset
            `p_value` and `included`.

        References
        ----------
        Hansen, Lunde and Nason (2011).

        Examples
        --------
        >>> from denseridge.forecasting.evaluation.example import make_example_backtest
        >>> make_example_backtest().dr.model_confidence_set()["included"].values
        array([False,  True, False])
        """
        results = self._load_backtest_results()
        return self._squeeze_scalar_dims(results.compute_confidence_set(level, measure, variance))

    def combine(
        self,
        label: str,
        of: Sequence[Reference] = (),
        method: str = "mean",
        *,
        over: str | Sequence[str] = (),
        memory: int | None = None,
    ) -> xr.Dataset:
        """Add an estimator whose forecasts combine those of others.

        Parameters
        ----------
        label : str
            The new estimator's label.
        of : sequence of str or dict, optional
            Estimators, or labels such as {"estimator": "AR", "window": 120}. By default all.
        method : {"mean", "median", "inverse_error"}, default "mean"
            "inverse_error" weights by the inverse of the squared errors known at each origin.
        over : str or sequence of str, optional
            Axes, such as `window`, along which each value contributes a forecast.
        memory : int, optional
            The number of most recent periods whose errors determine the weights. By default all.

        Returns
        -------
        xarray.Dataset
            A new cube, in which the combination is scored and tested like any estimator.

        References
        ----------
        Bates and Granger (1969).

        Examples
        --------
        >>> from denseridge.forecasting.evaluation.example import make_example_backtest
        >>> cube = make_example_backtest().dr.combine("Both", ["AR", "Noisy"], "inverse_error")
        >>> bool(cube.dr.summary()["value"].sel(estimator="Both") < 1)
        True
        """
        settings = {"of": of, "method": method, "over": over, "memory": memory}
        return self._load_backtest_results().combine_forecasts(self._cube, label, settings)

    def across_targets(self, measure: str = "relative_msfe") -> xr.Dataset:
        """Summarise a relative score over the targets, each on its own dates.

        Parameters
        ----------
        measure : {"relative_msfe", "relative_rmse", "relative_mae"}, default "relative_msfe"
            The score.

        Returns
        -------
        xarray.Dataset
            The geometric mean as `value` with its `se`, `lower` and `upper`, the `best` and `worst`
            target's score, the number of `targets`, and that of `wins` over the benchmark.

        Examples
        --------
        >>> from denseridge.forecasting.evaluation.example import make_example_backtest
        >>> cube = make_example_backtest().expand_dims(target=["A", "B"])
        >>> cube.dr.across_targets()["wins"].values
        array([0, 2, 0])
        """
        results = self._load_backtest_results(uses_benchmark=True)
        return self._squeeze_scalar_dims(results.summarise_targets(measure))

    def cumulative_difference(self, against: Reference | None = None) -> xr.DataArray:
        """Return the cumulative sum of a reference's squared errors minus each estimator's.

        The sum rises while the estimator is more accurate than the reference.

        Parameters
        ----------
        against : str or dict, optional
            The reference. By default the benchmark.

        Examples
        --------
        >>> from denseridge.forecasting.evaluation.example import make_example_backtest
        >>> bool(make_example_backtest().dr.cumulative_difference().sel(estimator="Good")[-1] > 0)
        True
        """
        results = self._load_backtest_results(uses_benchmark=against is None)
        return self._squeeze_scalar_dims(results.compute_cumulative_difference(against))

    def subperiods(
        self, starts: str | Sequence[str | int | datetime.date] = (), measure: str = "relative_msfe"
    ) -> xr.Dataset:
        """Score each subperiod, on common dates.

        Parameters
        ----------
        starts : str or sequence, optional
            Periods such as "2008-01" that start a subperiod. By default the experiment's, or else
            decades, or halves of under 15 years.
        measure : str, default "relative_msfe"
            The score.

        Examples
        --------
        >>> from denseridge.forecasting.evaluation.example import make_example_backtest
        >>> make_example_backtest().dr.subperiods("2008")["subperiod"].values.tolist()
        ['2000-01 to 2007-12', '2008-01 to 2019-12']
        """
        results = self._load_backtest_results(measure=measure)
        return self._squeeze_scalar_dims(results.score_subperiods(starts, measure))

    def intervals(self, level: float | None = None) -> xr.Dataset:
        """Compute each forecast's interval from the errors that were known at its origin.

        Parameters
        ----------
        level : float, optional
            The coverage. By default the experiment's `interval_level`, or else 0.9.

        Returns
        -------
        xarray.Dataset
            `lower`, `upper`, whether they `covered` the outcome, the `interval_width`, and the
            `interval_score` of Gneiting and Raftery (2007).

        Examples
        --------
        >>> from denseridge.forecasting.evaluation.example import make_example_backtest
        >>> round(float(make_example_backtest().dr.intervals()["covered"].mean()), 1)
        0.9
        """
        return self._squeeze_scalar_dims(self._load_backtest_results().compute_intervals(level))
