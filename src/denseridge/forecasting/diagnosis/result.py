"""The result of `diagnose`, and its text form."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from denseridge.dgp.panel.strength import SIGNIFICANCE_LEVEL, TARGET_POWER
from denseridge.forecasting.diagnosis.sparsity_test import Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADLINES = {
    "none": "no signal beyond the factors",
    "dense": "the signal beyond the factors looks dense",
    "intermediate": "the signal beyond the factors lies between dense and sparse",
    "sparse": "the signal beyond the factors looks sparse",
    "undecided": "undecided. This sample cannot tell whether there is a signal",
}
_METHOD_LABELS = {
    "ridge": ("ridge (fadrr)", "the LASSO's"),
    "lasso": ("the LASSO (ks2011)", "ridge's"),
}


@dataclass(frozen=True)
class Diagnosis:
    """The result of `diagnose`. Printing it gives the conclusion in words.

    Attributes
    ----------
    target : str
        The series explained.
    verdict : {"none", "dense", "intermediate", "sparse", "undecided"}
        The shape of the signal beyond the factors.
    signal_to_noise : float
        The variance of that signal divided by the error variance.
    interval : (float, float or None)
        Its confidence interval. The upper bound is None if it is infinite.
    level : float
        The interval's level.
    p_value : float
        The p-value of the null hypothesis that there is no such signal.
    detectable : float or None
        The signal-to-noise ratio at which the 5% test has 80% power. None if there is none.
    favours : {"ridge", "lasso", "factors"} or None
        The method that the verdict favours. None if it is undecided.
    advantage : float or None
        The fraction by which the cross-validated error of ridge or the LASSO is below the other's.
        If the favoured method has the larger error in this sample, it is the median over the
        planted signals of the verdict's shape.
    ridge_error, lasso_error : float
        The cross-validated squared errors, relative to that of the lags and factors alone.
    p_dense, p_sparse : float or None
        The p-values of the null hypotheses that the signal is dense, and that it is sparse. None
        if no signal was detected.
    separation : float or None
        How well this sample discriminates the two shapes: the AUC, from 0.5 (not at all) to 1.
    sparse_terms : int
        The number of terms in the sparse signals that were planted.
    start, end : str
        The target's first and last period.
    periods, predictors, lags, n_factors : int
        The sizes of the model.
    notes : list of str
        Notes and warnings about the data.
    comparison : Comparison or None
        The log ratios of the LASSO's error to ridge's: `observed`, and those of the planted `dense`
        and `sparse` signals. None if no signal was detected. It is not in the JSON.

    Examples
    --------
    >>> import numpy as np, pandas as pd, denseridge as dr
    >>> months = pd.period_range("2015-01", periods=60, freq="M")
    >>> noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 9)), months).add_prefix("x")
    >>> diagnosis = dr.diagnose(noise, "x0")
    >>> diagnosis.verdict, diagnosis.favours
    ('undecided', None)
    """

    target: str
    verdict: str
    signal_to_noise: float
    interval: tuple[float, float | None]
    level: float
    p_value: float
    detectable: float | None
    favours: str | None
    advantage: float | None
    ridge_error: float
    lasso_error: float
    p_dense: float | None
    p_sparse: float | None
    separation: float | None
    sparse_terms: int
    start: str
    end: str
    periods: int
    predictors: int
    lags: int
    n_factors: int
    notes: list[str]
    comparison: Comparison | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, as `--json` prints them."""
        return {
            attribute.name: getattr(self, attribute.name)
            for attribute in fields(self)
            if attribute.repr
        }

    def plot(self) -> "Figure":
        """Plot the signal's strength, and its error ratio among those of the planted signals."""
        from denseridge.forecasting.diagnosis.plot import plot_diagnosis

        return plot_diagnosis(self)

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        if self.verdict == "undecided" and self.comparison is not None:
            return f"{self.target}: undecided. There is a signal, but it may be dense or sparse."
        return f"{self.target}: {_HEADLINES[self.verdict]}."

    def paragraphs(self) -> list[str]:
        """Return one paragraph each on the verdict, the strength, the shape and the method."""
        return [
            self.headline,
            self._describe_strength(),
            self._describe_sparsity(),
            self._describe_preferred_method(),
        ]

    def __str__(self) -> str:
        return "\n\n".join([*self.paragraphs(), "\n".join(self.notes)])

    def _describe_strength(self) -> str:
        lower, upper = self.interval
        interval_text = f"from {lower:.2f} up" if upper is None else f"{lower:.2f} to {upper:.2f}"
        test_outcome = "finds a signal" if self.p_value <= SIGNIFICANCE_LEVEL else "finds no signal"
        return (
            f"Strength: over {self.periods} periods, beyond {self.lags} lag(s) and "
            f"{self.n_factors} factor(s), the signal-to-noise ratio is {self.signal_to_noise:.2f} "
            f"({self.level:.0%} interval {interval_text}). "
            f"The test {test_outcome} (p = {self.p_value:.2g})."
        )

    def _describe_sparsity(self) -> str:
        if self.comparison is None:
            if self.detectable is None:
                return "Shape: none to judge, but the test could miss a signal of any strength."
            text = (
                f"The test finds a ratio of {self.detectable:.2f} in {TARGET_POWER:.0%} of samples"
            )
            caveat = "" if self.verdict == "none" else ", and often misses weaker signals"
            return f"Shape: none to judge. {text}{caveat}."
        verdict_texts = {
            "dense": "this is like the dense ones and unlike the sparse ones",
            "sparse": "this is like the sparse ones and unlike the dense ones",
            "intermediate": "this lies between the two shapes",
            "undecided": "this could be either shape",
        }
        return (
            f"Shape: in cross-validation ridge leaves {self.ridge_error:.1%} of the squared error "
            f"of the lags and factors, and the LASSO {self.lasso_error:.1%}. Among signals of this "
            f"strength planted on the same predictors, {verdict_texts[self.verdict]} "
            f"(p = {self.p_dense:.2g} for all {self.predictors} terms, p = {self.p_sparse:.2g} "
            f"for {self.sparse_terms})."
        )

    def _describe_preferred_method(self) -> str:
        if self.favours is None:
            return "Method: no favourite. experiment=panel shows what each costs under each shape."
        if self.favours == "factors":
            return "Method: the lags and factors (pcr) are enough."
        method, other_method = _METHOD_LABELS[self.favours]
        has_lower_error = (self.ridge_error < self.lasso_error) == (self.favours == "ridge")
        qualifier = (
            "here" if has_lower_error else f"on typical {self.verdict} signals, though not here"
        )
        return (
            f"Method: {method}. Its squared error, noise included, is {self.advantage:.1%} below "
            f"{other_method} {qualifier}."
        )
