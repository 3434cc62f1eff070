"""The `Estimate` that a method may return, and the metadata that an output may declare."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any, Final, Literal, Self, TypeVar

from numpy.typing import ArrayLike

Role = Literal["estimate", "se", "df", "lower", "upper", "p_value", "truth", "level", "null"]
# The outputs that are computed from the law that a process declares.
LAW_VARIABLES = ("test_bias", "test_variance", "test_risk")
CallableT = TypeVar("CallableT", bound=Callable[..., Any])


@dataclass(frozen=True)
class Output:
    """Metadata that tells tables and plots how to treat one variable of the cube.

    The cube stores it in the attributes of that variable.

    Parameters
    ----------
    statistic : {"mean", "median"}, optional
        The summary statistic, which overrides the experiment's. Booleans always use "mean".
    better : {"lower", "higher"}, optional
        The direction in which values are better. Tables use it to mark the best estimator, and
        by default mark none.
    nominal : float, optional
        A target value, such as a nominal coverage. The estimator closest to it is the best.
    description : str, optional
        The text of a note under each table that shows the variable.
    dimension : str, optional
        The name of the extra dimension of a vector output. The default is NAME_index.
    role, parameter : str, optional
        Set on the variables that store an `Estimate`. `role` identifies the component ("estimate",
        "se", "df", "lower", "upper", "p_value", "truth", "level" or "null"), and `parameter` names
        the parameter.

    Examples
    --------
    >>> import denseridge as dr
    >>> dr.Output(statistic="mean", nominal=0.95).nominal
    0.95
    """

    statistic: Literal["mean", "median"] | None = None
    better: Literal["lower", "higher"] | None = None
    nominal: float | None = None
    description: str | None = None
    dimension: str | None = None
    role: Role | None = None
    parameter: str | None = None

    def __post_init__(self) -> None:
        if self.statistic not in (None, "mean", "median"):
            raise ValueError(f"statistic must be 'mean' or 'median', got {self.statistic!r}.")
        if self.better not in (None, "lower", "higher"):
            raise ValueError(f"better must be 'lower' or 'higher', got {self.better!r}.")

    @property
    def attrs(self) -> dict[str, Any]:
        """The fields that are not None, as the attributes of a cube's variable."""
        return {name: value for name, value in vars(self).items() if value is not None}

    @classmethod
    def of(cls, attrs: Mapping[Any, Any]) -> Self:
        """Return the `Output` that is stored in the attributes of a cube's variable.

        Parameters
        ----------
        attrs : mapping
            The variable's attributes.
        """
        return cls(
            **{field.name: attrs[field.name] for field in fields(cls) if field.name in attrs}
        )


def declares(**outputs: Output) -> Callable[[CallableT], CallableT]:
    """Return a decorator that declares the outputs of a measure, method or estimator class.

    Parameters
    ----------
    **outputs : Output
        The metadata of each output, by name. Undeclared outputs get the defaults.

    Examples
    --------
    >>> import denseridge as dr
    >>> @dr.declares(absolute_loss=dr.Output(better="lower"))
    ... def absolute_loss(fit, truth):
    ...     return {"absolute_loss": abs(truth.mean - fit.predict(truth.design.X)).mean()}
    """

    def attach_outputs(target: CallableT) -> CallableT:
        target.declared_outputs = get_declared_outputs(target) | outputs  # type: ignore[attr-defined]
        return target

    return attach_outputs


def get_declared_outputs(target: Any) -> dict[str, Output]:
    """Return the outputs that `declares` attached to `target`.

    `target` is a function, a class, an instance, or a `functools.partial` of one.
    """
    return dict(getattr(getattr(target, "func", target), "declared_outputs", {}))


class NotApplicable(Enum):
    """The type of `NOT_APPLICABLE`, which a method returns where it has no value.

    As a result or as one output, it is stored as NaN, without a failure or a warning.

    Examples
    --------
    >>> import denseridge as dr
    >>> def estimate_variance(data):
    ...     return data.var(ddof=1) if len(data) > 1 else dr.NOT_APPLICABLE
    """

    NOT_APPLICABLE = "not applicable"

    def __repr__(self) -> str:
        return self.name


NOT_APPLICABLE: Final = NotApplicable.NOT_APPLICABLE


@dataclass(slots=True)
class Estimate:
    """A method's estimate of a parameter, with the uncertainty that the method reports.

    Each component is a number, or a vector with one entry per parameter. The labels of a Series
    or a dict name the parameters, and components and true values are matched by label.

    Parameters
    ----------
    value : float, array or Series, optional
        The estimate. It may be omitted if there is an `interval` or a `p_value`.
    se : float, array or Series, optional
        Its standard error, which gives intervals and tests at any level.
    df : float, array or Series, optional
        Degrees of freedom of Student's t. Without them, intervals and tests are normal.
    interval : (lower, upper), array or DataFrame, optional
        A confidence interval, which replaces the one computed from `se`. A DataFrame has a row
        for each parameter. An array has a row or a column for each.
    p_value : float, array or Series, optional
        The p-value of the method's test, which replaces the test of `null`.
    level : float, optional
        The nominal level of `interval`, such as 0.9. The default is the level of the analysis.
    null : float, array or Series, default 0
        The value of the parameter under the null hypothesis.

    Examples
    --------
    >>> import denseridge as dr
    >>> dr.Estimate(0.4, se=0.1, df=9).se
    0.1
    >>> dr.Estimate(1.2, interval=(0.9, 1.6), level=0.9, null=1).level
    0.9
    """

    value: ArrayLike | None = None
    se: ArrayLike | None = None
    df: ArrayLike | None = None
    interval: Any = None
    p_value: ArrayLike | None = None
    level: float | None = None
    null: ArrayLike = 0
