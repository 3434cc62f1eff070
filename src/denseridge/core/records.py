"""The outcome of one method on one trial input, as the named values that a cube stores."""

from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, get_args

import numpy as np

from denseridge.core.interval_limits import SCALAR_TYPES, split_interval
from denseridge.core.labels import EntryOutput, get_estimate_labels, get_labels, select_entries
from denseridge.core.outputs import NOT_APPLICABLE, Estimate, Output, Role
from denseridge.errors import format_truncated_list

_MAX_VECTOR_LENGTH = 1_000_000
_PROPORTION_OUTPUT = Output(statistic="mean")
_ROLES = get_args(Role)
# Indices into a list of an estimate's components, which is in `Role` order.
_VALUE, _SE, _DF, _LOWER, _UPPER, _P_VALUE, _TRUTH, _LEVEL, _NULL = range(len(_ROLES))


@dataclass(slots=True)
class Record:
    """The outcome of one fit.

    If `trial_input` and `error` are both None, the cell had no input in this trial.
    """

    cell: int
    estimator: int
    trial_input: Any = None
    # The metadata inferred from the type of each value. All records of a run share this dict.
    outputs: dict[str, Output] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)  # floats and float vectors
    result: Any = None  # the method's return value, for `replay`
    message: str | None = None  # the error message, or else the first warning
    error: BaseException | None = None
    has_number: bool = False  # whether any plain output or estimate is not NaN

    def add_output(self, name: str, value: Any, truth: Any = None) -> None:
        """Add a number, boolean, vector or `Estimate`. A NaN is stored and sets a warning.

        If `truth` is not None, a plain number or vector is also treated as an estimate.
        """
        values = self.values
        if isinstance(value, float) and value == value and truth is None and name not in values:
            values[name], self.has_number = value, True  # fast path that skips validation
        elif not isinstance(name, str):
            raise TypeError(f"An output name must be a string, got {name!r}.")
        elif isinstance(value, Estimate):
            self.add_estimate(name, value, truth)
        elif truth is not None:
            self.add_estimate(name, Estimate(value), truth)
        elif (labels := get_labels(value)) is not None:
            entries = self._to_floats(name, select_entries(value, labels, name), is_main=True)
            self._store_entries(name, name, self.outputs.get(name, Output()), labels, entries)
            self._store_label_order(name, labels)
        elif value is not NOT_APPLICABLE:
            self._store_value(name, self._to_floats(name, value, is_main=True))

    def add_estimate(self, name: str, estimate: Estimate, truth: Any) -> None:
        """Add the components of `estimate` as the outputs NAME, NAME_se and so on."""
        value, null = estimate.value, estimate.null
        components = [value, estimate.se, estimate.df, None, None, estimate.p_value, truth]
        if estimate.level is not None or type(null) is not int or null:
            components += estimate.level, None if type(null) is int and not null else null
        if estimate.interval is not None and estimate.interval is not NOT_APPLICABLE:
            components[_LOWER:_P_VALUE] = split_interval(name, estimate.interval, value)
        if not isinstance(value, SCALAR_TYPES):
            self._add_components(name, components)
            return
        values, outputs = self.values, self.outputs
        # Passing the keyword `strict` would slow down this hot loop.
        for (key, output), component in zip(_get_estimate_outputs(name), components):  # noqa: B905
            if component is None:
                continue
            outputs[key] = output
            if isinstance(component, float) and component == component and key not in values:
                values[key] = component  # fast path that skips validation
            elif component is not NOT_APPLICABLE:
                self._store_value(
                    key, _broadcast_component(name, output, self._to_floats(key, component))
                )
        if value == value:
            self.has_number = True
        if estimate.interval is not None or len(components) > _LEVEL:
            _validate_interval(name, *map(values.get, _get_interval_keys(name)))

    def _add_components(self, name: str, components: list[Any]) -> None:
        """Add an estimate whose value is a vector, with or without labels, or is absent."""
        main_index = next(
            (i for i in (_VALUE, _LOWER, _P_VALUE) if components[i] is not None), None
        )
        if main_index is None:
            raise TypeError(f"The value of {name} must be a number or a vector, got None.")
        if components[main_index] is NOT_APPLICABLE:
            return
        if main_index == _P_VALUE:
            components[_TRUTH] = None
        labels = get_estimate_labels(components[main_index], components[_TRUTH])
        if labels == []:  # for example, a variable selection that selects nothing
            return
        _align_components(name, components, labels)
        outputs = _get_estimate_outputs(name)
        arrays = {
            index: self._to_floats(outputs[index][0], component, is_main=index == main_index)
            for index, component in enumerate(components)
            if component is not None and component is not NOT_APPLICABLE
        }
        shape = np.shape(arrays[main_index])
        for index, array in arrays.items():
            key, output = outputs[index]
            arrays[index] = array = _broadcast_component(name, output, array, shape)
            if labels is None:
                self.outputs[key] = output
                self._store_value(key, array)
            else:
                self._store_entries(name, key, output, labels, array)
        self._store_label_order(name, labels or [])
        _validate_interval(name, *map(arrays.get, (_LOWER, _UPPER, _LEVEL)))

    def _store_value(self, name: str, value: Any) -> None:
        if name in self.values:
            raise ValueError(f"Two outputs are named '{name}'. Rename one.")
        self.values[name] = value

    def _store_entries(
        self, vector: str, variable: str | None, output: Output, labels: list[str], entries: Any
    ) -> None:
        for label, entry in zip(labels, entries.tolist(), strict=True):
            key, entry_output = _get_entry_output(vector, variable, output, label)
            self.outputs[key] = entry_output
            self._store_value(key, entry)

    def _store_label_order(self, vector: str, labels: list[str]) -> None:
        if labels:
            self._store_entries(vector, None, Output(), labels, np.arange(float(len(labels))))

    def _to_floats(self, name: str, value: Any, *, is_main: bool = False) -> Any:
        """Return `value` as a float or a float vector, with NaN for masked entries.

        A NaN sets the record's warning, unless it stands for NOT_APPLICABLE. `is_main` is false
        for the components that only accompany an estimate.
        """
        if isinstance(value, float) or type(value) is int:
            floats: Any = float(value)
            has_nan = is_all_nan = floats != floats
        else:
            array, skipped_count = np.asarray(value), 0
            if array.dtype.hasobject and array.ndim == 1:
                skipped_count = sum(entry is NOT_APPLICABLE for entry in array)
                array = np.array([np.nan if entry is NOT_APPLICABLE else entry for entry in array])
            _validate_array(name, array, value)
            if array.dtype.kind == "b":
                self.outputs.setdefault(name, _PROPORTION_OUTPUT)
            floats = array.astype(np.float64)
            if hasattr(value, "filled"):
                floats[np.ma.getmaskarray(value)] = np.nan
            nan_count = np.count_nonzero(np.isnan(floats))
            has_nan, is_all_nan = nan_count > skipped_count, nan_count == floats.size
            floats = floats if floats.ndim else float(floats)
        if has_nan and self.message is None:
            self.message = f"{name} is NaN."
        if is_main and not is_all_nan:
            self.has_number = True
        return floats


def _validate_array(name: str, array: Any, value: Any) -> None:
    if array.dtype.kind not in "biuf" or array.ndim > 1:
        description = f"an array of shape {array.shape}" if array.ndim > 1 else f"{value!r:.60}"
        raise TypeError(
            f"{name} must be a number, a boolean or a vector of them, got {description}."
        )
    if array.size > _MAX_VECTOR_LENGTH:
        raise ValueError(
            f"{name} must have at most {_MAX_VECTOR_LENGTH:,} entries, got {array.size:,}."
        )


def _validate_interval(name: str, lower: Any, upper: Any, level: Any) -> None:
    if lower is not None and upper is not None:
        is_reversed = lower > upper
        if is_reversed if isinstance(lower, float) else is_reversed.any():
            raise ValueError(f"The interval of {name} must have lower <= upper, got upper < lower.")
    if level is not None and not (
        0 < level < 1 if isinstance(level, float) else ((level > 0) & (level < 1)).all()
    ):
        raise ValueError(f"The level of {name} must be between 0 and 1, got {level}.")


def _broadcast_component(
    name: str, output: Output, component: Any, shape: tuple[int, ...] = ()
) -> Any:
    """Return `component`, a float or a vector, with the `shape` of the estimate `name`."""
    if isinstance(component, float):
        return np.full(shape, component) if shape else component
    if component.shape != shape:
        raise ValueError(
            f"{name} has {shape[0] if shape else 1} entries, "
            f"but its {output.role} has {len(component)}."
        )
    return component


def _align_components(name: str, components: list[Any], labels: list[str] | None) -> None:
    """Replace each labelled component by its entries at `labels`, the labels of the estimate.

    A method's own unlabelled components are in the order of its estimate. The truth is shared by
    all methods, so it is never matched by position to a labelled estimate, or the reverse.
    """
    truth = components[_TRUTH]
    if labels is None and (truth_labels := get_labels(truth)):
        raise ValueError(
            f"truth has the labels {format_truncated_list(truth_labels)}, so {name} must be a "
            "Series or a dict with those labels."
        )
    if labels and not hasattr(truth, "items") and np.size(truth) > 1:
        raise ValueError(
            f"{name} has the labels {format_truncated_list(labels)}, so truth must be a number, "
            "or a Series or dict with those labels. To match by position, return an array."
        )
    for index, component in enumerate(components):
        is_labelled = hasattr(component, "items") and (index == _TRUTH or get_labels(component))
        if labels is not None and (is_labelled or isinstance(component, dict)):
            components[index] = select_entries(
                component,
                labels,
                f"The {_ROLES[index]} of {name}",
                allow_missing=index in (_TRUTH, _NULL),
            )


@cache
def _get_estimate_outputs(parameter: str) -> list[tuple[str, Output]]:
    """Return the output name and metadata of each component of an estimate, in `Role` order."""
    return [
        (
            parameter if role == "estimate" else f"{parameter}_{role}",
            Output(statistic="mean", role=role, parameter=parameter),
        )
        for role in _ROLES
    ]


@cache
def _get_interval_keys(parameter: str) -> list[str]:
    return [_get_estimate_outputs(parameter)[index][0] for index in (_LOWER, _UPPER, _LEVEL)]


@lru_cache(maxsize=2**16)
def _get_entry_output(
    vector: str, variable: str | None, output: Output, label: str
) -> tuple[str, Output]:
    key = f"{variable}[{label}]" if variable is not None else f"index of {vector}[{label}]"
    return key, EntryOutput(**output.attrs, vector=vector, variable=variable, label=label)
