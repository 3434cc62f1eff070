"""Parameters fitted by `denseridge calibrate`."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from denseridge.dgp.component import Component
from denseridge.errors import InputError
from denseridge.linalg.arrays import Array

_DEFAULT_CALIBRATION_PATH = Path(__file__).with_name("fred_md_2021_09.json")


@dataclass(frozen=True)
class Calibration:
    var_coefficients: Array  # lags × r × r
    innovation_covariance: Array
    loading_mean: Array
    loading_covariance: Array


def read_calibration(path: Path) -> Calibration:
    """Read the calibration file at `path`. Raise InputError if it is unreadable or invalid."""
    try:
        document = json.loads(path.read_bytes())
        calibration = Calibration(
            *(np.array(document[name], float) for name in Calibration.__match_args__)
        )
        r = len(calibration.loading_mean)
        shapes = calibration.innovation_covariance.shape, calibration.loading_covariance.shape
        if {calibration.var_coefficients.shape[1:], *shapes} != {(r, r)}:
            raise ValueError(f"its matrices must be {r}×{r}, to match loading_mean")
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"Cannot use the calibration {path}: {error!r}") from error
    return calibration


class Calibrated(Component):
    """A component whose parameters come from the file `calibration`.

    `denseridge calibrate` writes such files. The default is the fit to FRED-MD of 2021-09.
    """

    calibration: Path | None = None

    @cached_property
    def fitted(self) -> Calibration:
        return read_calibration(self.calibration or _DEFAULT_CALIBRATION_PATH)
