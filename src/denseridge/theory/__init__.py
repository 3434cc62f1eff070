"""The theory of He (2024): optimal penalties, and the losses of spectral estimators."""

from denseridge.linalg.shrinkage import shrinker
from denseridge.theory.finite_sample import SampleSpectrum, degrees_of_freedom
from denseridge.theory.limits import spectral_limit
from denseridge.theory.losses import Losses
from denseridge.theory.marchenko_pastur import MarchenkoPastur
from denseridge.theory.penalties import diverging_penalty, optimal_penalty, preliminary_penalty
from denseridge.theory.silverstein import ridge_limit

__all__ = [
    "Losses",
    "MarchenkoPastur",
    "SampleSpectrum",
    "degrees_of_freedom",
    "diverging_penalty",
    "optimal_penalty",
    "preliminary_penalty",
    "ridge_limit",
    "shrinker",
    "spectral_limit",
]
