"""The schema of the `analysis` section of a regression study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from denseridge.analysis.spec import AnalysisSpec

if TYPE_CHECKING:
    from denseridge.analysis.published.source import PublishedTable


class RegressionAnalysisSpec(AnalysisSpec):
    """Adds the penalty plot and Table 1 of He (2024)."""

    panel_kinds = (*AnalysisSpec.panel_kinds, "penalty")

    @classmethod
    def load_published_tables(cls) -> Mapping[str, "PublishedTable"]:
        from denseridge.regression.papers.tables import PUBLISHED_TABLES

        return {"table1": PUBLISHED_TABLES["table1"]}
