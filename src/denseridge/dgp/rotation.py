"""The orthogonal matrix Γ."""

from typing import Self

import numpy as np

from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel
from denseridge.linalg.reflections import Reflections


class Rotation:
    """Γ = QD, where Q is a product of reflections and D is a diagonal matrix of signs."""

    def __init__(self, reflections: Reflections, signs: Array) -> None:
        self.reflections, self.signs = reflections, signs

    @classmethod
    def create_identity(cls, p: int) -> Self:
        return cls(Reflections.create_identity(), np.ones(p))

    @classmethod
    def draw_haar(cls, rng: np.random.Generator, p: int) -> Self:
        """Draw Γ uniformly from the orthogonal group.

        The reflections are drawn directly (Stewart 1980), which avoids a QR decomposition.
        """
        vectors, scales, signs = _build_reflections(rng.standard_normal(p * (p + 1) // 2), p)
        return cls(Reflections(vectors, scales), signs)

    def apply_to_rows(self, rows: Array, *, transpose: bool = False) -> Array:
        """Return Γr for each row r, or Γ'r if `transpose` is true."""
        if transpose:
            return self.reflections.apply_to_rows(rows, transpose=True) * self.signs
        return self.reflections.apply_in_place(np.multiply(rows, self.signs, order="C"), False)


@kernel
def _build_reflections(normals: Array, p: int) -> tuple[Array, Array, Array]:
    """Return the Householder vectors, scales and signs of a Gaussian matrix's QR decomposition.

    Each successive column is an independent Gaussian vector, taken from `normals`.
    """
    vectors, scales, signs = np.zeros((p, p)), np.empty(p), np.empty(p)
    start = 0
    for i in range(p):
        column, row = normals[start : start + p - i], vectors[i, i:]
        start += p - i
        squared_norm = 0.0
        for j in range(len(column)):
            squared_norm += column[j] * column[j]
        signs[i] = -1.0 if column[0] > 0 else 1.0
        diagonal = signs[i] * np.sqrt(squared_norm)
        scales[i] = 1.0 - column[0] / diagonal
        factor = 1.0 / (column[0] - diagonal)
        for j in range(len(column)):
            row[j] = column[j] * factor
    return vectors, scales, signs
