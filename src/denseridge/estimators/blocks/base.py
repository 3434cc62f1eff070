"""Validation, fitting and prediction intervals shared by the block James–Stein regressors."""

from functools import lru_cache
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from denseridge.contracts import Fit
from denseridge.errors import InputError
from denseridge.estimators.base import Regressor
from denseridge.estimators.blocks.candidates import Family, parse_families
from denseridge.estimators.blocks.shrinkage import BlockSizes, NestedFits
from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.design import Design
from denseridge.linalg.nested_qr import CollinearityError, NestedQR
from denseridge.validation import check_boolean


def compute_normal_quantile(level: Any) -> float:
    """Return the half-width, in standard deviations, of a central normal interval at `level`."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, got {level!r}.")
    return -NormalDist().inv_cdf((1 - float(level)) / 2)


def parse_tuning_constants(shrinkage: Any, block_count: int) -> Array:
    """Validate `shrinkage`, and return one tuning constant for each block."""
    try:
        constants = np.asarray(shrinkage, dtype=np.float64)
    except (TypeError, ValueError):
        constants = np.array(np.nan)
    if constants.shape not in [(), (block_count,)] or not np.all(
        (constants >= 0) & (constants < np.inf)
    ):
        raise InputError(
            "shrinkage must be a finite non-negative number, or one for each of the "
            f"{block_count} block(s), got {shrinkage!r}."
        )
    return np.full(block_count, constants)


def compute_max_columns(n: int, q: int, intercept: bool) -> int:
    """Return the maximum model size. The risk estimate needs two residual degrees of freedom."""
    return n - q - intercept - 2


def check_model_size(model_size: int, n: int, q: int, intercept: bool) -> None:
    if (excess_columns := model_size - compute_max_columns(n, q, intercept)) > 0:
        intercept_text = " and an intercept" if intercept else ""
        raise InputError(
            f"The model is too large: {model_size + q} column(s){intercept_text} need "
            f"at least {n + excess_columns} rows, but n_samples={n}."
        )


class BlockRegressor(Regressor):
    """The base class of the block regressors that estimate their prediction risk, `risk_`."""

    shrinkage: Any
    fit_intercept: bool
    risk_: float

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Return the lower and upper bounds ŷ ± z·√`risk_`, as an array of shape (n, 2).

        `level` is the marginal coverage over new rows distributed like the training rows. It is not
        the coverage conditional on x.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The rows to predict.
        level : float, default 0.95
            The nominal coverage probability.
        """
        predictions = self.predict(X)
        half_width = compute_normal_quantile(level) * np.sqrt(self.risk_)
        return np.column_stack([predictions - half_width, predictions + half_width])

    def _solve_without_predictors(self, design: Design, y: Array, lags: Array) -> Fit:
        check_model_size(0, design.n, lags.shape[1], bool(self.fit_intercept))
        block_count = np.size(self.shrinkage)
        family = Family(np.empty(0, np.intp), np.zeros((1, block_count), np.int32))
        return self._fit_candidate(
            self._compute_nested_fits(family, design, y, lags), family.sizes[0], 0
        )

    def _check_families(self, families: list[Family], n: int, q: int) -> None:
        check_boolean("fit_intercept", self.fit_intercept)
        check_model_size(
            max(len(family.columns) for family in families), n, q, bool(self.fit_intercept)
        )
        parse_tuning_constants(self.shrinkage, families[0].sizes.shape[1])

    def _parse_candidates(self, candidates: Any, p: int) -> list[Family]:
        """Return the families of `candidates`, with columns indexed among the p predictors."""
        predictor_indices = {
            int(column): index for index, column in enumerate(self._get_penalized_indices(p))
        }

        def locate_column(column: Any) -> int:
            # A study does not call `fit`, so there the columns are the p predictors only.
            column_index = self._resolve_column_index(column, getattr(self, "n_features_in_", p))
            if column_index not in predictor_indices:
                raise InputError(f"Column {column!r} is unpenalized, so it cannot be in a block.")
            return predictor_indices[column_index]

        cached_locate = lru_cache(maxsize=None, typed=True)(locate_column)

        def locate_column_cached(column: Any) -> int:
            # An unhashable value is invalid, and `locate_column` raises the InputError for it.
            return cached_locate(column) if column.__hash__ else locate_column(column)

        return parse_families(candidates, p, locate_column_cached)

    def _get_penalized_indices(self, p: int) -> Indices:
        unpenalized_indices = self._get_unpenalized_indices()
        return np.delete(np.arange(p + len(unpenalized_indices)), unpenalized_indices)

    def _compute_nested_fits(
        self, family: Family, design: Design, y: Array, lags: Array, *, use_cache: bool = True
    ) -> NestedFits:
        """Return the nested least-squares fits on the columns of `family`.

        With `use_cache` and no lags, other estimators and responses share the QR decomposition.
        """
        intercept = bool(self.fit_intercept)

        def compute_qr() -> NestedQR:
            return NestedQR(design.X, family.columns, lags, intercept)

        try:
            cache_key = "nested_qr", intercept, family.columns.tobytes()
            qr = (
                design.get_or_compute(cache_key, compute_qr)
                if use_cache and not lags.size
                else compute_qr()
            )
        except CollinearityError as error:
            column_label = self._describe_column(
                error.column_index, family, design.p, lags.shape[1]
            )
            degenerate_value = "constant" if intercept else "zero"
            raise InputError(
                f"Collinear columns: {column_label} is {degenerate_value}, or a linear "
                "combination of the columns before it in the model. Drop it."
            ) from None
        return NestedFits(qr, y, parse_tuning_constants(self.shrinkage, family.sizes.shape[1]))

    def _describe_column(self, qr_index: int, family: Family, p: int, q: int) -> str:
        """Return the label, for error messages, of the QR decomposition's column `qr_index`."""
        unpenalized_indices = self._get_unpenalized_indices()
        if qr_index < q and not len(unpenalized_indices):
            return f"lag {qr_index + 1}"
        column_order = np.concatenate(
            [unpenalized_indices, self._get_penalized_indices(p)[family.columns]]
        )
        column = column_order[qr_index - q + len(unpenalized_indices)]
        names = getattr(self, "feature_names_in_", None)
        return f"column {column}" if names is None else f"column '{names[column]}'"

    def _fit_candidate(self, fits: NestedFits, sizes: BlockSizes, p: int) -> Fit:
        fit = fits.build_fit(sizes, p)
        fit.diagnostics["risk"] = float(fits.estimate_risks(sizes[None])[0])
        columns = self._get_penalized_indices(p)[fits.qr.columns]
        fit.details["blocks"] = np.split(columns, sizes[sizes > 0].cumsum())[:-1]
        fit.details["signal_to_noise"] = fits.estimate_signal_to_noise(int(sizes.sum()))
        return fit
