"""The base class that gives an estimator the scikit-learn interface."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from denseridge.contracts import Fit
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.estimators.solvers.base import Solver
from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.design import Design
from denseridge.linalg.folds import Split, partition_rows
from denseridge.linalg.orthogonal import compute_centred_product


class Regressor(RegressorMixin, BaseEstimator, Solver):
    """A scikit-learn regressor whose `fit` builds a `Design` and calls `solve`, as a study does.

    The columns named by `unpenalized` are passed as the lags. Each diagnostic and detail of the
    `Fit` becomes an attribute with a trailing underscore.
    """

    # Private fitted state. Users' pickles contain these names, so they must not change.
    #   _free        the indices of the unpenalized columns
    #   _center      the point at which X is centred before predicting
    #   _level       the prediction at `_center`
    #   _predicting  the fits, if any has a `predictor`, and otherwise an empty list
    #   _stored      the names of the attributes that the next `fit` removes

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Fit the model to X and y.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The predictors, with any `unpenalized` columns among them.
        y : array of shape (n,)
            The response.
        groups : array of shape (n,), optional
            Group labels, passed to a `cv` splitter.

        Returns
        -------
        self
        """
        return self._fit_arrays(*self._validate_inputs(X, y, multi_output=False), None, groups)

    def predict(self, X: Any) -> Array:
        """Return predictions for the rows of X, with one column per response if there are several.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The rows to predict, with the same columns as in `fit`.
        """
        check_is_fitted(self)
        X = validate_data(
            self, X, dtype=np.float64, reset=False, skip_check_array=_is_valid_float_array(X, 2)
        )
        if not self._predicting:
            return compute_centred_product(X, self._center, self.coef_.T) + self._level
        unpenalized_indices = self._free
        predictions = [
            fit.predict(np.delete(X, unpenalized_indices, axis=1), X[:, unpenalized_indices])
            for fit in self._predicting
        ]
        return predictions[0] if len(predictions) == 1 else np.column_stack(predictions)

    def _validate_inputs(
        self, X: Any, y: Any, *, multi_output: bool, skip_finite_check: bool = False
    ) -> tuple[Array, Array]:
        """Return X and y as validated float arrays.

        Pass `skip_finite_check` if all of X will be centred. Centring detects non-finite values, so
        the check here would be a redundant pass over X.
        """
        if (
            _is_valid_float_array(X, 2, check_finite=not skip_finite_check)
            and _is_valid_float_array(y, 1)
            and len(X) == len(y) > 1
        ):
            # Skip scikit-learn's validation, which takes longer than a small fit.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X, y
        X, y = validate_data(
            self,
            X,
            y,
            dtype=np.float64,
            y_numeric=True,
            multi_output=multi_output,
            ensure_min_samples=2,
        )
        if not isinstance(y, np.ndarray):
            raise InputError(f"y must be a dense array, got {type(y).__name__}.")
        return X, (y[:, 0] if y.shape[1:] == (1,) else y).astype(np.float64, copy=False)

    def _fit_arrays(self, X: Array, y: Array, weights: Array | None, groups: Any) -> Self:
        """Fit validated arrays, after dropping the rows of weight 0."""
        unpenalized_indices = self._get_unpenalized_indices()
        cv: Any = getattr(self, "cv", None)
        splits = cv.split(X, y, groups) if _is_splitter(cv) else None
        if weights is not None and not (has_weight := weights > 0).all():
            splits = cv if splits is None else splits
            splits = _reindex_splits(has_weight, splits) if isinstance(splits, Iterable) else None
            X, y, weights = X[has_weight], y[has_weight], weights[has_weight]
        # np.delete would copy X even if there are no columns to delete.
        predictors = np.delete(X, unpenalized_indices, axis=1) if len(unpenalized_indices) else X
        self.check(len(X), predictors.shape[1], len(unpenalized_indices))
        seed, n = getattr(self, "random_state", None), len(X)
        design = Design(
            predictors,
            split=lambda k: partition_rows(_get_row_permutation(seed, n), k),
            weights=weights,
        )
        design._default_center = "fold"
        if splits is not None:
            design.set_splits(cv, splits)
        solve = self._solve_for_fit if design.p else self._solve_without_predictors
        lags = X[:, unpenalized_indices]
        if y.ndim == 1 or "responses" in self._handles:
            fits = [solve(design, y.T, lags)]
        else:
            fits = [solve(design, response, lags) for response in y.T.copy()]
        self._set_fitted_attributes(fits, unpenalized_indices, y.shape[1:])
        return self

    def _solve_for_fit(self, design: Design, y: Array, lags: Array) -> Fit:
        """Call `solve`. Subclasses override this where `fit` must differ from a study."""
        return self.solve(design, y, lags)

    def _solve_without_predictors(self, design: Design, y: Array, lags: Array) -> Fit:
        """Return the fit for the case in which every column is unpenalized."""
        return self.solve(design, y, lags)

    def _get_unpenalized_indices(self) -> Indices:
        columns = getattr(self, "unpenalized", None)
        if columns is None:
            return np.empty(0, dtype=np.intp)
        if isinstance(columns, str | Integral):
            columns = [columns]
        indices = np.array(
            [self._resolve_column_index(column) for column in columns], dtype=np.intp
        )
        if len(set(indices)) < len(indices):
            raise InputError(f"unpenalized must not list a column twice, got {list(columns)}.")
        return indices

    def _resolve_column_index(self, column: Any, column_count: int | None = None) -> int:
        """Return the non-negative index in X of `column`, which is a name or an index."""
        column_count = self.n_features_in_ if column_count is None else column_count
        if isinstance(column, str):
            if not hasattr(self, "feature_names_in_"):
                raise InputError(
                    f"Column '{column}' is specified by name, but X has no column names. Pass a "
                    "DataFrame (in a pipeline: set_output(transform='pandas')), or use indices."
                )
            names = list(self.feature_names_in_)
            if column not in names:
                raise make_unknown_name_error("column", column, names)
            return names.index(column)
        if isinstance(column, bool | np.bool_) or not isinstance(column, Integral):
            raise InputError(f"A column must be an integer index or a name, got {column!r}.")
        if not -column_count <= int(column) < column_count:
            raise InputError(f"Column {column} is out of range: X has {column_count} feature(s).")
        return int(column) % column_count

    def _set_fitted_attributes(
        self, fits: list[Fit], unpenalized_indices: Indices, response_shape: tuple[int, ...]
    ) -> None:
        """Set the fitted attributes from one fit per response, or one fit for all responses."""
        if any(fit.coef is None and fit.predictor is None for fit in fits):
            raise InputError("A Fit needs either coef or predictor.")
        self._free = unpenalized_indices
        self._predicting = fits if any(fit.predictor is not None for fit in fits) else []
        self._center = self._merge_column_values(fits[0].center, fits[0].lag_center)
        if len(fits) == 1:
            attributes = self._build_attributes(fits[0], response_shape)
        else:
            attributes = _stack_attributes(
                [self._build_attributes(fit, recenter=fit is not fits[0]) for fit in fits]
            )
        for name in getattr(self, "_stored", ()):  # An earlier fit may have set other attributes.
            self.__dict__.pop(name, None)
        self._stored = list(attributes)
        for name, value in attributes.items():
            setattr(self, name, value.item() if isinstance(value, np.generic) else value)

    def _build_attributes(
        self, fit: Fit, leading_shape: tuple[int, ...] = (), *, recenter: bool = False
    ) -> dict[str, Any]:
        """Return the fitted attributes of `fit`, by name.

        `leading_shape` is (responses,) if `fit` covers several responses. Pass `recenter` if the
        centre of `fit` may differ from `_center`.
        """
        coef = self._merge_column_values(fit.coef, fit.lag_coef, leading_shape)
        centred_intercept: Any = fit.intercept
        if recenter:
            shift = self._center - self._merge_column_values(fit.center, fit.lag_center)
            centred_intercept = centred_intercept + coef @ shift
        values: dict[str, Any] = {"penalty": np.nan} | fit.diagnostics
        if leading_shape:
            values = {name: np.full(leading_shape, value) for name, value in values.items()}
        if fit.coef is not None:
            values |= {"coef": coef, "intercept": centred_intercept - coef @ self._center}
        values |= fit.details
        return {"_level": centred_intercept} | {f"{name}_": value for name, value in values.items()}

    def _merge_column_values(
        self, predictor_values: Any, lag_values: Any, leading_shape: tuple[int, ...] = ()
    ) -> Array:
        """Return the predictors' and lags' values in the column order of X. None means zeros."""
        values = np.zeros((*leading_shape, self.n_features_in_))
        penalized_columns: Any = slice(None)
        if len(self._free):
            penalized_columns = np.ones(self.n_features_in_, dtype=bool)
            penalized_columns[self._free] = False
            if lag_values is not None:
                values[..., self._free] = lag_values
        if predictor_values is not None:
            values[..., penalized_columns] = predictor_values
        return values


def _stack_attributes(attributes_by_fit: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the attributes common to all fits, stacked into arrays where the shapes agree."""
    stacked_attributes: dict[str, Any] = {}
    for name in attributes_by_fit[0]:
        values = [attributes[name] for attributes in attributes_by_fit if name in attributes]
        if len(values) == len(attributes_by_fit):
            has_common_shape = len({getattr(value, "shape", ()) for value in values}) == 1
            is_array = has_common_shape and not isinstance(values[0], list)
            stacked_attributes[name] = np.array(values) if is_array else values
    return stacked_attributes


def _is_valid_float_array(values: Any, ndim: int, *, check_finite: bool = True) -> bool:
    """Return whether scikit-learn's validation would accept `values` without conversion."""
    if not (type(values) is np.ndarray and values.dtype == np.float64 and values.flags.forc):
        return False
    flat_values = values.ravel("K")
    has_valid_shape = values.ndim == ndim and len(flat_values) > 0
    return has_valid_shape and (
        not check_finite or bool(np.vdot(flat_values, flat_values) < np.inf)
    )


def _is_splitter(cv: Any) -> bool:
    return hasattr(cv, "split") and not isinstance(cv, str)


def _get_row_permutation(random_state: Any, n: int) -> Indices:
    """Return the row permutation that KFold(shuffle=True) uses for `random_state`."""
    if isinstance(random_state, Integral):
        return _get_seeded_permutation(int(random_state), n)
    return check_random_state(random_state).permutation(n)


@lru_cache(maxsize=4)  # Seeding takes longer than cross-validating a small fit.
def _get_seeded_permutation(seed: int, n: int) -> Indices:
    return check_random_state(seed).permutation(n)


def _reindex_splits(row_mask: Any, splits: Iterable[Split]) -> Iterator[Split]:
    """Yield the splits, reindexed to the rows in `row_mask`. Skip those with no validation row."""
    new_indices = np.where(row_mask, row_mask.cumsum() - 1, -1)
    for train, test in splits:
        train, test = new_indices[train], new_indices[test]
        if (test >= 0).any():
            yield train[train >= 0], test[test >= 0]
