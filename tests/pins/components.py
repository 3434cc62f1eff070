"""Pinned outputs of every components-in component, with the versions that produced them.

After adding a component or incrementing a version, pin its numbers with

    python tests/pins/components.py

This command never replaces a pin whose versions are unchanged.
"""

import importlib
import inspect
import json
import pkgutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import denseridge as dr
from denseridge.core import streams
from denseridge.dgp.component import Component
from denseridge.dgp.panel.model import Observed

PINS_PATH = Path(__file__).with_name("pins.json")
STREAMS = dr.Streams(seed=7, unit=3)
# The default components of each process. Pinning a component replaces its default.
PROCESSES = {
    "FactorProcess": {
        "factors": "CalibratedFactors",
        "loadings": "CalibratedLoadings",
        "covariance": "BaiSilversteinCovariance",
        "shocks": "Shocks",
        "errors": "GarchErrors",
        "beta": "SpikeAndSlab",
        "autoregression": "Autoregression",
    },
    "GaussianLinearProcess": {"coefficients": "Decaying", "correlation": "AR1Correlation"},
}
# Settings without a default, and those whose default would leave code unpinned.
SETTINGS = {
    "Autoregression": {"coefficients": (0.29, 0.07, 0.11)},
    "Blocks": {"sizes": (4, 40), "shares": (0.7, 0.3)},
    "CalibratedFactors": {"count": 7},
    "CalibratedLoadings": {"scale": 10.8},
    "FactorProcess": {"n": 50, "p": 20},
    "GaussianLinearProcess": {"n": 50, "p": 20},
    "IndependentFactors": {"count": 7, "persistence": 0.5},
    "PanelProcess": {"nonzero_share": 0.5, "n_factors": 2},
    "RegimeErrors": {"spell": 10},
    "SparsePlusDense": {"tau2": 1.0},
    "Sphere": {"tau2": 1.0},
    "SpikeAndSlab": {"tau2": 1.0},
    "SklearnAdapter": {"regressor": dr.SingleRidge(random_state=None)},
}
# Additional pins, as label: (class name, settings).
VARIANTS = {
    "FactorAdjustedRidge, single": ("FactorAdjustedRidge", {"double": False}),
    "FactorProcess, unrotated": ("FactorProcess", {"rotation": "none", "test_offset": 3}),
    "Shocks, persistent t5": ("Shocks", {"persistence": 0.5, "df": 5.0}),
}


@cache
def find_builtin_classes():
    """Return every class with a `version` that a study can use, by name."""
    modules = pkgutil.walk_packages(dr.__path__, "denseridge.")
    versioned_classes = [
        cls
        for _, module, _ in modules
        if not module.endswith("__main__")
        for _, cls in inspect.getmembers(importlib.import_module(module), inspect.isclass)
        if cls.__module__ == module and isinstance(getattr(cls, "version", None), int)
    ]
    bases = {base for cls in versioned_classes for base in cls.__mro__[1:]}
    return {
        cls.__name__: cls
        for cls in versioned_classes
        if not inspect.isabstract(cls)
        and (cls not in bases if issubclass(cls, Component) else hasattr(cls, "solve"))
    }


def build_component(name, **settings):
    defaults = PROCESSES.get(name, {})
    children = {slot: build_component(class_name) for slot, class_name in defaults.items()}
    return find_builtin_classes()[name](**children | SETTINGS.get(name, {}) | settings)


def build_host_process(component):
    """Return `component` as a runnable process, or a process that contains it."""
    if hasattr(component, "on"):
        values = STREAMS("panel").normal(size=(80, 13)).cumsum(axis=1)
        return component.on(Observed(values[:, :10], values[:, 10], values[:, 11:]))
    if hasattr(component, "predictors"):
        return component
    for name, slots in PROCESSES.items():
        for slot in slots:
            if isinstance(component, find_builtin_classes()[name].model_fields[slot].annotation):
                return build_component(name, **{slot: component})
    raise LookupError(f"No process in PROCESSES takes {type(component).__name__}.")


def create_pin(numbers, *components):
    attributes = [value for component in components for value in vars(component).values()]
    objects = [*components, *attributes]
    versions = {type(obj).__name__: obj.version for obj in objects if hasattr(obj, "version")}
    return {
        "versions": {"streams": streams.VERSION} | versions,
        "numbers": [float(number) for number in numbers],
    }


def pin_draws(component):
    process = build_host_process(component)
    predictors = process.predictors(STREAMS)
    sample = process.response(predictors, STREAMS)
    x, law = predictors.x, sample.law
    numbers = [x[0, 0], x[-1, -1], x.std(), predictors.test_x.flat[1], sample.y[0], sample.y.std()]
    numbers += [sample.mean[-1], np.ravel(sample.test_mean)[0]]
    if law is not None:
        numbers += [law.expected_mean, law.variance(np.full(x.shape[1], 0.1))]
    return create_pin(numbers, process, component)


def run_study(experiment, estimators, directory, *overrides, process=None):
    base_overrides = ["estimators=[]", "workers=1", "progress=false", "++analysis={plots:[]}"]
    settings = [*base_overrides, f"output={directory / experiment}", *overrides]
    return dr.run(experiment, settings, extra=estimators, process=process)


def pin_simulation_losses(estimators, directory):
    """Pin the losses in a wide and a tall sample. Least squares on all columns needs the latter."""

    def build_factor_process(n):
        return build_component("FactorProcess", n=n, p=60 if n == 22 else 20)

    overrides = ["grid.n=[22,50]", "~grid.tau2", "replications=2", "seed=7", "stop_early=false"]
    wrapped_estimators = {
        label: DeferredCheck(estimator) for label, estimator in estimators.items()
    }
    cube = run_study(
        "table1", wrapped_estimators, directory, *overrides, process=build_factor_process
    )
    losses = cube[["train_loss", "test_loss"]].to_dataarray().transpose("estimator", ...)
    return {
        label: create_pin(values[np.isfinite(values)], estimator, build_factor_process(50))
        for label, estimator in estimators.items()
        for values in [losses.sel(estimator=label).values]
    }


class DeferredCheck:
    """Defers `check` to `solve`, so that a rejected sample fails one fit and not the study."""

    def __init__(self, estimator):
        self.estimator = estimator

    def solve(self, design, y, lags):
        if hasattr(self.estimator, "check"):
            self.estimator.check(design.n, design.p, lags.shape[1])
        return self.estimator.solve(design, y, lags)


def pin_backtest_losses(estimators, directory):
    months = pd.period_range("2000-01", periods=200, freq="M", name="date")
    growth = 0.002 + 0.01 * STREAMS("panel").normal(size=(len(months), 12)).cumsum(axis=1)
    levels = pd.DataFrame(100 * np.exp(growth.cumsum(axis=0)), months).add_prefix("x")
    levels.to_csv(directory / "panel.csv")
    data_overrides = [
        f"data.path={directory / 'panel.csv'}",
        "data.target=x0",
        "data.start=2016-07",
    ]
    cube = run_study("backtest", estimators, directory, *data_overrides, "grid.horizon=[1,3]")
    return {
        label: create_pin(cube.test_loss.sel(estimator=label).values.ravel(), estimator)
        for label, estimator in estimators.items()
    }


def compute_pins(directory):
    """Compute every pin with the current code."""
    specs = {name: (name, {}) for name in find_builtin_classes()} | VARIANTS
    components = {
        label: build_component(name, **settings) for label, (name, settings) in specs.items()
    }
    draws = [STREAMS("errors").normal(), STREAMS("beta").random(), STREAMS.integer("folds")]
    pins = {"Streams": create_pin([*draws, dr.Streams(2**40 + 1, 0)("errors").normal()])}
    simulation_estimators, backtest_estimators = {}, {}
    for label, component in components.items():
        if isinstance(component, Component):
            pins[label] = pin_draws(component)
        elif type(component).__module__.startswith(
            ("denseridge.forecasting", "denseridge.estimators.baselines")
        ):
            backtest_estimators[label] = component
        else:
            simulation_estimators[label] = component
    return (
        pins
        | pin_simulation_losses(simulation_estimators, directory)
        | pin_backtest_losses(backtest_estimators, directory)
    )


def read_pins():
    return json.loads(PINS_PATH.read_text(encoding="utf-8"))


def update_pins():
    with tempfile.TemporaryDirectory() as directory:
        pins = compute_pins(Path(directory))
    stored_pins, lines = read_pins(), []
    for label, pin in sorted(pins.items()):
        if label in stored_pins and stored_pins[label]["versions"] == pin["versions"]:
            pin = stored_pins[label]
        else:
            print(f"Pinned {label}")
        lines.append(f"{json.dumps(label)}: {json.dumps(pin)}")
    PINS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    update_pins()
