"""The registry of study types. Its import paths are resolved on first use.

A config selects a driver, which runs the study. A stored study type selects the class that
analyses its cube. These are separate because two drivers can store the same type.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class StudyType:
    """What a stored study declares about its trials and axes."""

    name: str
    trial_dim: str  # the name of the cube's last dimension, which indexes the trials
    has_dependent_trials: bool = False  # whether consecutive trials are correlated, as dates are
    separate_axes: tuple[str, ...] = ()  # axes whose cells are never compared with each other
    trial_dtype: str = "int64"  # the NumPy dtype that a trial index is converted to

    def to_coordinate(self, trial_indices: Any) -> Any:
        """Return `trial_indices` as the values of a cube's coordinate."""
        labels = np.asarray(trial_indices).astype(self.trial_dtype)
        return labels.astype("datetime64[ns]") if labels.dtype.kind == "M" else labels

    def format_trial_index(self, trial_index: int) -> str:
        """Return `trial_index` as users type it, such as 7 or 2020-04."""
        return str(np.int64(trial_index).astype(self.trial_dtype))

    def to_json(self) -> str:
        """Return the value of a cube's attribute `kind`."""
        return json.dumps(dict(zip(_STORED_KEYS, vars(self).values(), strict=True)))

    @classmethod
    def from_attrs(cls, attrs: Mapping[Any, Any]) -> Self:
        """Read the study type from the attributes of a cube."""
        content = json.loads(attrs["kind"])
        content["separate"] = tuple(content["separate"])
        return cls(*(content[key] for key in _STORED_KEYS))


# The JSON key of each field of StudyType, in the order of the fields.
_STORED_KEYS = ("name", "unit", "dependent", "separate", "unit_type")

SIMULATION = StudyType("simulation", "replication")
INFERENCE = StudyType("inference", "replication")
BACKTEST = StudyType("backtest", "date", True, ("horizon", "target"), "datetime64[M]")
STUDY_TYPES = {study_type.name: study_type for study_type in (SIMULATION, INFERENCE, BACKTEST)}

# A config gets the first driver whose keys are all set in it.
_DRIVER_CLASSES = {
    ("generate",): "denseridge.inference.study_type:InferenceDriver",
    ("dgp", "data"): "denseridge.forecasting.panel_simulation:PanelSimulationDriver",
    ("dgp",): "denseridge.regression.study_type:SimulationDriver",
    ("data",): "denseridge.forecasting.study_type:BacktestDriver",
}
_RESULTS_CLASSES = {
    "inference": "denseridge.analysis.estimate_results:EstimateResults",
    "simulation": "denseridge.regression.results:RegressionResults",
    "backtest": "denseridge.forecasting.evaluation.results:BacktestResults",
}
_ANALYSIS_SCHEMAS = {
    "inference": "denseridge.analysis.spec:AnalysisSpec",
    "simulation": "denseridge.regression.analysis_spec:RegressionAnalysisSpec",
    "backtest": "denseridge.forecasting.evaluation.spec:BacktestAnalysisSpec",
}


def load_driver_class(config: Mapping[str, Any]) -> Any:
    """Import the `StudyDriver` that runs a validated `config`."""
    set_keys = {key for key, value in config.items() if value is not None}
    return resolve_name(next(path for keys, path in _DRIVER_CLASSES.items() if set_keys >= {*keys}))


def load_results_class(name: str) -> Any:
    """Import the `Results` subclass that analyses cubes of the study type `name`."""
    return resolve_name(_RESULTS_CLASSES[name])


def load_analysis_schema(name: str) -> Any:
    """Import the model of the `analysis` section for the study type `name`."""
    return resolve_name(_ANALYSIS_SCHEMAS[name])
