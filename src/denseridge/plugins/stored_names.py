"""The names under which built-in components are stored, independent of their current module."""

from typing import Any

import denseridge
from denseridge.core.targets import TARGET_KEY, Template, make_template
from denseridge.errors import make_unknown_name_error
from denseridge.estimators.solvers import SOLVERS

# A stored name never changes. It is a class's public name, as in denseridge.AR, or else the import
# path at its first release. Each row is the stored module, the current module and the moved names.
_MOVES = [
    ("backtest.benchmarks", "forecasting.models.naive", "RandomWalk RecentMean"),
    ("backtest.measures", "forecasting.backtest.measures", "forecast forecast_and_actual"),
    ("backtest.rivals", "estimators.baselines", "ARByBIC CompleteSubsets ElasticNet TargetFactors"),
    ("diagnosis.procedure", "forecasting.diagnosis.diagnose", "diagnose"),
    (
        "measures",
        "regression.measures.losses",
        "coefficients losses optimal_penalty selection_rates",
    ),
    ("outlook.making", "forecasting.outlook.forecast", "forecast"),
    ("papers.readings", "regression.papers.inferred_estimators", "InferredLasso InferredRidge"),
    ("running.archive.packing", "archiving.writer", "archive"),
    ("running.archive.verifying", "archiving.verifier", "verify"),
    ("running.replay", "runner.replay", "Replay"),
    (
        "simulation.measures",
        "regression.measures.coefficients",
        "coefficient_loss fitted_variance lag_error",
    ),
    ("simulation.oracles", "regression.papers.oracles", "OracleRidge PreliminaryRidge"),
    ("simulation.prediction_error", "regression.measures.prediction_error", "prediction_error"),
    (
        "simulation.predictions",
        "regression.measures.theoretical",
        "approximation degrees_of_freedom limit",
    ),
]
LOCATIONS = {
    f"denseridge.{stored_module}.{name}": f"denseridge.{current_module}.{name}"
    for stored_module, current_module, names in _MOVES
    for name in names.split()
}


def get_import_path(name: str) -> str:
    """Return the current import path of the built-in component `name`."""
    if name in LOCATIONS:
        return LOCATIONS[name]
    # A stored module in _MOVES cannot be imported, so only this table can list its members.
    module, _, attribute = name.rpartition(".")
    if members := [key.rpartition(".")[2] for key in LOCATIONS if key.rpartition(".")[0] == module]:
        raise make_unknown_name_error(f"name in {module}", attribute, members)
    return name


def get_stored_name(component: Any) -> str:
    """Return the stored name of `component`, a class or function of denseridge.

    Examples
    --------
    >>> from denseridge.estimators.ridge import DoubleRidge
    >>> get_stored_name(DoubleRidge)
    'denseridge.DoubleRidge'
    """
    name, import_path = component.__name__, f"{component.__module__}.{component.__qualname__}"
    for registered_name, location in [*LOCATIONS.items(), *SOLVERS.items()]:
        if location == import_path:
            return registered_name
    is_public = isinstance(component, type) and getattr(denseridge, name, None) is component
    return f"denseridge.{name}" if is_public else import_path


def to_solver_template(template: Template) -> Template:
    """Replace a built-in regressor in `template` by its solver, which needs no scikit-learn."""
    solver_path = SOLVERS.get(str(template[TARGET_KEY]))
    return template if solver_path is None else template | make_template(solver_path)
