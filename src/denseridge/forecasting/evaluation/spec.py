"""The schema of the `analysis` section of a backtest."""

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from denseridge.analysis.spec import AnalysisSpec
from denseridge.analysis.view_specs import Label, Probability, Reference, SpecModel, ensure_list

if TYPE_CHECKING:
    from denseridge.analysis.published.source import PublishedTable

_TABLE_KINDS = ("tests", "subperiods", "targets")


def _parse_period_start(period: Any) -> datetime.date:
    import pandas as pd

    try:
        return pd.Period(str(period)).asfreq("D", "start").to_timestamp().date()
    except (ValueError, AttributeError):
        raise ValueError("it must be a period such as 2008, 2008-01 or 2008Q1") from None


class Benchmark(SpecModel):
    estimator: str = "AR"
    at: dict[str, Label] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_label(cls, value: Any) -> Any:
        return {"estimator": value} if isinstance(value, str) else value


class Combination(SpecModel):
    of: Annotated[list[Reference], BeforeValidator(ensure_list)] = Field(default_factory=list)
    method: Literal["mean", "median", "inverse_error"] = "mean"
    over: Annotated[list[str], BeforeValidator(ensure_list)] = Field(default_factory=list)
    memory: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_references(cls, value: Any) -> Any:
        return {"of": value} if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _validate_memory(self) -> Self:
        if self.memory and self.method != "inverse_error":
            raise ValueError(f"memory requires method=inverse_error, got method={self.method}")
        return self


class BacktestAnalysisSpec(AnalysisSpec):
    """Adds the keys, tables and plots of forecast evaluation, and Table 2 of He (2024)."""

    table_kinds = (*AnalysisSpec.table_kinds, *_TABLE_KINDS)
    panel_kinds = (*AnalysisSpec.panel_kinds, "forecast", "cumulative", "targets")

    combinations: dict[str, Combination] = Field(default_factory=dict)
    benchmark: Benchmark = Benchmark()
    dates: Literal["common", "own"] = "common"
    subperiods: Annotated[
        list[Annotated[datetime.date, BeforeValidator(_parse_period_start)]],
        BeforeValidator(ensure_list),
    ] = Field(default_factory=list)
    interval_level: Probability | None = None

    @model_validator(mode="after")
    def _validate_tables(self) -> Self:
        for table in self.tables or []:
            has_statistic = table.statistic or any(measure.statistic for measure in table.measures)
            if table.kind in _TABLE_KINDS and (
                has_statistic or table.ratio_to or table.difference_from
            ):
                raise ValueError(
                    f"a table with kind={table.kind} takes no statistic, ratio_to or "
                    "difference_from"
                )
        return self

    @classmethod
    def load_published_tables(cls) -> Mapping[str, "PublishedTable"]:
        from denseridge.regression.papers.tables import PUBLISHED_TABLES

        return {"table2": PUBLISHED_TABLES["table2"]}
