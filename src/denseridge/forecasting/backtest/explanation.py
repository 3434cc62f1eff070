"""A linear forecast as named terms, which can be evaluated at any origin of any vintage."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from denseridge.forecasting.backtest.history import History
from denseridge.forecasting.backtest.linear_terms import LinearTerms
from denseridge.linalg.arrays import Array, Indices

TermType = Literal["lag", "predictor", "level"]


@dataclass(frozen=True, eq=False)
class Explanation:
    """A forecast as `constant` + Σ `weights` × (`inputs` − `centers`), in the forecast's units.

    The arrays and lists have one entry per term, and a series may have several terms.

    Attributes
    ----------
    series : list of str
        The series name of each term.
    term_types : list of str
        "lag" for a lag of the target, "predictor", or "level" for the target's value at the
        origin, to which a forecast change is added.
    ages : array of int
        The lag of each input, in periods before the origin.
    weights, centers, inputs : array
        Inputs are transformed and clipped. A missing input is replaced by its center.
    is_known : array of bool
        False for the inputs that are missing.
    constant : float
    """

    terms: LinearTerms
    origin: int
    series: list[str]
    term_types: list[TermType]
    ages: Indices
    weights: Array
    centers: Array

    @classmethod
    def from_terms(cls, terms: LinearTerms, origin: int) -> Self:
        """Return the explanation of the forecast that `terms` make from `origin`."""
        target, matrix = terms.history.target, terms.history.predictor_matrix
        predictor_names = [matrix.series[column] for column in terms.columns]
        delays = [matrix.delays[name] for name in predictor_names]
        predictor_ages = matrix.ages[terms.columns] + terms.shifts + delays
        series = [target.name] * terms.lag_count + predictor_names
        term_types: list[TermType] = ["lag"] * terms.lag_count
        term_types += ["predictor"] * len(predictor_names)
        ages = np.concatenate([np.arange(terms.lag_count), predictor_ages]).astype(np.intp)
        weights, centers = terms.weights, terms.centers
        if target.adds_level:
            series.append(target.name)
            term_types.append("level")
            ages = np.append(ages, 0)
            weights, centers = np.append(weights, 1.0), np.append(centers, 0.0)
        return cls(terms, origin, series, term_types, ages, weights, centers)

    @cached_property
    def _raw_inputs(self) -> Array:
        values = self.terms.get_inputs(np.array([self.origin]))[0]
        if len(values) < len(self.weights):
            values = np.append(values, self.terms.history.target.levels[self.origin])
        return values

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self._raw_inputs)

    @property
    def inputs(self) -> Array:
        return np.where(self.is_known, self._raw_inputs, self.centers)

    @property
    def constant(self) -> float:
        return self.terms.constant

    @property
    def contributions(self) -> Array:
        """Each term's weight × (input − center)."""
        return self.weights * (self.inputs - self.centers)

    @property
    def forecast(self) -> float:
        """The constant plus the contributions."""
        return self.constant + float(self.contributions.sum())

    def with_history(self, history: History, origin: int) -> Self:
        """Return the same weights, centers and bounds with the inputs of another origin or vintage.

        Parameters
        ----------
        history : History
            A history of the same target. The inputs of series that it lacks count as missing.
        origin : int
            A period index in `history`.
        """
        return replace(self, terms=self.terms.with_history(history), origin=origin)
