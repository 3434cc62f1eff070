"""Monthly and quarterly panels: reading, downloading, transforming and cleaning."""

from denseridge.data.calibration import calibrate
from denseridge.data.cleaning import fill_by_em, find_outliers, outlier_bounds
from denseridge.data.download import PAPER_SHA256, PAPER_VINTAGE, fetch
from denseridge.data.panel import Panel
from denseridge.data.reader import read_panel
from denseridge.data.settings import ReaderSettings
from denseridge.data.transforms import drop_lost_periods, transform, transform_series
from denseridge.data.trend import plainly_trends

__all__ = [
    "PAPER_SHA256",
    "PAPER_VINTAGE",
    "Panel",
    "ReaderSettings",
    "calibrate",
    "drop_lost_periods",
    "fetch",
    "fill_by_em",
    "find_outliers",
    "outlier_bounds",
    "plainly_trends",
    "read_panel",
    "transform",
    "transform_series",
]
