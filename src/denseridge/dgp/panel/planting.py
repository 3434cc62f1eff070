"""Simulated signals and errors with a known structure, in the contrasts of a `PanelModel`."""

import numpy as np

from denseridge.dgp.panel.model import PanelModel, apply_random_signs
from denseridge.linalg.arrays import Array


def count_sparse_terms(model: PanelModel) -> int:
    """Return the number of terms in a sparse signal: a tenth of the predictors, from 1 to 5."""
    return min(max(model.design.p // 10, 1), 5)


def draw_dense_signals(model: PanelModel, rng: np.random.Generator, draw_count: int) -> Array:
    """Draw `draw_count` signals of variance 1, one per row, from independent normal β."""
    return _compute_signals(model, rng.standard_normal((draw_count, model.design.p)))


def draw_sparse_signals(model: PanelModel, rng: np.random.Generator, draw_count: int) -> Array:
    """Draw `draw_count` signals of variance 1, one per row, from a few terms of equal variance.

    Terms of unequal variance would appear even sparser.
    """
    design = model.design
    support = np.tile(np.arange(design.p) < count_sparse_terms(model), (draw_count, 1))
    coefficients = apply_random_signs(rng, design.variances**-0.5, draw_count)
    return _compute_signals(model, coefficients * rng.permuted(support, axis=1))


def draw_errors(
    model: PanelModel, rng: np.random.Generator, magnitudes: Array, draw_count: int
) -> Array:
    """Draw rows of error contrasts of variance 1, from randomly signed `magnitudes`."""
    return apply_random_signs(rng, magnitudes, draw_count) @ model.contrasts


def _compute_signals(model: PanelModel, betas: Array) -> Array:
    return model.scale_coefficients(betas, 1.0) @ model.design.X.T
