"""Compare two computations of the same fit, for the determinism check and for verification."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from denseridge.core.grid import list_grid_cells
from denseridge.core.labels import is_label_index
from denseridge.core.record_batch import RecordBatch, find_differing_outputs
from denseridge.storage.request import RunRequest

OutputValues = Mapping[str, Any]


class FitIndex(NamedTuple):
    """Identifies a fit. `cell` and `estimator` index a request's cells and estimators."""

    cell: int
    estimator: int
    trial_index: int

    @classmethod
    def from_batch(cls, batch: RecordBatch, row: int) -> Self:
        return cls(int(batch.cell[row]), int(batch.estimator[row]), int(batch.unit[row]))

    def get_label(self, request: RunRequest) -> str:
        return list(request.estimators)[self.estimator]

    def format_location(self, request: RunRequest) -> str:
        """Return the cell and the trial, as in "n = 60, replication = 3"."""
        study_type = request.study_type
        trial = {study_type.trial_dim: study_type.format_trial_index(self.trial_index)}
        coordinates = list_grid_cells(request.grid)[self.cell] | trial
        return ", ".join(f"{axis} = {value}" for axis, value in coordinates.items())


def find_primary_differences(
    expected: OutputValues,
    actual: OutputValues,
    output_attrs: Mapping[str, Mapping[str, Any]],
    method_output_names: Collection[str],
) -> list[str]:
    """Return the names of the primary outputs of `actual` that differ from `expected`.

    Losses, estimates and booleans are primary. Other outputs, such as a timing, may legitimately
    differ between two computations, so they are primary only if none of `method_output_names`
    agrees. One that is NaN in both, because it is not applicable to this fit, agrees.
    """
    if not (differing_names := find_differing_outputs(expected, actual)):
        return []
    names = {name for name in method_output_names if not is_label_index(output_attrs.get(name, {}))}
    has_equal_output = bool(names.difference(differing_names))

    def is_primary(name: str) -> bool:
        is_declared = bool({"better", "role"} & output_attrs.get(name, {}).keys())
        is_boolean = all(np.isin(v.get(name, np.nan), (0, 1)).all() for v in (expected, actual))
        return is_declared or is_boolean or not has_equal_output

    return [name for name in differing_names if name in names and is_primary(name)]
