"""Selection among block James–Stein fits by their estimated risk (Leeb and Senitschnig)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from denseridge.contracts import Fit
from denseridge.errors import InputError
from denseridge.estimators.blocks.base import BlockRegressor, check_model_size, compute_max_columns
from denseridge.estimators.blocks.candidates import (
    Family,
    enumerate_splits,
    merge_in_candidate_order,
)
from denseridge.estimators.blocks.shrinkage import BlockSizes, NestedFits
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design
from denseridge.validation import check_count

# As the model size approaches n, the risk estimate is so noisy that its minimum is spurious.
_DEFAULT_MAX_SIZE_FRACTION = 0.75


@dataclass(kw_only=True)
class SelectedFit(Fit):
    """The selected fit. `iter_nested_fits` recomputes all candidates, for their true risks."""

    iter_nested_fits: Callable[[], Iterator[tuple[Family, NestedFits]]]


class BlockJamesSteinSelector(BlockRegressor):
    """The `BlockJamesStein` fit with the lowest estimated risk among many candidates.

    By default the candidates are nested, so **the order of the columns matters**: they are all
    partitions of any number of leading columns into blocks. In small samples, selection biases
    `risk_` downwards, so the prediction intervals are too short.

    Parameters
    ----------
    candidates : list, optional
        User-defined models, each a list of blocks. A block is a list of columns or a size. Sizes
        specify consecutive blocks, starting at the first column.
    n_blocks : int or list of int, default (1, 2)
        The numbers of blocks in a nested candidate.
    max_size : int, optional
        The maximum number of leading columns in a model. By default three quarters of the number
        of rows.
    min_block_size : int, default 3
        The minimum number of columns in a block of a nested candidate.
    step : int, default 1
        The blocks of a nested candidate end at multiples of `step`.
    shrinkage : float or list of float, default 1.0
        The tuning constant, for all blocks or for each. 0 gives least squares.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is never shrunk.
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.

    Attributes
    ----------
    coef_ : array of shape (p,)
        One coefficient for each column of X, in its units.
    intercept_ : float
        The prediction at x = 0.
    risk_ : float
        The estimated mean squared error of predicting a new row.
    shrinkage_factors_ : array
        The share removed from each block's least-squares fit.
    blocks_ : list of arrays
        Each block's column indices in X.
    model_size_ : int
        The number of columns in the blocks.
    signal_to_noise_ : float
        The ratio of the variance explained by the blocks to the residual variance.
    risks_, block_sizes_ : arrays
        The estimated risk and the block sizes of each candidate.
    best_index_ : int
        The index of the selected candidate.

    References
    ----------
    Leeb and Senitschnig (2018), arXiv:1809.04275.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 30))
    >>> y = X[:, :5].sum(axis=1) + rng.normal(size=200)
    >>> dr.BlockJamesSteinSelector().fit(X, y).blocks_[0].tolist()
    [0, 1, 2, 3, 4]
    """

    def __init__(
        self,
        candidates: Any = None,
        *,
        n_blocks: Any = (1, 2),
        max_size: int | None = None,
        min_block_size: int = 3,
        step: int = 1,
        shrinkage: Any = 1.0,
        fit_intercept: bool = True,
        unpenalized: Any = None,
    ) -> None:
        self.candidates = candidates
        self.n_blocks = n_blocks
        self.max_size = max_size
        self.min_block_size = min_block_size
        self.step = step
        self.shrinkage = shrinkage
        self.fit_intercept = fit_intercept
        self.unpenalized = unpenalized

    def check(self, n: int, p: int, q: int) -> None:
        # `fit` calls `solve` next, which validates the candidates as it enumerates them.
        if not hasattr(self, "n_features_in_"):
            self._build_families(n, p, q)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        families = self._build_families(design.n, design.p, lags.shape[1])

        def iter_nested_fits() -> Iterator[tuple[Family, NestedFits]]:
            use_cache = len(families) == 1
            for family in families:
                yield (
                    family,
                    self._compute_nested_fits(family, design, y, lags, use_cache=use_cache),
                )

        risks_by_family, min_sort_key = [], None
        for family, fits in iter_nested_fits():
            risks_by_family.append(fits.estimate_risks(family.sizes))
            scores = self._score_candidates(fits, family.sizes, risks_by_family[-1])
            best_row = int(scores.argmin())
            if not np.isfinite(scores[best_row]):
                raise InputError("The risk estimates overflow. Rescale y.")
            indices = family.candidate_indices
            candidate_index = best_row if indices is None else int(indices[best_row])
            sort_key = scores[best_row], candidate_index
            if min_sort_key is None or sort_key < min_sort_key:
                min_sort_key, best_index = sort_key, candidate_index
                fit = self._fit_candidate(fits, family.sizes[best_row], design.p)
            del fits  # Release this QR decomposition before the next one is computed.
        risks = merge_in_candidate_order(families, risks_by_family)
        sizes = merge_in_candidate_order(families, [family.sizes for family in families])
        fit.details |= {"risks": risks, "block_sizes": sizes, "best_index": best_index}
        return SelectedFit(**vars(fit), iter_nested_fits=iter_nested_fits)

    def _score_candidates(self, fits: NestedFits, sizes: BlockSizes, risks: Array) -> Array:
        """Return the selection criterion for each row of `sizes`. The lowest value is selected."""
        return risks

    def _build_families(self, n: int, p: int, q: int) -> list[Family]:
        if self.candidates is None:
            families = [self._build_nested_family(n, p, q)]
        else:
            families = self._parse_candidates(self.candidates, p)
        self._check_families(families, n, q)
        return families

    def _build_nested_family(self, n: int, p: int, q: int) -> Family:
        intercept = bool(self.fit_intercept)
        if self.max_size is None:
            size_limit = min(
                int(_DEFAULT_MAX_SIZE_FRACTION * (n - q)), compute_max_columns(n, q, intercept)
            )
            max_size = min(p, max(size_limit, 1))
        else:
            check_count("max_size", self.max_size, minimum=1)
            max_size = min(p, int(self.max_size))
        check_model_size(max_size, n, q, intercept)
        block_counts = _parse_block_counts(self.n_blocks)
        check_count("min_block_size", self.min_block_size, minimum=1)
        check_count("step", self.step, minimum=1)
        min_block_size = min(int(self.min_block_size), max_size)
        family = enumerate_splits(max_size, block_counts, min_block_size, int(self.step))
        if np.ndim(self.shrinkage) and (padding_width := max(block_counts) - family.sizes.shape[1]):
            # `shrinkage` has max(n_blocks) entries, even if too few columns allow fewer blocks.
            return family._replace(sizes=np.pad(family.sizes, [(0, 0), (0, padding_width)]))
        return family


def _parse_block_counts(n_blocks: Any) -> list[int]:
    """Validate `n_blocks`, an integer or a sequence, and return its sorted unique values."""
    is_sequence = isinstance(n_blocks, list | tuple | range | np.ndarray) and len(n_blocks) > 0
    block_counts = n_blocks if is_sequence else [n_blocks]
    for block_count in block_counts:
        check_count("n_blocks", block_count, minimum=1)
    return sorted(set(map(int, block_counts)))
