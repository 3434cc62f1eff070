"""Load the cube of a study, a sweep or a standalone `results.nc`."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from denseridge.core.hashing import compute_digest
from denseridge.core.record_batch import pad_vectors, remap_message_indices
from denseridge.core.resources import require_cube_memory
from denseridge.core.status import Status
from denseridge.storage.annotations import annotate_cube, has_declared_law
from denseridge.storage.coordinates import (
    assign_setting_coords,
    merge_scenarios,
    to_coordinate_array,
)
from denseridge.storage.cube import build_study_cube, make_variable_name
from denseridge.storage.cube_file import read_cube
from denseridge.storage.labelled_vectors import align_vector_labels
from denseridge.storage.request_log import CUBE_FILE, RequestLog
from denseridge.storage.result_arrays import ResultArrays
from denseridge.storage.stored_grid import merge_axis_values, merge_ordered_lists
from denseridge.storage.sweep_directory import (
    is_study,
    list_study_directories,
    make_study_directory_name,
    require_same_sweep,
    to_dimension_name,
)

_FILL_VALUES = {"status": np.int8(Status.ABSENT), "message": np.int32(-1)}


def load_cube(path: Path) -> xr.Dataset:
    if path.is_file():
        cube = assign_setting_coords(read_cube(path))
        process_template = json.loads(cube.attrs.get("config", "{}")).get("dgp")
        return annotate_cube(cube, has_declared_law(cube.attrs["format_version"], process_template))
    study_directories = list_study_directories(path)
    if study_directories == [path]:
        is_standalone_cube = not is_study(path) and (path / CUBE_FILE).is_file()
        return (
            load_cube(path / CUBE_FILE)
            if is_standalone_cube
            else build_study_cube(ResultArrays(path))
        )
    study_arrays = [ResultArrays(directory) for directory in study_directories]
    require_same_sweep({arrays.study_directory: arrays.request_log for arrays in study_arrays})
    cubes = [build_study_cube(arrays, sweep=True) for arrays in study_arrays]
    request_logs = [arrays.request_log for arrays in study_arrays]
    is_law_declared = all(request_log.has_declared_law for request_log in request_logs)
    return annotate_cube(_stack_cubes(cubes, request_logs), is_law_declared)


def _stack_cubes(cubes: list[xr.Dataset], request_logs: list[RequestLog]) -> xr.Dataset:
    """Combine the cubes of a sweep's studies, with a leading dimension for each swept key."""
    study_dims = [str(name) for name in cubes[0].status.dims]
    sweep_coords, sweep_indices = _build_sweep_coords(request_logs, study_dims)
    coords = sweep_coords | _merge_study_coords(cubes, study_dims)
    dims = list(coords)
    require_cube_memory(math.prod(map(len, coords.values())))
    cubes, label_coords = align_vector_labels(cubes)
    coords |= label_coords
    for cube in cubes:
        for dim in set(map(str, cube.dims)) - {*study_dims, *label_coords}:
            coords[dim] = np.arange(max(cube.sizes[dim], len(coords.get(dim, ()))))
    result = xr.Dataset(coords=coords, attrs=_merge_attrs(cubes, request_logs))
    study_indices = [
        np.ix_(*(result.indexes[dim].get_indexer(cube.indexes[dim]) for dim in study_dims))
        for cube in cubes
    ]
    studies = list(zip(cubes, sweep_indices, study_indices, strict=True))
    for name in merge_ordered_lists([str(name) for name in cube.data_vars] for cube in cubes):
        result[make_variable_name(name, {*result.variables})] = _stack_variable(
            name, [study for study in studies if name in study[0]], result, dims
        )
    return assign_setting_coords(result)


def _build_sweep_coords(
    request_logs: list[RequestLog], study_dims: list[str]
) -> tuple[dict[str, Any], list[tuple[int, ...]]]:
    """Return the coordinate of each swept key, and each study's index along those coordinates."""
    points = [request_log.latest_sweep_request.sweep.coordinates for request_log in request_logs]
    coords, indices_by_key = {}, []
    for key in points[0]:
        values = to_coordinate_array([point[key] for point in points]).tolist()
        name = f"swept_{key}" if key in study_dims else to_dimension_name(key)
        coords[name] = merge_axis_values([value] for value in values)
        indices_by_key.append([coords[name].index(value) for value in values])
    return coords, list(zip(*indices_by_key, strict=True))


def _merge_study_coords(cubes: list[xr.Dataset], study_dims: list[str]) -> dict[str, Any]:
    """Return the union of the cubes' coordinates along each of `study_dims`."""
    *label_dims, trial_dim = study_dims
    coords: dict[str, Any] = {
        dim: merge_axis_values(cube[dim].values.tolist() for cube in cubes) for dim in label_dims
    }
    coords[trial_dim] = np.unique(np.concatenate([cube[trial_dim].values for cube in cubes]))
    return coords


def _stack_variable(
    name: str,
    studies: list[tuple[xr.Dataset, tuple[int, ...], Any]],
    result: xr.Dataset,
    dims: list[str],
) -> tuple[list[Any], Any, dict[Any, Any]]:
    """Return the dimensions, values and attributes of the variable `name` in `result`.

    Each study is a cube, its index along the swept keys, and its indices along the other `dims`.
    """
    rank = studies[0][0].status.ndim
    widest = max((cube.variables[name] for cube, _, _ in studies), key=lambda v: v.ndim)
    variable_dims = [*dims, *widest.dims[rank:]]
    values = np.full([result.sizes[dim] for dim in variable_dims], _FILL_VALUES.get(name, np.nan))
    index_by_message = {text: i for i, text in enumerate(json.loads(result.attrs["messages"]))}
    for cube, sweep_index, study_index in studies:
        study_values = cube.variables[name].values
        if name == "message":
            messages = json.loads(cube.attrs["messages"])
            study_values = remap_message_indices(study_values, messages, index_by_message)
        if widest.ndim > rank:
            study_values = pad_vectors(study_values, values.shape[-1], rank)
        values[sweep_index][study_index] = study_values
    return variable_dims, values, widest.attrs


def _merge_attrs(cubes: list[xr.Dataset], request_logs: list[RequestLog]) -> dict[str, Any]:
    def collect_attr(name: str) -> list[Any]:
        return [json.loads(cube.attrs[name]) for cube in cubes]

    def collect_unique_items(name: str) -> list[Any]:
        return list(dict.fromkeys(item for items in collect_attr(name) for item in items))

    config = collect_attr("config")[0]
    if isinstance(config.setdefault("analysis", {}).get("published"), str):
        config["analysis"]["published"] = None  # at most one study has the paper's settings
    notes_by_study = collect_attr("notes")
    merged_notes = [
        note
        for note in notes_by_study[0]
        if all(note in other_notes for other_notes in notes_by_study)
    ]
    points = [request_log.latest_sweep_request.sweep.coordinates for request_log in request_logs]
    merged_notes += [
        f"At {', '.join(f'{key}={value}' for key, value in point.items())}: {note}"
        for point, study_notes in zip(points, notes_by_study, strict=True)
        for note in study_notes
        if note not in merged_notes
    ]
    names = map(make_study_directory_name, points)
    json_attrs = {
        "config": config,
        "definitions": dict(zip(names, collect_attr("definitions"), strict=True)),
        "tags": {
            label: tags for study_tags in collect_attr("tags") for label, tags in study_tags.items()
        },
        "scenarios": merge_scenarios(collect_attr("scenarios")),
        "accepted": collect_unique_items("accepted"),
        "messages": sorted(collect_unique_items("messages")),
        "notes": merged_notes,
        "files": collect_unique_items("files"),
    }
    commands = (line for cube in cubes for line in cube.attrs["command"].splitlines())
    return cubes[0].attrs | {
        **{name: json.dumps(value) for name, value in json_attrs.items()},
        "command": "\n".join(dict.fromkeys(commands)),
        "derived_from": compute_digest([cube.attrs["derived_from"] for cube in cubes]),
    }
