"""A published table: its numbers, their tolerances and the text that describes the comparison."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pandas as pd

from denseridge.analysis.view_specs import Statistic

SE_TOLERANCE_FACTOR = 3
_MIN_REPLICATIONS = 30


@dataclass(frozen=True)
class PublishedTable:
    """A built-in published table, or one from a user's CSV file.

    Attributes
    ----------
    title : str
        The citation or file name.
    key_columns : sequence of str
        The columns that identify a cell and an estimator.
    values : pandas.DataFrame
        One row per number, with the key columns, `measure`, `published` and `tolerance`. If there
        is a column `published_se`, both sides' standard errors widen the tolerance.
    statistic : str or float, optional
        The statistic that the table reports. By default it is that of each measure.
    deviation_type : {"difference", "ratio"}
        How a computed number is compared with the published one.
    is_relative : bool
        Whether the numbers are ratios to a benchmark, and must be rescaled to the study's.
    replications : int
        The article's replication count. A smaller study is also allowed its Monte Carlo error.
    min_replications : int
        The count below which the verdict is "too few replications".
    report_unmatched : bool
        Whether notes list the published numbers that the study does not have.
    ignored_columns : sequence of str
        The file's text columns that are not axes of the study.
    tolerance_note : str
        Text that follows the count of numbers within tolerance, on the same line.
    notes : sequence of str
        Further notes below the verdict table.
    columns : mapping
        The estimator label for each of the article's columns, in the article's order.
    layout_notes : sequence of str
        Notes below the table that has the article's layout.
    format_findings : callable
        Returns notes about a comparison that includes all of `columns`.
    """

    title: str
    key_columns: Sequence[str]
    values: pd.DataFrame
    statistic: Statistic | None = None
    deviation_type: Literal["difference", "ratio"] = "difference"
    is_relative: bool = False
    replications: int = 0
    min_replications: int = _MIN_REPLICATIONS
    report_unmatched: bool = False
    ignored_columns: Sequence[str] = ()
    tolerance_note: str = ""
    notes: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    layout_notes: Sequence[str] = ()
    format_findings: Callable[[pd.DataFrame], list[str]] = lambda comparison: []

    @classmethod
    def from_stored(cls, stored_table: Mapping[str, Any]) -> Self:
        """Convert the result of `read_published_table`, whose fixed tolerance is its rounding."""
        values = pd.DataFrame(stored_table["numbers"]).astype({"published_se": float})
        return cls(
            title=stored_table["name"],
            key_columns=stored_table["keys"],
            values=values.rename(columns={"rounding": "tolerance"}),
            report_unmatched=True,
            ignored_columns=stored_table.get("ignored", []),
            notes=[
                f"Tolerance: {SE_TOLERANCE_FACTOR} standard errors of the difference, plus the "
                "rounding of the published number."
            ],
        )
