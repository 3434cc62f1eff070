"""The grid of a study: its axes, scenarios and cells."""

import math
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from typing import Any

Value = int | float | str
Grid = dict[str, list[Value]]
Cells = Sequence[Mapping[str, Value]]
# The settings of each scenario, by axis and then by label.
Scenarios = dict[str, dict[str, dict[str, Any]]]


def list_grid_cells(grid: Grid, scenarios: Scenarios | None = None) -> list[dict[str, Value]]:
    """Return each combination of the axes' values, with the settings of its scenarios."""
    cells = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    for axis, settings_by_label in (scenarios or {}).items():
        for cell in cells:
            cell |= settings_by_label[str(cell[axis])]
    return cells


def remove_float_noise(values: Sequence[Any]) -> list[Any]:
    """Replace each float that is within rounding error of a short decimal by that decimal.

    So 0.1 + 0.2 becomes 0.3, and 1/3 is unchanged. The error of evenly spaced values, such as
    those of `numpy.arange`, grows with their count and their largest magnitude.
    """
    range_error = 0.0
    if len(values) > 2 and all(type(value) is float for value in values):
        error = len(values) * max(map(abs, values)) * sys.float_info.epsilon
        steps = [second - first for first, second in pairwise(values)]
        range_error = error if max(steps) - min(steps) <= error else 0.0

    def round_value(value: float) -> float:
        rounded = float(f"{value:.9g}")
        tolerance = min(range_error, 1e-11 * abs(value))
        return rounded if math.isclose(value, rounded, rel_tol=4e-15, abs_tol=tolerance) else value

    return [round_value(value) if type(value) is float else value for value in values]
