"""The interfaces and data types shared by processes, estimators and measures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from denseridge.core.outputs import Estimate
from denseridge.core.streams import Streams
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design

_NO_LAGS: Array = np.empty(0)


@dataclass
class Fit:
    """The result of an estimator's `solve`.

    An affine fit sets `coef`, and predicts
    intercept + (x - center)'coef + (lags - lag_center)'lag_coef. Any other fit sets `predictor`.

    Parameters
    ----------
    coef : array of shape (p,), optional
        The predictors' coefficients, on their raw scale.
    intercept : float, default 0.0
        The prediction at `center` and `lag_center`.
    lag_coef : array of shape (q,), optional
        The lags' coefficients, latest first. By default the lags are not used.
    center : array of shape (p,), optional
        Subtracted from the predictors first; by default zero. With `center=design.mean` and no
        lags, the intercept of a least-squares or penalised fit is `y.mean()`.
    lag_center : array of shape (q,), optional
        Subtracted from the lags first; by default zero.
    predictor : callable, optional
        A function of rows of predictors and rows of lags, which returns one prediction per row.
    diagnostics : dict, optional
        Named numbers, booleans or vectors, which become variables of the cube.
    details : dict, optional
        Other results, available to measures and to `replay`. They are not stored.
    estimates : dict, optional
        An `Estimate`, number or vector for each parameter, by name. The entry of `Sample.facts`
        with that name is its true value, from which `cube.dr.performance()` computes bias and
        coverage.

    Attributes
    ----------
    tags : tuple of str
        The estimator's tags, such as "ridge". A study sets them before the measures run.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> fit = dr.Fit(coef=np.array([2.0, 0.0]), intercept=1.0, center=np.array([1.0, 1.0]))
    >>> fit.predict(np.array([[1.0, 1.0], [2.0, 5.0]]))
    array([1., 3.])
    """

    coef: Array | None = None
    intercept: float = 0.0
    lag_coef: Array | None = None
    center: Array | None = None
    lag_center: Array | None = None
    predictor: Callable[[Array, Array], Array] | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    estimates: dict[str, Estimate | ArrayLike] = field(default_factory=dict, kw_only=True)
    tags: tuple[str, ...] = field(default=(), kw_only=True)

    def predict(self, x: Array, lags: Array = _NO_LAGS) -> Array:
        """Return one prediction for each row of `x`.

        Parameters
        ----------
        x : array of shape (m, p)
            Rows of predictors.
        lags : array of shape (m, q), optional
            Their lags, latest first. A fit without lags needs none.
        """
        if self.predictor is not None:
            predictions = np.asarray(self.predictor(x, lags), dtype=np.float64)
            if predictions.size != len(x):
                raise ValueError(
                    "Fit.predictor must return one prediction per row, "
                    f"got {predictions.size} predictions for {len(x)} row(s)."
                )
            return predictions.reshape(len(x))
        # Centre first, to avoid catastrophic cancellation when the means are large.
        return self._predict_affine(x if self.center is None else x - self.center, lags)

    def fitted(self, design: Design, lags: Array) -> Array:
        """Return the predictions for the training rows.

        Parameters
        ----------
        design : Design
            The training predictors.
        lags : array of shape (n, q)
            The training lags.
        """
        if self.predictor is None and self.center is not None and self.center is design.mean:
            return self._predict_affine(design.centred, lags)
        return self.predict(design.X, lags)

    def _predict_affine(self, centred_x: Array, lags: Array) -> Array:
        if self.coef is None:
            raise ValueError("A Fit needs either coef or predictor.")
        prediction = np.dot(centred_x, self.coef) + self.intercept
        if prediction.ndim != 1:
            raise ValueError(f"Fit.coef must be a vector, got shape {np.shape(self.coef)}.")
        if self.lag_coef is not None and len(self.lag_coef):
            lags = lags if self.lag_center is None else lags - self.lag_center
            prediction += np.dot(lags, self.lag_coef)
        return prediction


class Estimator(Protocol):
    """A regression method that a study can fit.

    If `solve` has a parameter `extras`, it receives `Sample.extras`. An estimator may also define
    `tags`, and `check(n, p, q)`, which raises an error for unsupported sizes before the study
    starts.
    """

    def solve(self, design: Design, y: Array, lags: Array) -> Fit: ...


class GaussianTestPoint(Protocol):
    """The normal distribution of (x, μ) at the test point, conditional on all earlier data.

    An implementation may also define `test_set(rng, rows)`, which draws rows of x and their μ from
    this distribution. It is used to estimate the `test_risk` of fits that are not affine.
    """

    @property
    def expected_x(self) -> Array: ...

    @property
    def expected_mean(self) -> float: ...

    def variance(self, coef: Array) -> float:
        """Return the conditional variance of μ - x'coef."""


@dataclass
class Predictors:
    """The result of a process's first stage. Subclass it to pass more data to the second stage.

    Parameters
    ----------
    x : array of shape (n, p)
        The training predictors.
    test_x : array of shape (p,) or (m, p)
        The predictors of one test point, or of a test set. The test loss is the mean over its rows.

    Examples
    --------
    >>> import denseridge as dr
    >>> x = dr.Streams(seed=0, unit=0)("predictors").standard_normal((250, 8))
    >>> dr.Predictors(x[:50], test_x=x[50:]).test_x.shape
    (200, 8)
    """

    x: Array
    test_x: Array


@dataclass
class Sample:
    """The result of a process's second stage: the response and the true values behind it.

    Parameters
    ----------
    y : array of shape (n,)
        The training response.
    mean : array of shape (n,)
        Its regression means μ: the response without its noise.
    test_mean : float or array of shape (m,)
        μ at the test point, or at each row of the test set.
    lags : array of shape (n, q), optional
        Columns that estimators do not penalise, such as the lags of `y`, latest first.
    test_lags : array of shape (q,) or (m, q), optional
        Those of the test point or test set.
    law : object, optional
        The distribution of a single test point conditional on all earlier data, if it is normal:
        `expected_x`, `expected_mean`, and `variance(coef)`, the variance of μ - x'coef. It gives
        affine fits an exact `test_risk` and exact statistics of the test loss. Analysis tests it
        against the realised losses, and uses those instead if it is rejected.
    facts : mapping, optional
        Values passed to measures but not to estimators, such as true parameters.
    extras : mapping, optional
        Auxiliary data for estimators, such as a validation set or clusters. It is passed to each
        `solve` that has a parameter `extras`.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> mean = np.array([0.0, 1.0, 2.0])
    >>> dr.Sample(mean + 0.1, mean, test_mean=3.0, facts={"slope": 1.0}).facts
    {'slope': 1.0}
    """

    y: Array
    mean: Array
    test_mean: float | Array
    lags: Array | None = None
    test_lags: Array | None = None
    law: GaussianTestPoint | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    extras: Mapping[str, Any] = field(default_factory=dict, kw_only=True)


class Process(Protocol):
    """A data-generating process with two stages, each a pure function of its arguments.

    A process may also define `shape`, the (n, p, q) of a sample, and `response_fields`, the names
    of the settings that `predictors` does not read. Cells that differ only in those settings share
    a design.
    """

    def predictors(self, streams: Streams) -> Predictors: ...

    def response(self, predictors: Any, streams: Streams) -> Sample: ...


@dataclass
class Truth:
    """The estimators' inputs and the true values for one cell at one replication or date.

    A measure receives it with the `Fit`. Its arrays are read-only.

    Attributes
    ----------
    design : Design
        The training predictors.
    y : array of shape (n,)
        The training response.
    lags : array of shape (n, q)
        Its lags, latest first. Without lags q is 0.
    mean : array of shape (n,)
        The regression means μ of the training rows. In a backtest, the observed values.
    test_x : array of shape (p,) or (m, p)
        The predictors of the test point or test set.
    test_lags : array of shape (q,) or (m, q)
        Their lags.
    test_mean : float or array of shape (m,)
        Their μ. In a backtest, the observed value.
    law : object or None
        The normal distribution of the test point, if the process provides it. See `Sample`.
    facts : mapping
        The sample's facts. The factor process provides `tau2`, `sigma2`, `phi`, `theta`, `beta`,
        `support` and its `predictors`; the linear process `sigma2`, `coef` and `support`.
    extras : mapping
        The sample's auxiliary data for estimators.

    Examples
    --------
    >>> def largest_error(fit, truth):
    ...     errors = truth.mean - fit.fitted(truth.design, truth.lags)
    ...     return {"largest_error": abs(errors).max()}
    """

    design: Design
    y: Array
    lags: Array
    mean: Array
    test_x: Array
    test_lags: Array
    test_mean: float | Array
    law: GaussianTestPoint | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    extras: Mapping[str, Any] = field(default_factory=dict, kw_only=True)


Measure = Callable[[Fit, Truth], Mapping[str, Any]]
