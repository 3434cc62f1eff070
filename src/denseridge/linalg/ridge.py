"""Ridge regression on a design. Penalties are in the scale of He (2024): X'X + nγI.

`controls` are orthonormal, centred rows that are never penalised. `y` is a centred response vector,
or a matrix with one response per row, in which case results also have one row per response.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from denseridge.linalg import tridiagonal
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design
from denseridge.linalg.spectrum import Spectrum
from denseridge.linalg.subsample import MAX_SEARCH_CONDITION, Fold

GRID_SIZE = 100
_GRID_STEPS = np.arange(GRID_SIZE) / (GRID_SIZE - 1)
# With more validation rows per response, it is cheaper to map the solutions to coefficients than to
# embed the rows.
_MAX_EMBEDDED_ROWS = 200


def build_penalty_grid(design: Design) -> Array:
    """Return ascending, log-spaced penalties.

    They range from negligible for the column of smallest variance to dominant for all columns.
    """
    variances = design.variances[design.variances > 0]
    if len(variances) == 0:
        return np.ones(1)
    total_variance = float(variances.sum())
    # γ* = (p/n)σ²/τ², at a signal-to-noise ratio of 1000.
    required_min_penalty = 1e-3 * float(variances.min()) * len(variances) / design.size
    min_penalty = max(required_min_penalty, 1e-14 * total_variance)
    max_penalty = 10**2.5 * total_variance / min(design.size - 1, len(variances))
    grid = min_penalty * (max_penalty / min_penalty) ** _GRID_STEPS
    if required_min_penalty == min_penalty:
        return grid
    # Extra points cover columns of much smaller scale, so that the main grid stays dense.
    extra_steps = (np.log(min_penalty) - np.log(required_min_penalty)) / np.log(grid[1] / grid[0])
    extra_count = min(int(extra_steps) + 1, GRID_SIZE)
    return np.append(
        np.geomspace(required_min_penalty, min_penalty, extra_count, endpoint=False), grid
    )


class Ridge:
    """Solves (3.4) of He (2024) at any penalty, from a spectrum of X shared by all responses."""

    def __init__(self, design: Design, y: Array, controls: Array) -> None:
        self._full_sample = design.full_sample
        self._is_single_response = y.ndim == 1
        self._control_count = len(controls)
        self._targets = np.concatenate([controls, y.reshape(-1, design.n)])
        self._projections: dict[Spectrum, tuple[Array, Array]] = {}

    def compute_control_weights(self, penalty: float) -> Array:
        """Return the coefficients of the controls, without computing β."""
        shift = self._full_sample.size * penalty
        weights = self._solve_reduced(self._full_sample.select_spectrum(shift), shift)[1]
        return weights[0] if self._is_single_response else weights

    def fit(self, penalty: Any) -> tuple[Array, Array]:
        """Return β and the controls' coefficients. `penalty` may have one entry per response."""
        shift = self._full_sample.size * penalty
        spectrum = self._full_sample.select_spectrum(
            shift if self._is_single_response else np.min(shift)
        )
        reduced_solution, weights = self._solve_reduced(spectrum, shift)
        coef = spectrum.compute_coefficients(reduced_solution)
        return (coef[0], weights[0]) if self._is_single_response else (coef, weights)

    def _solve_reduced(self, spectrum: Spectrum, shift: Any) -> tuple[Array, Array]:
        if spectrum not in self._projections:
            projected = spectrum.project_targets(self._targets)
            complement = spectrum.compute_complement(self._targets, projected)
            self._projections[spectrum] = (
                projected,
                complement.dot(complement[: self._control_count].T),
            )
        shifts = np.empty(len(self._targets) - self._control_count)
        shifts[:] = shift
        return tridiagonal.solve_with_controls(
            spectrum.diagonal,
            spectrum.off_diagonal,
            shifts,
            *self._projections[spectrum],
            spectrum.is_dual,
        )


def compute_coefficients(design: Design, y: Array, controls: Array, penalty: float) -> Array:
    """Return β of equation (3.4) of He (2024)."""
    return Ridge(design, y, controls).fit(penalty)[0]


class CrossValidation:
    """Evaluates (2.14) of He (2024) at ascending `penalties`, reusing factorisations across y."""

    def __init__(self, folds: Sequence[Fold], penalties: Array) -> None:
        self._test_size, self._penalty_count = sum(fold.test_size for fold in folds), len(penalties)
        self._fold_systems = []
        for fold in folds:
            shifts = fold.size * penalties
            spectrum = fold.select_spectrum(shifts[0], MAX_SEARCH_CONDITION)
            system = (
                *spectrum.basis.kernel_arguments,
                spectrum.off_diagonal,
                spectrum.compute_inverse_pivots(shifts),
            )
            self._fold_systems.append((fold, fold.test, spectrum, system))

    def compute_errors(self, y: Array) -> Array:
        """Return the mean squared validation error at each penalty."""
        responses = np.array(y, ndmin=2, order="C")
        error_sums = np.zeros((len(responses), self._penalty_count))
        for fold, test, spectrum, system in self._fold_systems:
            targets = fold.centre_targets(responses)
            if len(test) <= _MAX_EMBEDDED_ROWS * len(targets):
                rhs = spectrum.compute_unreflected_coordinates(targets)
                embedding = fold.get_embedding(spectrum)
                tridiagonal.add_squared_errors(error_sums, rhs, targets, test, embedding, *system)
                continue
            solutions = tridiagonal.solve_shifted(*system[2:], spectrum.project_targets(targets))
            for row, reduced_solution in enumerate(solutions):
                errors = spectrum.predict_rows(reduced_solution.T, test)
                errors -= targets[row, test]
                error_sums[row] += np.einsum("ij,ij->i", errors, errors)
        error_sums /= self._test_size
        return error_sums[0] if y.ndim == 1 else error_sums


def compute_restricted_deviance(
    design: Design, y: Array, controls: Array, penalties: Array
) -> Array:
    """Return -2 log restricted likelihood, up to a constant, at each of the ascending penalties.

    At penalty γ, β is distributed as N(0, σ²/(nγ)·I).
    """
    shifts = design.size * penalties
    spectrum = design.full_sample.select_spectrum(shifts[0], MAX_SEARCH_CONDITION)
    targets = np.concatenate([controls, y[None]])
    projected = spectrum.project_targets(targets)
    inverse_pivots = spectrum.compute_inverse_pivots(shifts)
    quadratic = projected @ tridiagonal.solve_shifted(
        spectrum.off_diagonal, inverse_pivots, projected
    )
    products = spectrum.compute_residual_products(
        targets, projected, quadratic.transpose(2, 0, 1), shifts
    )
    control_products, cross_products = products[:, :-1, :-1], products[:, :-1, -1:]
    control_weights = np.linalg.solve(control_products, cross_products)
    residual = products[:, -1, -1] - (cross_products * control_weights).sum(axis=(1, 2))
    # An exact fit leaves a residual of rounding noise, of either sign.
    residual = np.maximum(residual, 1e-15 * (y @ y) + np.finfo(float).tiny)
    return (
        (design.size - 1 - len(controls)) * np.log(residual)
        + np.linalg.slogdet(control_products)[1]
        - np.log(inverse_pivots * shifts).sum(axis=0)
    )
