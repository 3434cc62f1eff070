"""Build the labelled xarray cube of one study from its result arrays."""

import json
import logging
import re
from collections.abc import Container
from typing import Any

import numpy as np
import xarray as xr

from denseridge import __version__
from denseridge.core.commands import format_command_line, make_paths_relative
from denseridge.core.hashing import compute_digest
from denseridge.core.record_batch import pad_vectors, remap_message_indices
from denseridge.core.status import UNFINISHED_NOTE, Status
from denseridge.storage.annotations import annotate_cube
from denseridge.storage.coordinates import assign_setting_coords, to_coordinate_array
from denseridge.storage.labelled_vectors import stack_labelled_vectors
from denseridge.storage.redaction import redact_config, redact_definition
from denseridge.storage.request import FORMAT_VERSION, RunRequest
from denseridge.storage.result_arrays import ResultArrays
from denseridge.storage.status import list_unfinished_requests, select_covering_commands

logger = logging.getLogger(__name__)


def make_variable_name(name: str, used_names: Container[object]) -> str:
    """Return a form of `name` that is valid in netCDF and is not in `used_names`."""
    name = re.sub(r"^\W|^$|[/\x00-\x1f]| $", "_", name)
    while name in used_names:
        name = f"fitted_{name}"
    return name


def list_rebuild_commands(result_arrays: ResultArrays, *, sweep: bool = False) -> list[str]:
    """Return the commands that recompute the study, with paths relative to where they ran."""

    def format_command(request: RunRequest) -> str:
        if request.in_memory_names:
            return f"# the Python call that was given {', '.join(request.in_memory_names)}"
        arguments = request.get_run_arguments(
            result_arrays.request_log.get_superseded_labels(request),
            whole_sweep=sweep and request.is_in_sweep,
        )
        arguments = make_paths_relative(arguments, request.provenance.working_directory)
        return format_command_line("denseridge", "run", *arguments)

    requests = select_covering_commands(result_arrays, result_arrays.status != Status.ABSENT)
    return list(dict.fromkeys(map(format_command, reversed(requests))))


def build_study_cube(result_arrays: ResultArrays, *, sweep: bool = False) -> xr.Dataset:
    for path in result_arrays.corrupt_paths:
        logger.warning("%s is corrupt and was skipped. Run the study again to recompute it.", path)
    request_log = result_arrays.request_log
    latest_request, study_type = request_log.latest_request, request_log.latest_request.study_type
    coords = {
        **{axis: to_coordinate_array(values) for axis, values in result_arrays.grid.items()},
        "estimator": result_arrays.labels,
        study_type.trial_dim: study_type.to_coordinate(result_arrays.trial_indices),
    }
    dims, shape = list(coords), [len(values) for values in coords.values()]
    variables, vector_coords = _build_variables(result_arrays, dims, shape)
    coords |= vector_coords
    # Drop unused messages and sort, so that the indices do not depend on the execution order.
    messages = list(result_arrays.messages)
    used_messages = sorted(
        messages[i] for i in np.unique(result_arrays.message[result_arrays.message >= 0])
    )
    index_by_message = {text: i for i, text in enumerate(used_messages)}
    message_indices = (
        remap_message_indices(result_arrays.message, messages, index_by_message)
        if messages
        else result_arrays.message
    )
    flag_attrs = {
        "flag_values": np.array(list(Status), dtype=np.int8),
        "flag_meanings": " ".join(status.name.lower() for status in Status),
    }
    variables["status"] = dims, result_arrays.status.reshape(shape), flag_attrs
    variables["message"] = dims, message_indices.reshape(shape), {}
    cap_notes_by_shard = {
        r.shard: r.stopping.cap_notes
        for r in request_log.requests
        if r.command_digest == latest_request.command_digest
    }
    notes = [
        *latest_request.display.notes,
        *dict.fromkeys(note for cap_notes in cap_notes_by_shard.values() for note in cap_notes),
    ]
    if list_unfinished_requests(result_arrays):
        notes.append(UNFINISHED_NOTE)
    environment = request_log.environment
    json_attrs = {
        "config": redact_config(latest_request.config, environment),
        "definitions": {
            "source": redact_definition(latest_request.source, environment),
            "estimators": {
                label: redact_definition(definition, environment)
                for label, definition in request_log.definitions.items()
            },
        },
        "tags": {
            label: r.display.tags.get(label, [])
            for r in request_log.requests
            for label in request_log.get_current_labels(r)
        },
        "scenarios": environment.redact_settings(request_log.scenarios),
        "accepted": [
            acceptance_note
            for request in request_log.requests
            for acceptance_note in request.changes.acceptance_notes
        ],
        "versions": latest_request.provenance.versions,
        "messages": used_messages,
        "notes": notes,
        "files": result_arrays.files,
    }
    attrs = {
        "format_version": FORMAT_VERSION,
        "kind": study_type.to_json(),
        "experiment": latest_request.experiment,
        "seed": latest_request.source.seed,
        "command": "\n".join(list_rebuild_commands(result_arrays, sweep=sweep)),
        **{name: json.dumps(value) for name, value in json_attrs.items()},
        "derived_from": compute_digest([__version__, FORMAT_VERSION, result_arrays.files]),
    }
    cube = assign_setting_coords(xr.Dataset(variables, coords, attrs))
    return cube if sweep else annotate_cube(cube, request_log.has_declared_law)


def _build_variables(
    result_arrays: ResultArrays, dims: list[str], shape: list[int]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the dimensions, values and attributes of each output, and the vectors' coordinates.

    Outputs that declare `better` come first, in declaration order. The others are sorted by name.
    """
    declared_outputs: dict[str, dict[str, Any]] = {}
    for request in result_arrays.request_log.requests:
        declared_outputs |= request.display.output_attrs
    index_by_name = {
        name: i for i, name in enumerate(declared_outputs) if "better" in declared_outputs[name]
    }
    arrays, outputs, labels_by_name = stack_labelled_vectors(
        result_arrays.values, result_arrays.outputs, declared_outputs
    )
    names = sorted(arrays, key=lambda name: (index_by_name.get(name, len(index_by_name)), name))
    parameter_by_vector = {n: outputs[n].get("parameter", n) for n in names if arrays[n].ndim == 4}
    vector_dims = {
        name: make_variable_name(
            outputs.get(parameter, {}).get("dimension") or f"{parameter}_index", dims
        )
        for name, parameter in parameter_by_vector.items()
    }
    variables: dict[str, Any] = {}
    coords: dict[str, Any] = {}
    for name in names:
        values, variable_dims, attrs = arrays[name], dims, outputs[name]
        if name in vector_dims:
            same_dim_names = (
                other_name
                for other_name in vector_dims
                if vector_dims[other_name] == vector_dims[name]
            )
            values = pad_vectors(values, max(arrays[x].shape[-1] for x in same_dim_names), rank=3)
            variable_dims, attrs = (
                [*dims, vector_dims[name]],
                attrs | {"dimension": vector_dims[name]},
            )
            coords[vector_dims[name]] = labels_by_name.get(name, np.arange(values.shape[-1]))
        used_names = {
            *dims,
            *vector_dims.values(),
            "status",
            "message",
            *variables,
            *(set(names) - {name}),
        }
        variables[make_variable_name(name, used_names)] = (
            variable_dims,
            values.reshape(*shape, *values.shape[3:]),
            attrs,
        )
    return variables, coords
