"""Read and write part files. Each stores the records of a few seconds of computation."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from denseridge.core.grid import Value
from denseridge.core.record_batch import RecordBatch
from denseridge.files import write_atomically
from denseridge.storage import migration_v1
from denseridge.storage.request import FORMAT_VERSION, require_supported_format
from denseridge.storage.visibility import list_visible_paths, mark_visible

# The stored format: each key of the header that stores a field of PartFile, and that field.
_FIELDS_BY_KEY = {
    "stamp": "timestamp_ns",
    "generation": "generation",
    "source": "source_digest",
    "cells": "cells",
    "estimators": "estimator_digests",
}
_COLUMNS = ("cell", "estimator", "unit", "status", "message")


class CorruptPartError(Exception):
    """A part file cannot be parsed, or fails its checksum."""


@dataclass
class PartFile:
    timestamp_ns: int  # of the request that computed it
    generation: int  # of that request
    source_digest: str
    cells: list[dict[str, Value]]  # indexed by `batch.cell`
    estimator_digests: dict[str, str]  # by label, indexed by `batch.estimator`
    batch: RecordBatch
    # For user code: the `labels` that the run computed, its `files` and its `platform`.
    observed: dict[str, Any] = field(default_factory=dict)

    def write_file(self, study_directory: Path) -> Path:
        batch = self.batch
        scalar_values = {name: values for name, values in batch.values.items() if values.ndim == 1}
        vector_names = [name for name in batch.values if name not in scalar_values]
        header = {key: getattr(self, name) for key, name in _FIELDS_BY_KEY.items()} | {
            "format_version": FORMAT_VERSION,
            "variables": list(scalar_values),
            "vectors": vector_names,
            "outputs": batch.outputs,
            "messages": batch.messages,
        }
        header |= {"observed": self.observed} if self.observed else {}
        records = np.empty(len(batch), [(name, getattr(batch, name).dtype) for name in _COLUMNS])
        for name in _COLUMNS:
            records[name] = getattr(batch, name)
        arrays: dict[str, Any] = {
            "header": np.frombuffer(json.dumps(header).encode(), dtype=np.uint8),
            "records": records,
            "values": np.array(list(scalar_values.values())),
            **{f"vector{i}": batch.values[name] for i, name in enumerate(vector_names)},
        }
        path = study_directory / "parts" / f"{self.timestamp_ns:019d}-{uuid.uuid4().hex[:16]}.npz"
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, **arrays)
        mark_visible(path)
        return path


def list_part_paths(study_directory: Path) -> list[Path]:
    """Return the paths of the study's part files, oldest first."""
    return list_visible_paths(study_directory, "parts")


def iter_part_headers(study_directory: Path) -> Iterator[dict[str, Any]]:
    """Yield the header of each readable part file, without loading its records."""
    for path in list_part_paths(study_directory):
        header = None
        # Loading the records reports a corrupt file.
        with suppress(Exception), path.open("rb") as file, np.lib.npyio.NpzFile(file) as npz_file:
            header = json.loads(npz_file["header"].tobytes())
        if header is not None:
            yield header


def read_part(path: Path) -> PartFile:
    with path.open("rb") as file:
        try:
            # Reading a zip member to its end verifies its CRC.
            with np.lib.npyio.NpzFile(file) as npz_file:
                arrays = {name: npz_file[name] for name in npz_file.files}
            header = json.loads(arrays["header"].tobytes())
            version = header["format_version"]
            if version <= FORMAT_VERSION:
                return _parse_part(header, arrays)
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy raise many types for corrupt input
            raise CorruptPartError(path) from error
    require_supported_format(version, path)
    raise CorruptPartError(path)


def _parse_part(header: dict[str, Any], arrays: dict[str, Any]) -> PartFile:
    if header["format_version"] == 1:
        migration_v1.upgrade_part(header, arrays)
    records = arrays.get("records", arrays)
    values = dict(zip(header["variables"], arrays["values"], strict=True))
    values |= {name: arrays[f"vector{i}"] for i, name in enumerate(header["vectors"])}
    batch = RecordBatch(
        **{name: records[name] for name in _COLUMNS},
        messages=header["messages"],
        values=values,
        outputs=header["outputs"],
    )
    fields = {name: header[key] for key, name in _FIELDS_BY_KEY.items()}
    return PartFile(**fields, batch=batch, observed=header.get("observed", {}))
