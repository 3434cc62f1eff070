"""Candidate models, grouped into families that share a QR decomposition."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import chain
from numbers import Integral
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from denseridge.errors import InputError
from denseridge.estimators.blocks.shrinkage import BlockSizes
from denseridge.linalg.arrays import Indices

MAX_CANDIDATES = 30_000_000
_BLOCKS_SYNTAX_MESSAGE = (
    "Blocks must be a list of positive sizes, such as [20, 30], or a list of lists of columns, "
    "such as [[0, 1, 2], [3, 4, 5]] or [['a', 'b'], ['c']]"
)

ColumnLocator = Callable[[Any], int]


class Family(NamedTuple):
    """Candidates on a common column order. Each row of `sizes` partitions a prefix of `columns`."""

    columns: Indices
    sizes: BlockSizes
    # The ascending indices of the rows of `sizes` among all candidates.
    candidate_indices: Indices | None = None


def merge_in_candidate_order(
    families: Sequence[Family], values: Sequence[NDArray[Any]]
) -> NDArray[Any]:
    """Concatenate `values`, one array per family, in the original order of the candidates."""
    if len(families) == 1:
        return values[0]
    candidate_indices = np.concatenate(
        [np.asarray(family.candidate_indices) for family in families]
    )
    return np.concatenate(values)[candidate_indices.argsort()]


def enumerate_splits(
    max_size: int, block_counts: Sequence[int], min_block_size: int, step: int
) -> Family:
    """Return the family of all partitions of up to `max_size` leading columns into blocks.

    The number of blocks is one of `block_counts`. Each block has at least `min_block_size` columns,
    and ends at a multiple of `step` or at `max_size`.
    """
    cut_points = np.append(np.arange(step, max_size, step), max_size).astype(np.int32)
    split_counts = {
        k: _count_splits(cut_points, k, min_block_size)
        for k in block_counts
        if k * min_block_size <= max_size
    }
    if sum(split_counts.values()) > MAX_CANDIDATES:
        raise InputError(
            f"Up to {max(split_counts)} blocks of {max_size} columns give over {MAX_CANDIDATES:,} "
            "candidates. Increase step, or decrease max_size or n_blocks."
        )
    end_arrays = [
        _enumerate_block_ends(cut_points, block_count, min_block_size)
        for block_count in split_counts
        if split_counts[block_count]
    ]
    if not end_arrays:
        raise InputError(
            f"No candidate: {min(block_counts)} block(s) of min_block_size={min_block_size} "
            f"with step={step} do not fit in {max_size} column(s)."
        )
    sizes = np.zeros(
        (sum(map(len, end_arrays)), max(ends.shape[1] for ends in end_arrays) - 1), np.int32
    )
    start_row = 0
    for ends in end_arrays:
        sizes[start_row : start_row + len(ends), : ends.shape[1] - 1] = np.diff(ends)
        start_row += len(ends)
    return Family(np.arange(max_size), sizes)


def _count_splits(cut_points: BlockSizes, block_count: int, min_block_size: int) -> int:
    """Return the row count of `_enumerate_block_ends`. It is exact up to MAX_CANDIDATES."""
    # For each cut point, the number of partitions into the blocks so far that end there.
    split_counts = (cut_points >= min_block_size).astype(np.int64)
    predecessor_counts = np.searchsorted(cut_points, cut_points - min_block_size, side="right")
    for _ in range(block_count - 1):
        split_counts = np.append(0, split_counts.cumsum())[predecessor_counts].clip(
            max=MAX_CANDIDATES + 1
        )
    return int(split_counts.sum())


def _enumerate_block_ends(
    cut_points: BlockSizes, block_count: int, min_block_size: int
) -> BlockSizes:
    """Return one row per partition, in lexicographic order: 0, then each block's end index."""
    ends = np.zeros((1, 1), np.int32)
    for remaining_blocks in reversed(range(block_count)):
        start = np.searchsorted(cut_points, ends[:, -1] + min_block_size)
        stop = np.searchsorted(
            cut_points, cut_points[-1] - remaining_blocks * min_block_size, side="right"
        )
        choice_counts = np.maximum(stop - start, 0)
        next_cut_indices = np.repeat(
            start - (choice_counts.cumsum() - choice_counts), choice_counts
        )
        next_cut_indices += np.arange(len(next_cut_indices))
        ends = np.column_stack(
            [np.repeat(ends, choice_counts, axis=0), cut_points[next_cut_indices]]
        )
    return ends


def parse_families(candidates: Any, p: int, locate_column: ColumnLocator) -> list[Family]:
    """Group a user's `candidates` into families.

    `locate_column` returns a column's index among the p predictors.
    """
    block_lists = [_as_sequence(candidate) for candidate in _as_sequence(candidates)]
    if _contains_only_sizes(chain.from_iterable(block_lists)):
        sizes = _pad_sizes(block_lists, p)
        return [Family(np.arange(sizes.sum(axis=1).max()), sizes)]
    columns, lengths = zip(
        *(_resolve_block_columns(row, p, locate_column) for row in block_lists), strict=True
    )
    sizes = _pad_sizes(lengths, p)
    # In descending lexicographic order, a candidate directly follows those it is a prefix of.
    groups: list[list[int]] = []
    for index in sorted(range(len(block_lists)), key=columns.__getitem__, reverse=True):
        if groups and columns[groups[-1][0]][: len(columns[index])] == columns[index]:
            groups[-1].append(index)
        else:
            groups.append([index])
    return [
        Family(np.array(columns[group[0]]), sizes[np.sort(group)], np.sort(group))
        for group in groups
    ]


def _as_sequence(items: Any) -> list[Any] | tuple[Any, ...]:
    if not isinstance(items, list | tuple):
        # An iterator would be exhausted at the second fit, and a set has no order.
        if isinstance(items, str | Set | Mapping) or not hasattr(items, "__len__"):
            raise InputError(f"{_BLOCKS_SYNTAX_MESSAGE}, got {items!r:.80}.")
        items = items.tolist() if hasattr(items, "tolist") else list(items)
    if not items:
        raise InputError(f"{_BLOCKS_SYNTAX_MESSAGE}, got an empty list.")
    return items


def _contains_only_sizes(blocks: Iterable[Any]) -> bool:
    return all(issubclass(cls, Integral) and cls is not bool for cls in set(map(type, blocks)))


def _pad_sizes(rows: Sequence[Sequence[int]], p: int) -> BlockSizes:
    """Validate the block sizes in `rows`, and return them as a matrix padded with zeros."""
    flat_sizes = list(chain.from_iterable(rows))
    if min(flat_sizes) < 1:
        raise InputError(f"{_BLOCKS_SYNTAX_MESSAGE}, got size {min(flat_sizes)}.")
    if sum(largest_row := max(rows, key=sum)) > p:
        raise InputError(
            f"Blocks {list(map(int, largest_row))} add up to {sum(largest_row)} columns, but X has "
            f"{p} feature(s) to shrink."
        )
    block_counts = np.fromiter(map(len, rows), np.intp)
    sizes = np.zeros((len(rows), block_counts.max()), np.int32)
    sizes[np.arange(block_counts.max()) < block_counts[:, None]] = flat_sizes
    return sizes


def _resolve_block_columns(
    blocks: Sequence[Any], p: int, locate_column: ColumnLocator
) -> tuple[list[int], Sequence[int]]:
    """Return the column indices and the block sizes of one candidate."""
    if _contains_only_sizes(blocks):
        return list(range(_pad_sizes([blocks], p).sum())), blocks
    blocks = [_as_sequence(list(block) if isinstance(block, Set) else block) for block in blocks]
    columns = list(map(locate_column, chain.from_iterable(blocks)))
    if len(set(columns)) < len(columns):
        duplicate_column = list(chain.from_iterable(blocks))[columns.index(mode(columns))]
        raise InputError(f"Column {duplicate_column!r} appears twice in the blocks of one model.")
    return columns, [len(block) for block in blocks]
