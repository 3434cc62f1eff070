"""The settings of tables and plots, for every study type."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from denseridge.core.settings_errors import convert_validation_error

LATEX_LABEL_PATTERN = r"[A-Za-z0-9:._-]*"


def _make_union_validator(error_message: str) -> WrapValidator:
    """Return a validator that reports `error_message` in place of one error per union member."""

    def validate_union(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(error_message) from None

    return WrapValidator(validate_union)


Statistic = Annotated[
    Literal["mean", "median", "sd", "rmse"]
    | Annotated[float, Field(gt=0, lt=1)]
    | Callable[..., Any],
    _make_union_validator(
        "it must be mean, median, sd, rmse, a quantile between 0 and 1, or a function"
    ),
]
BestChoice = Literal["auto", "lowest", "highest", "none"] | float
ErrorStyle = Literal["auto", "parentheses", "plus_minus", "none"]
Probability = Annotated[float, Field(gt=0, lt=1)]
Label = bool | int | float | str
# An estimator's label, or the values of any dimensions.
Reference = str | dict[str, Label]


def ensure_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _validate_columns(names: list[str]) -> list[str]:
    if len(names) not in (1, 2) or len(set(names)) < len(names):
        raise ValueError("it must be one dimension, or two distinct ones for a two-level header")
    return names


def _validate_latex_label(label: str) -> str:
    if not re.fullmatch(LATEX_LABEL_PATTERN, label):
        raise ValueError("it must contain only letters, digits and : . _ -")
    return label


class SpecModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class MeasureSpec(SpecModel):
    name: str
    statistic: Statistic | None = None
    label: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @property
    def display_name(self) -> str:
        return self.label or self.name.replace("_", " ")


class ViewSpec(SpecModel):
    """The settings that tables and panels share, which select the numbers to show."""

    title: str | None = None
    measures: Annotated[list[MeasureSpec], BeforeValidator(ensure_list)] = []
    statistic: Statistic | None = None
    estimators: Annotated[list[str], BeforeValidator(ensure_list)] = []
    select: dict[str, Annotated[list[Label], BeforeValidator(ensure_list)]] = {}
    ratio_to: Reference | None = None
    difference_from: Reference | None = None
    tex: dict[str, str] = {}

    @model_validator(mode="after")
    def _check_single_contrast(self) -> Self:
        if self.ratio_to is not None and self.difference_from is not None:
            raise ValueError("set ratio_to or difference_from, not both")
        return self

    @property
    def selection(self) -> dict[str, list[Any]]:
        return {**self.select, **({"estimator": self.estimators} if self.estimators else {})}


class TableSpec(ViewSpec):
    kind: str = "summary"
    columns: Annotated[
        list[str], BeforeValidator(ensure_list), AfterValidator(_validate_columns)
    ] = ["estimator"]
    best: Annotated[
        BestChoice,
        _make_union_validator("it must be auto, lowest, highest, none or a nominal value"),
    ] = "auto"
    errors: ErrorStyle = "auto"
    caption: str = ""
    label: Annotated[str, AfterValidator(_validate_latex_label)] = ""
    digits: Annotated[int, Field(ge=0, le=12)] | None = None
    terminal: bool = True


class PanelSpec(ViewSpec):
    kind: str = "lines"
    x: str | None = None
    y: str | None = None
    row: Annotated[list[str], BeforeValidator(ensure_list)] = []
    col: Annotated[list[str], BeforeValidator(ensure_list)] = []
    along: str | None = None
    lines: Annotated[list[str], BeforeValidator(ensure_list)] = []
    change: Literal["difference", "ratio"] | None = None
    bands: bool = True
    mark_minimum: bool = False
    reference_line: float | None = None
    x_label: str | None = None
    y_label: str | None = None
    log_x: bool = False
    log_y: bool = False
    share_axes: bool = True

    @model_validator(mode="after")
    def _check_single_reference(self) -> Self:
        if self.change and (self.ratio_to is not None or self.difference_from is not None):
            raise ValueError("change cannot be combined with ratio_to or difference_from")
        return self

    @model_validator(mode="after")
    def _check_dimension_roles(self) -> Self:
        names = [self.x, self.y, *self.row, *self.col, *self.lines]
        checked_names = filter(None, [self.y, *self.row, *self.col])
        if repeated_names := [name for name in checked_names if names.count(name) > 1]:
            raise ValueError(
                f"x, y, row, col and lines must be distinct, got '{repeated_names[0]}' twice"
            )
        if self.y is not None and self.kind not in ("heatmap", "lollipop"):
            raise ValueError(
                f"y applies to the kinds heatmap and lollipop, got kind='{self.kind}'. "
                "Choose what is plotted with measures"
            )
        return self


class PlotSpec(SpecModel):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$")] = "plot"
    title: str | None = None
    columns: Annotated[int, Field(ge=1)] | None = None
    panels: Annotated[list[PanelSpec], Field(min_length=1)] = [PanelSpec()]


SpecT = TypeVar("SpecT", bound=SpecModel)


def parse_spec(model: type[SpecT], settings: Any, path: str = "") -> SpecT:
    """Validate `settings` against `model`. Raise InputError for the first invalid setting."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise convert_validation_error(error, path, model) from None
