"""`until`: each cell runs in fixed batches until it is precise enough or reaches the cap.

After a batch, the rule reads only the replications up to that batch. Where a cell stops therefore
depends only on the numbers, and not on workers, interruptions or other stored results.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from denseridge.config.spec import StudySpec
from denseridge.core.grid import list_grid_cells
from denseridge.core.status import Status
from denseridge.errors import format_truncated_list
from denseridge.storage.request import RunRequest, StoppingState
from denseridge.storage.request_log import RequestLog
from denseridge.storage.result_arrays import ResultArrays

_FIRST_BATCH_SIZE, _GROWTH_FACTOR, _COUNT_MULTIPLE = 100, 1.25, 50


def create_initial_state(spec: StudySpec) -> StoppingState:
    """Return the state that requests the first batch, or all trials if there is no `until`."""
    if spec.until is None:
        return StoppingState()
    count = min(_FIRST_BATCH_SIZE, spec.replications)
    return StoppingState([count] * len(spec.cells), is_finished=False)


def get_next_count(count: int, max_count: int) -> int:
    """Return the next of 100, 150, 200, 250, 350, ..., which overshoot by an eighth on average."""
    return min(-int(-count * _GROWTH_FACTOR // _COUNT_MULTIPLE) * _COUNT_MULTIPLE, max_count)


def plan_next_batch(
    study_directory: Path, spec: StudySpec, request: RunRequest, *, single_step: bool = False
) -> RunRequest:
    """Return the request for the first batch that is not stored, or the finished request.

    With `single_step`, advance by at most one batch.
    """
    from denseridge.analysis.precision import compute_max_se_ratio
    from denseridge.analysis.spec import StoppingRuleSpec
    from denseridge.storage.cube import build_study_cube

    assert request.stopping.replication_counts is not None
    until, max_count = StoppingRuleSpec.model_validate(spec.until), spec.replications
    counts, cells = np.array(request.stopping.replication_counts), list_grid_cells(request.grid)
    stored_requests = RequestLog.from_directory(study_directory).requests
    stored_count = min(max_count, max(len(stored.trial_indices) for stored in stored_requests))
    arrays = ResultArrays(
        study_directory,
        limit_to_request=request.replace_stopping(replication_counts=[stored_count] * len(cells)),
    )
    cell_indices = arrays.get_cell_indices(cells)
    count = int(counts.max())
    is_in_shard = np.arange(len(cells)) % request.shard.count == request.shard.index
    is_active = (counts == count) & is_in_shard
    request = request.replace_changes(invalidated_labels=[], redefined_labels=[])
    cube = None
    while is_active.any():
        if (
            count > stored_count
            or (arrays.status[cell_indices[is_active], :, :count] > Status.FAILED).any()
        ):
            break
        cube = build_study_cube(arrays) if cube is None else cube
        se_ratios = compute_max_se_ratio(
            cube.isel({request.study_type.trial_dim: slice(count)}), until, count == max_count
        )
        is_active &= ~(se_ratios.values.ravel()[cell_indices] <= 1)
        if count == max_count or not is_active.any():
            notes = _format_cap_notes([cells[i] for i in np.flatnonzero(is_active)], max_count)
            state = StoppingState(counts.tolist(), is_finished=True, cap_notes=notes)
            return replace(request, stopping=state)
        counts[is_active] = count = get_next_count(count, max_count)
        if single_step:
            break
    return request.replace_stopping(
        replication_counts=counts.tolist(), is_finished=not is_active.any()
    )


def _format_cap_notes(capped_cells: list[dict[str, Any]], max_count: int) -> list[str]:
    if not capped_cells:
        return []
    cell_names = [
        " ".join(f"{axis}={value}" for axis, value in cell.items()) or "the only cell"
        for cell in capped_cells
    ]
    return [
        f"Still short of the requested standard error at the cap of {max_count:,} replications: "
        f"{format_truncated_list(cell_names, 20)}."
    ]
