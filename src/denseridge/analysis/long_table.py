"""Convert the long table of a simulation that ran elsewhere into a cube."""

import json
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import denseridge.analysis.accessor  # noqa: F401 (registers cube.dr)
from denseridge.analysis.dimensions import format_point
from denseridge.analysis.spec import AnalysisSpec
from denseridge.analysis.view_specs import parse_spec
from denseridge.core.outputs import Output
from denseridge.core.status import Status
from denseridge.core.study_types import INFERENCE
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.storage.annotations import annotate_cube
from denseridge.storage.cube import make_variable_name
from denseridge.storage.request import FORMAT_VERSION

_RESERVED_NAMES = ("estimator", "replication", "status", "message")
_MESSAGES = ("The imported estimate is missing or infinite.", "An imported value is missing.")
_VALID_RANGES = {"se": (0, np.inf), "df": (0, np.inf), "p_value": (0, 1)}
_MAX_LISTED_KEYS = 3
# A cube above `_LARGE_CUBE_SIZE` entries may have at most this many entries per row of the table.
_MAX_ENTRIES_PER_ROW = 20
_LARGE_CUBE_SIZE = 10**7


def import_results(
    frame: pd.DataFrame,
    *,
    estimate: str = "estimate",
    se: str | None = None,
    estimator: str | None = None,
    replication: str = "replication",
    axes: str | Sequence[str] = (),
    truth: float | str | None = None,
    parameter: str | None = None,
    df: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    p_value: str | None = None,
    level: float = 0.95,
) -> xr.Dataset:
    """Convert the results of an R, Stata or Python simulation into a cube.

    Parameters
    ----------
    frame : pandas.DataFrame
        One row for each cell, method and replication. Most other parameters name its columns.
    estimate : str, default "estimate"
        The estimates. A missing or infinite one is a failed fit.
    se : str, optional
        The standard errors.
    estimator : str, optional
        The methods' labels. Omit it if there is one method.
    replication : str, default "replication"
        The replication numbers. In a cell, equal numbers must mean the same simulated data.
    axes : str or list of str, optional
        The columns that identify a cell. The cells need not form a full grid.
    truth : float or str, optional
        The true value, or its column.
    parameter : str, optional
        The parameters' names, if a fit has a row for each of several parameters.
    df : str, optional
        The degrees of freedom of Student's t. Without them, intervals and tests are normal.
    lower, upper : str, optional
        The limits of the methods' intervals, which replace those computed from `se`.
    p_value : str, optional
        The p-values, which replace the test of a zero value.
    level : float, default 0.95
        The confidence level of `lower` and `upper`, and the default level of the analysis.

    Returns
    -------
    xarray.Dataset
        A cube like that of `simulate`, with the accessor `cube.dr`.

    Raises
    ------
    InputError
        If a key is duplicated or has a missing value, or if a replication lacks a row.

    Examples
    --------
    >>> import denseridge as dr
    >>> frame = pd.DataFrame({"run": [1, 2, 3], "b": [0.4, 0.8, None]})
    >>> cube = dr.import_results(frame, estimate="b", replication="run", truth=0.5)
    >>> bias = cube.dr.summary("bias")
    >>> round(bias["value"].item(), 3), bias["failed"].item()
    (0.1, 1)
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"frame must be a DataFrame, got {type(frame).__name__}.")
    if frame.empty:
        raise InputError("frame must have at least one row, got none.")
    if (lower is None) != (upper is None):
        raise InputError(f"Set both lower and upper, got lower={lower!r} and upper={upper!r}.")
    parse_spec(AnalysisSpec, {"level": level})
    axes = [axes] if isinstance(axes, str) else list(axes)
    if reserved_names := [name for name in axes if name in _RESERVED_NAMES]:
        raise InputError(f"axes must not contain '{reserved_names[0]}'. Rename that column.")
    key_names = [*axes, *filter(None, [estimator, parameter]), replication]
    if len(set(key_names)) < len(key_names):
        raise InputError(
            f"axes, estimator, parameter and replication must be distinct columns, got {key_names}."
        )
    keys = pd.DataFrame({name: _get_column(frame, name) for name in key_names})
    _check_unique_keys(keys)
    codes, labels = {}, {}
    for name in key_names:
        codes[name], labels[name] = _encode_labels(keys[name])
    if _check_complete_keys(pd.DataFrame(codes), labels, axes):
        cells = [codes[axis] for axis in axes]
        ranks = pd.Series(codes[replication]).groupby(cells).rank(method="dense")
        codes[replication], labels[replication] = _encode_labels(ranks.astype(int))

    columns = {"estimate": estimate, "se": se, "df": df, "lower": lower, "upper": upper}
    columns |= {"p_value": p_value, "truth": truth if isinstance(truth, str) else None}
    values = {role: _read_numbers(frame, keys, role, n) for role, n in columns.items() if n}
    if truth is not None and not isinstance(truth, str):
        if not isinstance(truth, Real) or not math.isfinite(truth):
            raise InputError(f"truth must be a finite number or a column name, got {truth!r}.")
        values["truth"] = np.full(len(frame), float(truth))
    _check_values(values, keys)

    replication_labels = labels[replication]
    if replication_labels.dtype.kind not in "iu":
        replication_labels = np.arange(len(replication_labels))
    coords = {axis: labels[axis] for axis in axes} | {
        "estimator": labels[estimator].astype(str) if estimator else np.array([estimate]),
        "replication": replication_labels,
    }
    zeros = np.zeros(len(frame), dtype=int)
    indices = [codes[name] if name else zeros for name in (*axes, estimator, replication)]
    row_masks = {"estimate": zeros == 0}
    if parameter:
        row_masks = {str(name): codes[parameter] == i for i, name in enumerate(labels[parameter])}
    cube = _build_cube(values, coords, np.array(indices), row_masks)
    cube = cube.assign_attrs(
        format_version=FORMAT_VERSION,
        kind=INFERENCE.to_json(),
        config=json.dumps({"analysis": {"level": float(level)}}),
        messages=json.dumps(_MESSAGES),
    )
    return annotate_cube(cube)


def _get_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the column or index level `name`, indexed by row position."""
    if not isinstance(name, str):
        raise InputError(f"A column name must be a string, got {type(name).__name__}.")
    if name in frame.columns:
        if isinstance(column := frame[name], pd.DataFrame):
            raise InputError(f"frame has {column.shape[1]} columns named '{name}'.")
        return column.reset_index(drop=True)
    if name in frame.index.names:
        return pd.Series(frame.index.get_level_values(name))
    raise make_unknown_name_error("column", name, list(map(str, frame.columns)))


def _format_keys(keys: pd.DataFrame, total_count: int | None = None) -> str:
    texts = [f"({format_point(key)})" for key in keys.head(_MAX_LISTED_KEYS).to_dict("records")]
    omitted_count = (total_count or len(keys)) - len(texts)
    return ", ".join(texts) + (f" and {omitted_count:,} more" if omitted_count else "")


def _check_unique_keys(keys: pd.DataFrame) -> None:
    is_missing = keys.isna() | keys.isin([""])  # Stata's missing string is empty.
    if is_missing.any(axis=None):
        raise InputError(
            f"Keys are incomplete: {', '.join(keys.columns[is_missing.any()])} is missing in "
            f"{_format_keys(keys[is_missing.any(axis=1)])}."
        )
    if (is_duplicate := keys.duplicated()).any():
        raise InputError(
            f"Keys are duplicated: {_format_keys(keys[is_duplicate].drop_duplicates())}. Name "
            "every column that distinguishes these rows in axes, estimator or parameter."
        )


def _encode_labels(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's code, and the labels. Text is in order of appearance, the rest sorted."""
    column = column.infer_objects()
    is_ordered = column.dtype.kind in "biuf" or isinstance(column.dtype, pd.CategoricalDtype)
    codes, unique_values = pd.factorize(column, sort=is_ordered)
    labels = np.asarray(unique_values)
    if labels.dtype.kind == "f":
        labels = labels.astype(str).astype(float)  # Stata's float32 0.1 becomes 0.1.
        if ((labels == labels.round()) & (abs(labels) < 2**53)).all():
            labels = labels.astype(int)
    return codes, labels if labels.dtype.kind in "biuf" else labels.astype(str)


def _check_complete_keys(
    codes: pd.DataFrame, labels: Mapping[str, np.ndarray], axes: list[str]
) -> bool:
    """Raise InputError for a missing row. Return whether no two cells share a replication number.

    A cell may lack a method, and may stop earlier than another. Any other missing row could be a
    failed fit that was dropped, which would go uncounted.
    """
    *series_names, replication = codes.columns
    cell_ids, series_ids = (
        codes.groupby(names).ngroup() if names else pd.Series(0, codes.index)
        for names in (axes, series_names)
    )
    replications_by_cell = codes[replication].groupby(cell_ids).unique()
    is_numbered_across_cells = bool(axes) and (
        replications_by_cell.map(len).sum() == len(labels[replication])
    )
    if not is_numbered_across_cells:
        replications_by_cell = replications_by_cell.map(lambda seen: np.arange(seen.max() + 1))
    expected_counts = cell_ids.map(replications_by_cell.map(len))
    missing_counts = expected_counts - series_ids.map(series_ids.value_counts())
    missing_counts = missing_counts[(missing_counts > 0) & ~series_ids.duplicated()]
    if missing_counts.empty:
        return is_numbered_across_cells
    missing_keys = [
        {name: labels[name][codes.at[row, name]] for name in series_names}
        | {replication: labels[replication][code]}
        for row in missing_counts.index[:_MAX_LISTED_KEYS]
        for code in np.setdiff1d(
            replications_by_cell[cell_ids[row]], codes[replication][series_ids == series_ids[row]]
        )[:_MAX_LISTED_KEYS]
    ]
    raise InputError(
        "Keys are incomplete: there is no row for "
        f"{_format_keys(pd.DataFrame(missing_keys), missing_counts.sum())}. "
        "A failed fit needs a row with a missing estimate."
    )


def _read_numbers(frame: pd.DataFrame, keys: pd.DataFrame, role: str, name: str) -> np.ndarray:
    column = _get_column(frame, name)
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
    parsed_column = pd.to_numeric(column, errors="coerce")
    numbers = parsed_column.to_numpy(dtype=float, na_value=np.nan)
    low, high = _VALID_RANGES.get(role, (-np.inf, np.inf))
    is_invalid = (parsed_column.isna() & column.notna()) | (numbers < low) | (numbers > high)
    if is_invalid.any():
        raise InputError(
            f"{role}='{name}' must contain numbers in [{low}, {high}], got "
            f"'{column[is_invalid].iloc[0]}' at {_format_keys(keys[is_invalid])}."
        )
    return numbers


def _check_values(values: Mapping[str, np.ndarray], keys: pd.DataFrame) -> None:
    has_estimate = np.isfinite(values["estimate"])
    if "truth" in values and (is_invalid := has_estimate & ~np.isfinite(values["truth"])).any():
        raise InputError(f"truth is missing or infinite at {_format_keys(keys[is_invalid])}.")
    if "lower" in values and (is_invalid := values["lower"] > values["upper"]).any():
        raise InputError(f"lower exceeds upper at {_format_keys(keys[is_invalid])}.")


def _build_cube(
    values: Mapping[str, np.ndarray],
    coords: dict[str, np.ndarray],
    indices: np.ndarray,
    row_masks: Mapping[str, np.ndarray],
) -> xr.Dataset:
    """Scatter `values` to `indices`. `row_masks` selects the rows of each parameter."""
    dims, shape = list(coords), tuple(map(len, coords.values()))
    if math.prod(shape) > max(_LARGE_CUBE_SIZE, _MAX_ENTRIES_PER_ROW * indices.shape[1]):
        raise InputError(
            f"The cube would have the sizes {dict(zip(dims, shape, strict=True))} for "
            f"{indices.shape[1]:,} rows. Combine the axes that are not crossed into one column."
        )
    status = np.full(shape, Status.ABSENT, dtype=np.int8)
    status[tuple(indices)] = Status.OK
    is_failed = np.zeros(shape, dtype=bool)
    is_failed[tuple(indices[:, ~np.isfinite(values["estimate"])])] = True
    variables: dict[str, Any] = {}
    for parameter, row_mask in row_masks.items():
        for role, numbers in values.items():
            array = np.full(shape, np.nan)
            array[tuple(indices[:, row_mask])] = numbers[row_mask]
            array[is_failed] = np.nan
            # A row that is entirely NaN belongs to a method without this output.
            is_undefined = np.isnan(array) & ~np.isnan(array).all(-1, keepdims=True)
            status[is_undefined & (status == Status.OK)] = Status.WARNED
            name = parameter if role == "estimate" else f"{parameter}_{role}"
            output = Output("mean", role=role, parameter=parameter)  # type: ignore[arg-type]
            used_names = {*dims, *_RESERVED_NAMES, *variables}
            variables[make_variable_name(name, used_names)] = dims, array, output.attrs
    status[is_failed] = Status.FAILED
    message = np.select([is_failed, status == Status.WARNED], [0, 1], -1).astype(np.int32)
    return xr.Dataset(variables | {"status": (dims, status), "message": (dims, message)}, coords)
