"""Convert what a method returns to named outputs, and match them to the true values.

Results of statsmodels and SciPy are recognised by their attributes, so neither is imported.
"""

from typing import Any

import numpy as np

from denseridge.core.interval_limits import split_interval
from denseridge.core.labels import DEFAULT_PARAMETER_NAME, get_estimate_labels, get_labels
from denseridge.core.outputs import NOT_APPLICABLE, Estimate
from denseridge.core.records import Record
from denseridge.errors import format_truncated_list

_ESTIMATE_COLUMNS = {"estimate", "se", "df", "lower", "upper", "p_value"}
_NUMERIC_TYPES = (float, int, np.generic, np.ndarray)
_SINGLE_RESULT_TYPES = (Estimate, *_NUMERIC_TYPES)
_STATSMODELS_LEVEL = 0.95


def add_result(record: Record, result: Any, truth: Any) -> None:
    """Add a method's `result` to `record`. Raise an exception if it is invalid or all NaN."""
    if isinstance(result, _SINGLE_RESULT_TYPES) and (truth is None or type(truth) is float):
        estimate = result if isinstance(result, Estimate) else Estimate(result)
        record.add_estimate(DEFAULT_PARAMETER_NAME, estimate, truth)  # the most common case
    elif result is None:
        raise TypeError("A method must return a number, an Estimate or a dict, got None.")
    elif result is not NOT_APPLICABLE:
        converted = _convert_to_estimate(result)
        if converted is None and _is_output_mapping(result, truth):
            _add_outputs(record, result, truth)
        else:
            estimate = converted or Estimate(result)
            name, truth = _match_single_estimate(estimate, truth)
            record.add_estimate(name, estimate, truth)
            _add_test_statistic(record, name, result)
    if record.message is not None and not record.has_number:
        raise ValueError(record.message)


def _convert_to_estimate(value: Any) -> Estimate | None:
    """Return the `Estimate` that `value` represents, or None if it is only numbers."""
    if isinstance(value, Estimate):
        return value
    if isinstance(value, _NUMERIC_TYPES):
        return None
    if hasattr(value, "items"):
        columns = set(value.columns) if hasattr(value, "columns") else set()
        if "estimate" not in columns or not columns <= _ESTIMATE_COLUMNS:
            return None
        interval = (value["lower"], value["upper"]) if columns & {"lower", "upper"} else None
        return Estimate(
            value["estimate"], value.get("se"), value.get("df"), interval, value.get("p_value")
        )
    if hasattr(value, "params") and hasattr(value, "conf_int"):
        return _convert_statsmodels_result(value)
    # Another named tuple with a field `pvalue` is a vector, whose other fields must be kept.
    is_vector = isinstance(value, tuple) and not type(value).__module__.startswith("scipy")
    return Estimate(p_value=value.pvalue) if hasattr(value, "pvalue") and not is_vector else None


def _convert_statsmodels_result(fit: Any) -> Estimate:
    # Cluster-robust tests have their own degrees of freedom.
    df = getattr(fit, "df_resid_inference", None) or getattr(fit, "df_resid", None)
    lower, upper = np.asarray(fit.conf_int(alpha=round(1 - _STATSMODELS_LEVEL, 12))).T
    return Estimate(
        fit.params,
        se=np.asarray(fit.bse),
        df=df if getattr(fit, "use_t", False) else None,
        interval=(lower, upper),
        p_value=np.asarray(fit.pvalues),
        level=_STATSMODELS_LEVEL,
    )


def _add_test_statistic(record: Record, name: str, result: Any) -> None:
    if hasattr(result, "pvalue") and (statistic := getattr(result, "statistic", None)) is not None:
        record.add_output(f"{name}_statistic", np.squeeze(statistic))


def _is_output_mapping(result: Any, truth: Any) -> bool:
    """Return whether each item of `result` is an output, and not an entry of one estimate."""
    if not hasattr(result, "items"):
        return False
    if getattr(result, "ndim", None) != 1:
        return True
    has_output_names = all(isinstance(key, str) for key in result.index)
    if truth is None or result.dtype == object:
        return has_output_names
    return (
        has_output_names and hasattr(truth, "items") and any(key in truth for key in result.index)
    )


def _find_labels(estimate: Estimate, truth: Any) -> list[str] | None:
    vector = estimate.p_value if estimate.value is None else estimate.value
    if estimate.value is None and estimate.interval is not None:
        vector = split_interval(DEFAULT_PARAMETER_NAME, estimate.interval, None)[0]
    return get_estimate_labels(vector, truth)


def _match_single_estimate(estimate: Estimate, truth: Any) -> tuple[str, Any]:
    """Return the name and the true value of a result that is a single, unnamed estimate."""
    if (names := get_labels(truth)) is None:
        return DEFAULT_PARAMETER_NAME, truth
    is_labelled = _find_labels(estimate, truth) is not None
    if len(names) == 1:
        [(_, true_value)] = truth.items()
        if not is_labelled or hasattr(true_value, "items") or np.size(true_value) > 1:
            return names[0], true_value
    if is_labelled or (estimate.value is None and estimate.interval is None):
        return DEFAULT_PARAMETER_NAME, truth
    raise ValueError(
        f"truth has the parameters {format_truncated_list(names)}, so a method must return a dict "
        "or a Series with those names as keys."
    )


def _add_outputs(record: Record, result: Any, truth: Any) -> None:
    has_names = truth is not None and type(truth) is not float and get_labels(truth) is not None
    unmatched_names: list[str] = []
    has_match = has_unmatched_estimate = False
    for name, value in result.items():
        estimate = None if isinstance(value, float) else _convert_to_estimate(value)
        if not has_names:
            true_value = truth if estimate else None
        elif (true_value := _find_true_value(truth, name, estimate)) is not None:
            has_match = True
        else:
            unmatched_names.append(name)
            has_unmatched_estimate |= estimate is not None and estimate.value is not None
        record.add_output(name, estimate or value, true_value)
        if estimate:
            _add_test_statistic(record, name, value)
    if unmatched_names:
        unused_names = {str(name).casefold() for name in truth.keys() if name not in result}  # noqa: SIM118
        is_misspelled = any(name.casefold() in unused_names for name in unmatched_names)
        if is_misspelled or (has_unmatched_estimate and not has_match):
            raise ValueError(
                f"truth has the parameters {format_truncated_list(get_labels(truth) or [])}, which "
                f"do not match the outputs {format_truncated_list(unmatched_names)}."
            )


def _find_true_value(truth: Any, name: str, estimate: Estimate | None) -> Any:
    """Return the item `name` of `truth`, or all of `truth` if it has labels of `estimate`."""
    if (true_value := truth.get(name)) is not None:
        return true_value
    labels = _find_labels(estimate, truth) if estimate else None
    return truth if labels == [] or any(label in truth for label in labels or ()) else None
