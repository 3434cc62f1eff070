"""A centred design matrix that caches its factorisations for all estimators and responses.

Each cached value depends only on the design and the caller's arguments, never on earlier calls. An
estimator's results are therefore bit-identical whichever other estimators share the design.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from denseridge.errors import InputError
from denseridge.linalg import eigenpairs
from denseridge.linalg.arrays import Array, as_read_only
from denseridge.linalg.folds import DEFAULT_FOLD_COUNT, Partition, Split, partition_rows
from denseridge.linalg.orthogonal import centre_columns
from denseridge.linalg.subsample import MAX_COMPONENT_CONDITION, Fold, Subsample
from denseridge.linalg.subsample import Matrix as Matrix

T = TypeVar("T")


@dataclass(frozen=True)
class Components:
    """Principal components as rows: the scores are orthonormal and equal directions @ centred.T."""

    eigenvalues: Array  # of X'X/n
    directions: Array
    scores: Array

    def __post_init__(self) -> None:
        for array in (self.eigenvalues, self.directions, self.scores):
            array.setflags(write=False)


class Design:
    """The predictors of one sample, with the factorisations and folds that estimators share.

    A study passes a design to each estimator's `solve`. Every array that it returns is read-only.

    Parameters
    ----------
    X : array of shape (n, p)
        The predictors.
    seed : int, default 0
        The seed of the default folds. An estimator may also use it for its random draws.
    split : callable, optional
        Takes the number of folds and returns pairs of training and validation row indices. By
        default the folds are a random partition.
    weights : array of shape (n,), optional
        The positive number of observations that each row represents. Studies use no weights.

    Attributes
    ----------
    X : array of shape (n, p)
    n, p, seed : int
    centred : array of shape (n, p)
        X minus its column means. With weights, each row is multiplied by its entry of `roots`.
    mean, variances : arrays of shape (p,)
        The column means and variances. The variances use the divisor n.
    size : float
        The number of observations: n, or the sum of the weights.
    roots : array of shape (n,) or None
        The square roots of the weights.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> design = dr.Design(np.random.default_rng(0).normal(size=(40, 6)))
    >>> [len(fold.test) for fold in design.folds(4)]
    [10, 10, 10, 10]
    >>> design.components(2).scores.shape
    (2, 40)
    >>> design.cached("gram", lambda: design.centred.T @ design.centred).shape
    (6, 6)
    """

    def __init__(
        self,
        X: Array,
        *,
        seed: int = 0,
        split: Callable[[int], Iterable[Split]] | None = None,
        weights: Array | None = None,
    ) -> None:
        self.X = np.asarray(X, dtype=np.float64).view()
        self.X.flags.writeable = False
        if self.X.ndim != 2:
            raise InputError(f"X must have shape (n, p), got {self.X.shape}.")
        self.n, self.p = self.X.shape
        self.size: float = self.n if weights is None else float(np.sum(weights))
        self.roots: Array | None = None if weights is None else as_read_only(np.sqrt(weights))
        # The divisors of the columns of `centred`, if this design is standardised.
        self.scale: Array | None = None
        # The meaning of an estimator's center="auto". A regressor's `fit` sets it to "fold".
        self._default_center = "sample"
        self.seed = seed
        self._split = split
        self._cache: dict[Hashable, Any] = {}
        self._explicit_splits: dict[Hashable, list[Split]] = {}
        self._owner: Hashable = None

    def with_cache_owner(self, owner: Hashable) -> Self:
        """Return a view whose `cached` entries are private to `owner`.

        The factorisations remain shared.
        """
        view = object.__new__(type(self))
        vars(view).update(vars(self), _owner=owner)
        return view

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute a value that depends only on the predictors, and cache it for later responses.

        Parameters
        ----------
        key : hashable
            The cache key. Each estimator of a study has a separate namespace of keys.
        compute : callable
            Called without arguments if `key` is not cached. An array that it returns, directly or
            in a tuple, is made read-only.
        """
        return self.get_or_compute(("cached", self._owner, key), lambda: as_read_only(compute()))

    def get_or_compute(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Like `cached`, but with one namespace of keys that all built-in estimators share."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    @cached_property
    def _centring(self) -> tuple[Array, Array, Array]:
        return self.get_or_compute("centring", self._compute_centring)

    def _compute_centring(self) -> tuple[Array, Array, Array]:
        centred, _, variances = arrays = centre_columns(self.X, self.roots)
        # The penalty searches square the variances, which would silently overflow or underflow
        # outside this range.
        max_variance = variances.max(initial=0.0)
        if not max_variance <= 1e120 or (max_variance < 1e-120 and centred.any()):
            if not np.isfinite(self.X).all():
                raise InputError("X contains NaN or infinity.")
            raise InputError(
                "Rescale X: its largest standard deviation must lie between 1e-60 and 1e60."
            )
        variance_floor = 1e-260 * max(max_variance, 1.0)
        if (
            variances.min(initial=1.0) < variance_floor
            and centred[:, variances < variance_floor].any()
        ):
            raise InputError(
                "Rescale X: each column's standard deviation must be 0, or at least 1e-130 and at "
                "least 1e-130 times the largest."
            )
        for array in arrays:
            array.flags.writeable = False
        return arrays

    @property
    def centred(self) -> Array:
        """X minus its column means."""
        return self._centring[0]

    @property
    def mean(self) -> Array:
        """The column means."""
        return self._centring[1]

    @property
    def variances(self) -> Array:
        """The column variances, with the divisor n."""
        return self._centring[2]

    def standardised(self) -> "Design":
        """Return a design with the same rows and folds, and with standardised columns.

        Its `centred` is divided by `scale`, the standard deviations.
        """
        if self.scale is not None:
            return self
        return self.get_or_compute("standardised", self._build_standardised).with_cache_owner(
            self._owner
        )

    def _build_standardised(self) -> "Design":
        is_varying = self.variances > 0
        scale = as_read_only(np.sqrt(np.where(is_varying, self.variances, 1.0)))
        scaled_design = Design(self.X, seed=self.seed, split=self._split)
        scaled_design.size, scaled_design.roots, scaled_design.scale = self.size, self.roots, scale
        centred, variances = as_read_only((self.centred / scale, is_varying.astype(float)))
        scaled_design._cache["centring"] = centred, self.mean, variances
        scaled_design._explicit_splits = self._explicit_splits
        scaled_design._default_center = self._default_center
        return scaled_design

    @cached_property
    def _matrix(self) -> Matrix:
        return self.get_or_compute("matrix", lambda: Matrix(self.centred, self.roots))

    @cached_property
    def full_sample(self) -> Subsample:
        return self.get_or_compute("full_sample", lambda: Subsample(self._matrix, slice(None)))

    def folds(self, cv: Any) -> tuple[Fold, ...]:
        """Return the folds that all estimators share, each with row indices `train` and `test`.

        Parameters
        ----------
        cv : int, splitter, list of splits or None
            A number of folds, a scikit-learn splitter, or pairs of training and validation rows.
            None means 5 folds.
        """
        cv = DEFAULT_FOLD_COUNT if cv is None else cv
        return self.get_or_compute(_make_folds_key(cv), lambda: self._make_folds(cv))

    def _prepare_folds(self, cv: Any) -> None:
        """Compute a tall design's Gram matrix as a sum over the folds of `cv`, which is faster.

        This changes the last bits of later fits on this design, so studies must not call it.
        """
        self._matrix.sum_gram_over_folds(self.folds(cv))

    def set_splits(self, cv: Any, splits: Iterable[Split]) -> None:
        """Store the `splits` of a splitter `cv` that needs more than X, such as group labels."""
        self._explicit_splits[_make_folds_key(cv)] = list(splits)

    def _make_folds(self, cv: Any) -> tuple[Fold, ...]:
        splits = self._generate_splits(cv)
        splits = splits if isinstance(splits, Partition) else self._validate_splits(splits)
        return tuple([Fold(self._matrix, train, test) for train, test in splits])

    def _generate_splits(self, cv: Any) -> Iterable[Split]:
        if _make_folds_key(cv) in self._explicit_splits:
            return self._explicit_splits[_make_folds_key(cv)]
        if not isinstance(cv, int | np.integer):
            return cv.split(self.X) if hasattr(cv, "split") else cv
        if self._split is not None:
            return self._split(int(cv))
        return partition_rows(np.random.default_rng(self.seed).permutation(self.n), int(cv))

    def _validate_splits(self, splits: Iterable[Split]) -> list[Split]:
        rows = np.arange(self.n)  # converts masks and lists to index arrays
        index_splits = [(rows[train], rows[test]) for train, test in splits]
        if not index_splits:
            raise InputError("cv gave no folds. A generator can be used only once: pass a list.")
        if any(np.count_nonzero(np.bincount(train)) < len(train) for train, _ in index_splits):
            raise InputError(
                "A fold of cv repeats a training row. Resampling splitters are not supported."
            )
        return index_splits

    def eigenvalues(self, count: int) -> Array:
        """Return the largest eigenvalues of X'X/n in descending order.

        Parameters
        ----------
        count : int
            The number of eigenvalues. Fewer are returned if the rank is lower.
        """
        return self.full_sample.compute_eigenpairs(min(count, self.n - 1, self.p))[1] / self.size

    def components(self, count: int, *, alone: bool = False) -> Components:
        """Return the leading principal components.

        The result has `eigenvalues`, and one row of `directions` and `scores` for each component.

        Parameters
        ----------
        count : int
            The number of components. Fewer are returned if the rank is lower.
        alone : bool, default False
            Whether the caller needs no other factorisation. If so, a large design tries
            Lanczos iteration first.
        """
        use_lanczos = alone and eigenpairs.should_use_lanczos(self.n, self.p, count)
        key = "components", count, use_lanczos
        return self.get_or_compute(key, lambda: self._compute_components(count, use_lanczos))

    def _compute_components(self, count: int, use_lanczos: bool) -> Components:
        if count == 0:
            return Components(np.empty(0), np.empty((0, self.p)), np.empty((0, self.n)))
        lanczos_pairs = eigenpairs.compute_by_lanczos(self.centred, count) if use_lanczos else None
        if lanczos_pairs is not None:
            values, vectors = lanczos_pairs
            if values[-1] * MAX_COMPONENT_CONDITION > values[0]:
                directions = vectors / np.sqrt(values)[:, None]
                return Components(values / self.size, directions, directions @ self.centred.T)
        spectrum, values, vectors = self.full_sample.compute_eigenpairs(
            min(count, self.n - 1, self.p)
        )
        directions = spectrum.compute_coefficients(vectors)
        norms = np.sqrt(np.einsum("ij,ij->i", directions, directions))
        directions /= (norms * np.sqrt(values))[:, None]
        return Components(
            values / self.size, directions, spectrum.compute_scores(vectors, directions)
        )


def _make_folds_key(cv: Any) -> Hashable:
    return "folds", cv if type(cv) is int or isinstance(cv, Hashable) else id(cv)
