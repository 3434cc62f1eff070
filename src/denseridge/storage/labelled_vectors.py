"""Stack the entries of labelled vectors, which records store as scalars, into a cube's vectors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from denseridge.core.labels import DEFAULT_PARAMETER_NAME
from denseridge.core.record_batch import ValueArray
from denseridge.core.resources import require_memory

if TYPE_CHECKING:
    import xarray as xr

Attrs = dict[str, Any]
_ENTRY_KEYS = ("vector", "variable", "label")


def stack_labelled_vectors(
    values: Mapping[str, ValueArray],
    outputs: Mapping[str, Attrs],
    declared_outputs: Mapping[str, Attrs],
) -> tuple[dict[str, ValueArray], dict[str, Attrs], dict[str, list[str]]]:
    """Return the values and attributes of each variable, and the labels of each labelled one.

    A vector has the union of the labels of all fits, in order of first appearance.
    """
    stacked_values, stacked_outputs = dict(values), dict(outputs)
    # The values of each entry by vector, variable and label. The variable None gives the order.
    entries: dict[str, dict[Any, dict[str, ValueArray]]] = defaultdict(lambda: defaultdict(dict))
    for name in values:
        if "label" in (attrs := outputs.get(name, {})):
            variable = attrs.get("variable")
            entries[attrs["vector"]][variable][attrs["label"]] = stacked_values.pop(name)
            if variable is not None:
                stacked_outputs[variable] = {k: v for k, v in attrs.items() if k not in _ENTRY_KEYS}
    labels_by_variable = {}
    for vector, variables in entries.items():
        indices = variables.pop(None, {})
        labels = sorted(indices, key=lambda label: _find_first_appearance(indices[label]))
        _move_unlabelled_values(vector, indices, stacked_values, stacked_outputs, variables)
        extra_labels = {label for columns in variables.values() for label in columns} - {*labels}
        labels += sorted(extra_labels, key=lambda label: (len(label), label))
        for variable, columns in variables.items():
            stacked_values[variable] = _stack_columns(variable, columns, labels)
            labels_by_variable[variable] = labels
        if vector == DEFAULT_PARAMETER_NAME:
            stacked_outputs[vector] = stacked_outputs.get(vector, {}) | {"dimension": "parameter"}
    merged_outputs = {
        name: stacked_outputs.get(name, {}) | declared_outputs.get(name, {})
        for name in [*stacked_values, *entries]
    }
    # Vectors with different labels cannot share a declared dimension.
    for vector in entries:
        dim, labels = merged_outputs[vector].get("dimension"), labels_by_variable.get(vector, [])
        sharing_names = (n for n, attrs in merged_outputs.items() if attrs.get("dimension") == dim)
        if dim and any(labels_by_variable.get(name, []) != labels for name in sharing_names):
            merged_outputs[vector]["dimension"] = f"{vector}_{dim}"
    return stacked_values, merged_outputs, labels_by_variable


def _find_first_appearance(indices: ValueArray) -> tuple[int, float]:
    """Return the first fit that has a label, and the label's index in that fit's vector."""
    fit_index = int(np.isnan(indices).argmin())
    return fit_index, float(indices.flat[fit_index])


def _move_unlabelled_values(
    vector: str,
    indices: Mapping[str, ValueArray],
    values: dict[str, ValueArray],
    outputs: dict[str, Attrs],
    variables: dict[str, dict[str, ValueArray]],
) -> None:
    """Move the values that other fits returned for `vector` without labels into `variables`.

    An unlabelled vector gets the labels 0, 1 and so on. A scalar is labelled by its name, so an
    estimate named x is the same parameter as the entry x of an unnamed estimate.
    """
    for name, array in list(values.items()):
        attrs = outputs.get(name, {})
        parameter = attrs.get("parameter", name)
        is_named_entry = (
            vector == DEFAULT_PARAMETER_NAME
            and "role" in attrs
            and parameter in indices
            and array.ndim == 3
            and (np.isnan(array) | np.isnan(indices[parameter])).all()
        )
        if parameter != vector and not is_named_entry:
            continue
        variable = vector + name.removeprefix(parameter)
        outputs[variable] = attrs | {"parameter": vector} if "role" in attrs else attrs
        del values[name]
        labels = [parameter] if array.ndim == 3 else map(str, range(array.shape[-1]))
        for index, label in enumerate(labels):
            column = array if array.ndim == 3 else array[..., index]
            variables[variable][label] = np.fmax(variables[variable].get(label, np.nan), column)


def _stack_columns(name: str, columns: Mapping[str, ValueArray], labels: list[str]) -> ValueArray:
    shape = next(iter(columns.values())).shape
    description = f"The vector {name}, with {len(labels):,} labels,"
    require_memory(8 * len(labels) * int(np.prod(shape)), description, "Record fewer entries.")
    missing_column = np.broadcast_to(np.nan, shape)
    return np.stack([columns.get(label, missing_column) for label in labels], axis=-1)


def align_vector_labels(cubes: Sequence["xr.Dataset"]) -> tuple[list["xr.Dataset"], Attrs]:
    """Give each labelled vector the same labels in all `cubes`. Also return these by dimension."""
    rank = cubes[0].status.ndim
    dim_by_name = {
        name: str(array.dims[-1])
        for cube in cubes
        for name, array in cube.data_vars.items()
        if array.ndim > rank and cube[array.dims[-1]].dtype.kind != "i"
    }
    if not dim_by_name:
        return list(cubes), {}

    def add_labels(array: "xr.DataArray", dim: str) -> "xr.DataArray":
        if array.ndim == rank:
            return array.expand_dims({dim: [array.attrs.get("parameter", array.name)]}, axis=-1)
        labels = list(map(str, array[array.dims[-1]].values))
        return array.rename({array.dims[-1]: dim}).assign_coords({dim: labels})

    arrays_by_cube = [
        {name: add_labels(cube[name], dim) for name, dim in dim_by_name.items() if name in cube}
        for cube in cubes
    ]
    labels_by_dim: dict[str, list[str]] = {}
    for arrays in arrays_by_cube:
        for name, array in arrays.items():
            dim = dim_by_name[name]
            labels = [*labels_by_dim.get(dim, ()), *array[dim].values.tolist()]
            labels_by_dim[dim] = list(dict.fromkeys(labels))
    aligned_cubes = []
    for cube, arrays in zip(cubes, arrays_by_cube, strict=True):
        aligned_arrays = {
            name: array.reindex({dim_by_name[name]: labels_by_dim[dim_by_name[name]]})
            for name, array in arrays.items()
        }
        remainder = cube.drop_dims({cube[name].dims[-1] for name in arrays} - {*cube.status.dims})
        aligned_cubes.append(remainder.assign(aligned_arrays)[list(cube.data_vars)])
    return aligned_cubes, labels_by_dim
