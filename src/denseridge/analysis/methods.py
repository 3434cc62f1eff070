"""The base class of the mixins that make up `cube.dr`."""

import warnings
from abc import ABC, abstractmethod

import xarray as xr

from denseridge.analysis.dimensions import XarrayT
from denseridge.analysis.results import Results


class AccessorBase(ABC):
    def __init__(self, cube: xr.Dataset) -> None:
        self._cube = cube

    @property
    @abstractmethod
    def _results(self) -> Results: ...

    def _squeeze_scalar_dims(self, data: XarrayT) -> XarrayT:
        """Drop the dimensions of `data` that are scalar coordinates in the user's cube."""
        scalar_coords = [name for name, values in self._cube.coords.items() if values.ndim == 0]
        names = (f"grid_{name}" if f"grid_{name}" in data.dims else name for name in scalar_coords)
        return data.squeeze([name for name in names if name in data.dims])

    def _emit_warning(self, message: str) -> None:
        if message:
            warnings.warn(message, stacklevel=4)
