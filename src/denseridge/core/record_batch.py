"""Records in columnar form, as workers send them and part files store them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denseridge.core.outputs import Output
from denseridge.core.records import Record
from denseridge.core.status import Status

ValueArray = NDArray[np.float64]
_OK, _WARNED, _FAILED, _ABSENT = map(int, (Status.OK, Status.WARNED, Status.FAILED, Status.ABSENT))


@dataclass
class RecordBatch:
    """Arrays with one row per record.

    `unit` is the trial index. `message` is an index into `messages`, or -1 for no message. In
    `values`, a vector output has one column per entry, and NaN marks a value that a record lacks.
    `outputs` contains the attributes that each output declares.
    """

    cell: NDArray[np.int32]
    estimator: NDArray[np.int32]
    unit: NDArray[np.int64]
    status: NDArray[np.int8]
    message: NDArray[np.int32]
    messages: list[str]
    values: dict[str, ValueArray]
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.status)

    def get_row(self, index: int) -> dict[str, ValueArray]:
        return {name: values[index] for name, values in self.values.items()}


class RecordBatchBuilder:
    """Accumulates records for a batch, without retaining their inputs, results or exceptions."""

    def __init__(self) -> None:
        self._flat_rows: list[int] = []
        self._values: list[dict[str, Any]] = []
        self._messages: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._values)

    def add_record(self, record: Record, trial_index: int) -> None:
        status, message = _OK if record.values else _ABSENT, -1
        if record.message is not None:
            status = _WARNED if record.error is None else _FAILED
            message = self._messages.setdefault(record.message, len(self._messages))
        elif record.trial_input is not None:
            status = _OK
        self._flat_rows += record.cell, record.estimator, trial_index, status, message
        self._values.append(record.values)

    def build_batch(self, outputs: Mapping[str, Output]) -> RecordBatch:
        cell, estimator, trial_index, status, message = np.array(self._flat_rows).reshape(-1, 5).T
        names = dict.fromkeys(name for names in set(map(tuple, self._values)) for name in names)
        return RecordBatch(
            cell.astype(np.int32),
            estimator.astype(np.int32),
            trial_index.astype(np.int64),
            status.astype(np.int8),
            message.astype(np.int32),
            list(self._messages),
            {
                str(name): _build_column([row.get(name, np.nan) for row in self._values])
                for name in names
            },
            {name: outputs[name].attrs for name in names if name in outputs},
        )


def _build_column(items: list[Any]) -> ValueArray:
    """Stack the values of one output. Vectors are padded with NaN to the greatest length."""
    if np.ndarray not in set(map(type, items)):
        return np.array(items)
    column = np.full((len(items), max(map(np.size, items))), np.nan)
    for row, item in zip(column, items, strict=True):
        row[: np.size(item)] = item
    return column


def pad_vectors(values: ValueArray, width: int, rank: int = 1) -> ValueArray:
    """Return `values` with its vector axis padded with NaN to the length `width`.

    `rank` is the number of axes before the vector axis. If `values` has only `rank` axes, it
    contains scalars, which are treated as vectors of length 1.
    """
    if values.ndim == rank:
        values = values[..., None]
    pad_width = width - values.shape[-1]
    return (
        np.pad(values, [(0, 0)] * rank + [(0, pad_width)], constant_values=np.nan)
        if pad_width
        else values
    )


def remap_message_indices(
    message_indices: NDArray[np.int32], messages: list[str], index_by_message: dict[str, int]
) -> NDArray[np.int32]:
    """Convert indices into `messages` to indices in `index_by_message`. -1 stays -1.

    Messages that `index_by_message` lacks are added to it.
    """
    new_indices = [index_by_message.setdefault(text, len(index_by_message)) for text in messages]
    return np.array([*new_indices, -1], dtype=np.int32)[message_indices]


def concatenate_batches(batches: Sequence[RecordBatch]) -> RecordBatch:
    """Return one batch with the rows of all `batches` and the union of their outputs."""
    batches = batches or [RecordBatchBuilder().build_batch({})]
    index_by_message: dict[str, int] = {}
    message_indices = [
        remap_message_indices(batch.message, batch.messages, index_by_message) for batch in batches
    ]
    values = {}
    for name in sorted({name for batch in batches for name in batch.values}):
        columns = [b.values[name] if name in b.values else np.full(len(b), np.nan) for b in batches]
        if widths := [column.shape[1] for column in columns if column.ndim == 2]:
            columns = [pad_vectors(column, max(widths)) for column in columns]
        values[name] = np.concatenate(columns)
    return RecordBatch(
        np.concatenate([batch.cell for batch in batches]),
        np.concatenate([batch.estimator for batch in batches]),
        np.concatenate([batch.unit for batch in batches]),
        np.concatenate([batch.status for batch in batches]),
        np.concatenate(message_indices),
        list(index_by_message),
        values,
        {name: attrs for batch in batches for name, attrs in batch.outputs.items()},
    )


def find_differing_outputs(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """Return the names of the outputs whose values differ between `first` and `second`.

    The tolerance allows for rounding differences between processors.
    """

    def is_different(name: str) -> bool:
        pair = [np.atleast_1d(values.get(name, np.nan)) for values in (first, second)]
        a, b = (pad_vectors(vector, max(map(len, pair)), rank=0) for vector in pair)
        return not np.allclose(a, b, rtol=1e-7, atol=1e-14, equal_nan=True)

    return [name for name in sorted({*first, *second}) if is_different(name)]
