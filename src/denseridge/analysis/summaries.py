"""The methods of `cube.dr` that return numbers."""

import numpy as np
import pandas as pd
import xarray as xr

from denseridge.analysis import notes
from denseridge.analysis.dimensions import XarrayT, format_point_name
from denseridge.analysis.estimate_results import ADJUSTED_POWER, EstimateResults
from denseridge.analysis.methods import AccessorBase
from denseridge.analysis.results import Results, create_results
from denseridge.analysis.statistics import rankings
from denseridge.analysis.tables.builders import describe_contrast
from denseridge.analysis.view_specs import Label, Reference, Statistic, ViewSpec, parse_spec
from denseridge.errors import InputError

_LONG_NAMES = {
    "value": "{}",
    "se": "standard error of {}",
    "lower": "lower 95% limit of {}",
    "upper": "upper 95% limit of {}",
}


class SummaryMethods(AccessorBase):
    def _order_dims(self, results: Results, data: XarrayT) -> XarrayT:
        """Transpose `data` so that a vector's dimension is last, as in the cube."""
        return self._squeeze_scalar_dims(data.transpose(*results.axes, "estimator", ...))

    def _label_summary(self, results: Results, summaries: xr.Dataset, caption: str) -> xr.Dataset:
        """Order the dimensions, and set the `long_name` with which xarray labels its plots."""
        variables = {
            name: summaries[name].assign_attrs(long_name=template.format(caption))
            for name, template in _LONG_NAMES.items()
        }
        return self._order_dims(results, summaries.assign(variables))

    def _summarise_measure(self, measure: str | None, **settings: object) -> xr.Dataset:
        results = self._results
        view = parse_spec(ViewSpec, {"measures": measure or results.main_measure, **settings})
        self._emit_warning(results.get_warning_message(view.measures[0].name))
        summaries = results.summarise_view(view, view.measures[0])
        caption = results.format_caption(view, view.measures[0]) + describe_contrast(view)
        return self._label_summary(results, summaries, caption)

    def _load_estimate_results(self, **overrides: object) -> EstimateResults:
        results = create_results(self._cube, **overrides)
        if not isinstance(results, EstimateResults) or not results.parameters:
            raise InputError(
                "The study has no estimates. Return a dr.Estimate from a method, or set truth."
            )
        return results

    def _load_ranking_draws(self, measure: str | None) -> tuple[Results, xr.Dataset]:
        results = self._results
        measure = measure or results.raw_measure
        if isinstance(results, EstimateResults) and measure in results.performance_measures:
            raise InputError(
                f"measure must be a stored variable, got the performance measure '{measure}', "
                "which has no value in a single replication."
            )
        worst_value = -np.inf if results.get_output(measure).better == "higher" else np.inf
        return results, rankings.fill_failed_draws(results.get_draws(measure), worst_value)

    def summary(self, measure: str | None = None, statistic: Statistic | None = None) -> xr.Dataset:
        """Compute a statistic of one measure, with its standard error.

        Parameters
        ----------
        measure : str, optional
            A variable or performance measure. By default the test loss, a backtest's relative
            MSFE, or the first measure of any other study.
        statistic : {"mean", "median", "sd", "rmse"}, float or callable, optional
            A number selects a quantile, and a function maps a 1-D array of values to a number. By
            default the variable's statistic, or the experiment's.

        Returns
        -------
        xarray.Dataset
            `value`, `se`, the `lower` and `upper` limit of a 95% Monte Carlo interval, `method`,
            and the counts `used`, `failed`, `dropped`, `warned` and `missing`.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> cube.dr.summary("estimate", "sd")["used"].values.tolist()
        [50, 50]
        """
        return self._summarise_measure(measure, statistic=statistic)

    def performance(self, level: float | None = None) -> xr.Dataset:
        """Compute each method's performance measures, with Monte Carlo standard errors.

        Parameters
        ----------
        level : float, optional
            The confidence level of the intervals. Tests have size 1 − level. By default
            `analysis.level`, which is 0.95.

        Returns
        -------
        xarray.Dataset
            As `summary`, along `measure`: bias, empirical_se, model_se, rmse, coverage, rejection,
            width, mse, relative_bias, median_bias, median_absolute_error, model_se_error,
            bias_eliminated_coverage and failure_rate. Those that a method does not support are NaN.
            Several parameters add the dimension `parameter`.

        References
        ----------
        Morris, White and Crowther (2019). Using simulation studies to evaluate statistical
        methods. Statistics in Medicine 38, 2074–2102.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> rmse = cube.dr.performance()["value"].sel(measure="rmse")
        >>> str(rmse.idxmin().item())
        'mean'
        """
        results = self._load_estimate_results(level=level)
        return self._label_summary(results, results.summarise_performance(), "performance")

    def adjusted_power(
        self, null_hypothesis: dict[str, Label] | None = None, level: float | None = None
    ) -> xr.Dataset:
        """Compute each test's power at the critical value that has the nominal size.

        With discrete p-values, the test is randomised at that value.

        Parameters
        ----------
        null_hypothesis : dict, optional
            The axis values at which the null is true. By default `analysis.null_hypothesis`.
        level : float, optional
            The size is 1 − level. By default `analysis.level`, which is 0.95.

        Returns
        -------
        xarray.Dataset
            As `summary`. The standard error includes the noise of the critical value.

        Examples
        --------
        >>> import denseridge as dr
        >>> cube = dr.simulate(
        ...     lambda rng, mu: rng.normal(mu),
        ...     {"overconfident": lambda x: dr.Estimate(x, se=0.5)},
        ...     grid={"mu": [0, 9]},
        ...     replications=100,
        ... )
        >>> cube.dr.adjusted_power({"mu": 0})["value"].round(2).values.tolist()
        [[0.05], [1.0]]
        """
        results = self._load_estimate_results(null_hypothesis=null_hypothesis, level=level)
        if ADJUSTED_POWER not in results.performance_measures:
            raise InputError(
                "Adjusted power requires standard errors or p-values, and null_hypothesis: the "
                'axis values at which the null is true, such as {"effect": 0}.'
            )
        return self._label_summary(results, results.get_summary(ADJUSTED_POWER), "adjusted power")

    def tidy(self) -> pd.DataFrame:
        """Return the summary of every measure, as in summary.csv.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> cube.dr.tidy()["measure"].tolist()[:3]
        ['bias', 'empirical_se', 'rmse']
        """
        results = self._results
        self._emit_warning(
            "".join({results.get_warning_message(name) for name in results.measures})
        )
        return results.to_tidy_frame()

    def difference(
        self, against: Reference, measure: str | None = None, statistic: Statistic | None = None
    ) -> xr.Dataset:
        """Subtract the reference's statistic from each one, on the replications that both have.

        Parameters
        ----------
        against : str or dict
            An estimator, or labels such as ``{"estimator": "AR", "q": 0}``.
        measure : str, optional
            A variable or performance measure. By default the test loss, a backtest's relative
            MSFE, or the first measure of any other study.
        statistic : {"mean", "median", "sd", "rmse"}, float or callable, optional
            A number selects a quantile, and a function maps a 1-D array of values to a number. By
            default the variable's statistic, or the experiment's.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> bool(cube.dr.difference("first", "rmse")["value"].sel(estimator="mean") < 0)
        True
        """
        return self._summarise_measure(measure, statistic=statistic, difference_from=against)

    def ratio(
        self, against: Reference, measure: str | None = None, statistic: Statistic | None = None
    ) -> xr.Dataset:
        """Divide each statistic by the reference's, on the replications that both have.

        Parameters
        ----------
        against : str or dict
            An estimator, or labels such as ``{"estimator": "AR", "q": 0}``.
        measure : str, optional
            A variable or performance measure. By default the test loss, a backtest's relative
            MSFE, or the first measure of any other study.
        statistic : {"mean", "median", "sd", "rmse"}, float or callable, optional
            A number selects a quantile, and a function maps a 1-D array of values to a number. By
            default the variable's statistic, or the experiment's.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> float(cube.dr.ratio("first", "rmse")["value"].sel(estimator="first"))
        1.0
        """
        return self._summarise_measure(measure, statistic=statistic, ratio_to=against)

    def win_rate(self, against: Reference, measure: str | None = None) -> xr.Dataset:
        """Compute the share of replications or dates with a lower value than the reference's.

        A tie counts half. In a simulation, a failed fit has the worst possible value.

        Parameters
        ----------
        against : str or dict
            An estimator, or labels such as ``{"estimator": "AR", "q": 0}``.
        measure : str, optional
            A variable. By default the test loss, or else the first.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> float(cube.dr.win_rate("first", "estimate")["value"].sel(estimator="first"))
        0.5
        """
        results, draws = self._load_ranking_draws(measure)
        reference = results.select_reference(draws, against, {})
        rates = rankings.compute_win_rate(draws, reference, results.se_method)
        return self._label_summary(results, rates, f"win rate against {format_point_name(against)}")

    def ranks(self, measure: str | None = None) -> xr.Dataset:
        """Compute each estimator's mean rank within a replication or date. The lowest is 1.

        In a simulation, a failed fit has the worst possible value.

        Parameters
        ----------
        measure : str, optional
            A variable. By default the test loss, or else the first.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> round(float(cube.dr.ranks("estimate")["value"].sum()), 6)
        3.0
        """
        results, draws = self._load_ranking_draws(measure)
        return self._label_summary(
            results, rankings.compute_mean_rank(draws, results.se_method), "mean rank"
        )

    def replications_needed(
        self,
        measure: str | None = None,
        statistic: Statistic | None = None,
        *,
        se: float | None = None,
        relative_se: float | None = None,
        against: Reference | None = None,
    ) -> xr.DataArray:
        """Estimate the number of replications that reaches a target standard error.

        Parameters
        ----------
        measure : str, optional
            A variable or performance measure. By default the test loss, a backtest's relative
            MSFE, or the first measure of any other study.
        statistic : {"mean", "median", "sd", "rmse"}, float or callable, optional
            A number selects a quantile, and a function maps a 1-D array of values to a number. By
            default the variable's statistic, or the experiment's.
        se, relative_se : float
            The target standard error, or its ratio to the value. Exactly one is required.
        against : str or dict, optional
            A reference. The standard error is then that of the paired difference.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> bool(cube.dr.replications_needed("bias", se=0.01).min() > 500)
        True
        """
        se_targets = [target for target in (se, relative_se) if target is not None]
        if len(se_targets) != 1 or not se_targets[0] > 0:
            raise InputError(
                "Set either se or relative_se to a positive number, "
                f"got se={se!r} and relative_se={relative_se!r}."
            )
        summaries = self._summarise_measure(measure, statistic=statistic, difference_from=against)
        target = se_targets[0] * (abs(summaries["value"]) if se is None else 1)
        required_count = summaries["used"] * (summaries["se"] / target) ** 2
        return xr.DataArray(
            np.ceil(required_count.values),
            required_count.coords,
            required_count.dims,
            "replications",
        )

    def failures(self) -> pd.DataFrame:
        """List each distinct failure or warning, with its count and first occurrence.

        Examples
        --------
        >>> import denseridge as dr
        >>> methods = {"mean": lambda x: x.mean(), "first": lambda x: x[0]}
        >>> cube = dr.simulate(lambda rng: rng.normal(size=9), methods, truth=0.0, replications=50)
        >>> cube.dr.failures().empty
        True
        """
        return notes.summarise_fit_problems(self._results)
