"""Clipping and standardization of a training sample's columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from denseridge.data import outlier_bounds
from denseridge.data.cleaning import OUTLIER_IQRS
from denseridge.linalg.arrays import Array

# A column is constant, up to rounding error, if its range is below this fraction of its magnitude.
_ROUNDING_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Scaling:
    """The clip bounds, mean and standard deviation of each column of a training sample.

    A constant column has `is_varying` false and a `scale` of 1.
    """

    is_varying: NDArray[np.bool_]
    lower_bounds: Array
    upper_bounds: Array
    mean: Array
    scale: Array

    def transform(self, values: Array) -> Array:
        """Return `values` clipped and standardized, with missing values imputed by the mean."""
        centred = np.clip(values, self.lower_bounds, self.upper_bounds) - self.mean
        centred[np.isnan(centred)] = 0.0
        return centred / self.scale


def compute_scaling(values: Array, iqrs: float | None) -> Scaling:
    """Return the scaling of `values`, clipped at `iqrs` interquartile ranges unless it is None."""
    minima, maxima = np.fmin.reduce(values), np.fmax.reduce(values)
    is_varying = maxima - minima > _ROUNDING_TOLERANCE * np.maximum(-minima, maxima)
    high = np.full(values.shape[1], np.inf)
    low, high = (-high, high) if iqrs is None else compute_clip_bounds(values, iqrs)
    values = np.clip(values, low, high)
    is_missing = np.isnan(values)
    counts = np.maximum(len(values) - is_missing.sum(axis=0), 1)
    values[is_missing] = 0.0
    mean = values.sum(axis=0) / counts
    values -= mean
    values[is_missing] = 0.0
    scale = np.sqrt(np.einsum("ij,ij->j", values, values) / counts)
    return Scaling(is_varying, low, high, mean, np.where(is_varying, scale, 1.0))


def compute_clip_bounds(values: Array, iqrs: float = OUTLIER_IQRS) -> tuple[Array, Array]:
    """Return the lower and upper clip bound of each column.

    A column whose quartiles coincide, such as a dummy variable, is bounded by its range.
    """
    low, high = outlier_bounds(values, iqrs)
    if (is_unbounded := np.isinf(low)).any():
        low[is_unbounded] = np.fmin.reduce(values[:, is_unbounded])
        high[is_unbounded] = np.fmax.reduce(values[:, is_unbounded])
    return low, high
