"""Splitting of rows into training and validation sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from denseridge.errors import InputError
from denseridge.linalg.arrays import Indices

Split = tuple[Indices, Indices]
DEFAULT_FOLD_COUNT = 5


def check_fold_count(n: int, n_splits: int) -> None:
    if n_splits < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, got {n_splits}.")
    if n < n_splits:
        raise InputError(f"Too few rows for {n_splits} folds: n_samples={n}.")


class Partition(list[Split]):
    """Splits that are valid by construction, so `Design` does not validate them."""


def partition_rows(row_order: Indices, n_splits: int) -> Partition:
    """Split the permutation `row_order` into `n_splits` consecutive validation sets."""
    check_fold_count(len(row_order), n_splits)
    fold_indices = np.empty(len(row_order), dtype=np.intp)
    fold_size, remainder = divmod(len(row_order), n_splits)
    fold_indices[row_order] = np.arange(n_splits).repeat(
        [fold_size + (k < remainder) for k in range(n_splits)]
    )
    test_masks = fold_indices == np.arange(n_splits)[:, None]
    return Partition(
        (train_mask.nonzero()[0], test_mask.nonzero()[0])
        for train_mask, test_mask in zip(~test_masks, test_masks, strict=True)
    )


@dataclass(frozen=True)
class BlockedFolds:
    """A scikit-learn splitter for time series, whose validation sets are consecutive blocks.

    Parameters
    ----------
    n_splits : int, default 5
        The number of blocks.
    gap : int, default 0
        The number of rows on each side of a block that are excluded from its training set. For
        forecasts h periods ahead, h - 1 separates overlapping targets.

    References
    ----------
    Racine (2000), "Consistent cross-validatory model-selection for dependent data: hv-block
    cross-validation", Journal of Econometrics 99.

    Examples
    --------
    >>> import denseridge as dr
    >>> for train, test in dr.BlockedFolds(3, gap=1).split(range(6)):
    ...     print(train, test)
    [3 4 5] [0 1]
    [0 5] [2 3]
    [0 1 2] [4 5]
    """

    n_splits: int = 5
    gap: int = 0

    def split(self, X: Any, y: object = None, groups: object = None) -> Iterator[Split]:
        """Yield the training and validation row indices of each fold.

        Parameters
        ----------
        X : array of n rows
            Only the number of rows is used.
        y, groups : optional
            Ignored.
        """
        if self.gap < 0:
            raise InputError(f"gap must be non-negative, got {self.gap}.")
        for train, test in partition_rows(np.arange(np.shape(X)[0]), self.n_splits):
            yield train[(train < test[0] - self.gap) | (train > test[-1] + self.gap)], test

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : optional
            Ignored.
        """
        return self.n_splits
