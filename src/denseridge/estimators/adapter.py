"""An adapter that lets a study use any scikit-learn regressor as an estimator."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from denseridge.contracts import Fit
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.estimators.solvers.base import CenteringSolver
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design

_AFFINE_TOLERANCE = 1e-9
_PROBE_BATCH_SIZE = 256


@dataclass(frozen=True)
class SklearnAdapter:
    """An estimator that fits a clone of `regressor` on the columns (lags, predictors).

    Every `random_state` that is None is seeded from the study. With `named_columns`, the regressor
    receives a DataFrame with columns lag1, ..., x1, .... The parameter named by `lags_parameter`
    receives the lags' column indices. With `shared_folds=k`, its `cv` receives the study's k folds.
    For a classifier, the prediction is the expected label under `predict_proba`, which is P(y = 1)
    for labels 0 and 1. A built-in regressor's center="auto" means "sample", as in any study.
    """

    regressor: Any
    named_columns: bool = False
    lags_parameter: str | None = None
    shared_folds: int | None = None
    version: ClassVar[int] = 1

    def __post_init__(self) -> None:
        model, parameters = self._clone_regressor()
        if _is_classifier(model) and not hasattr(model, "predict_proba"):
            raise InputError(
                f"The classifier {type(model).__name__} has no predict_proba, and class labels "
                "cannot be scored against a mean. Wrap it in "
                "sklearn.calibration.CalibratedClassifierCV."
            )
        if self.lags_parameter is not None and self.lags_parameter not in parameters:
            raise make_unknown_name_error("parameter", self.lags_parameter, parameters)
        if self.shared_folds is not None and not _find_parameter_keys(parameters, "cv"):
            raise InputError(
                "shared_folds requires a regressor with a `cv` parameter, "
                f"got {type(model).__name__}."
            )

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        model, parameters = self._clone_regressor()
        q, is_classification = lags.shape[1], _is_classifier(model)
        overrides: dict[str, Any] = {
            name: (design.seed + offset) % 2**32
            for offset, name in enumerate(_find_parameter_keys(parameters, "random_state"))
            if parameters[name] is None
        }
        for name in _find_parameter_keys(parameters, "center"):
            owner = parameters.get(name.rpartition("__")[0], model)
            if isinstance(owner, CenteringSolver) and owner.center == "auto":
                overrides[name] = "sample"
        if self.lags_parameter is not None:
            overrides[self.lags_parameter] = list(range(q))
        if self.shared_folds is not None:
            # The folds index the design's rows, which only the outermost search receives.
            cv_key = min(_find_parameter_keys(parameters, "cv"), key=lambda key: key.count("__"))
            folds = design.folds(self.shared_folds)
            overrides[cv_key] = [(fold.train.copy(), fold.test.copy()) for fold in folds]
        if overrides:
            model.set_params(**overrides)
        column_names = [f"lag{k + 1}" for k in range(q)] + [f"x{j + 1}" for j in range(design.p)]

        def to_model_input(rows: Array) -> Any:
            rows = rows.copy()  # Some regressors modify their input.
            return pd.DataFrame(rows, columns=column_names) if self.named_columns else rows

        def predict_rows(rows: Array) -> Array:
            if is_classification:
                return model.predict_proba(to_model_input(rows)) @ model.classes_
            predictions = model.predict(to_model_input(rows))
            return np.asarray(predictions, dtype=np.float64).reshape(len(rows))

        rows = np.hstack([lags, design.X])
        model.fit(to_model_input(rows), y.copy())
        fit = Fit(predictor=lambda x, z: predict_rows(np.hstack([z, x])), details={"model": model})
        if (affine_terms := extract_affine_form(predict_rows, rows, design.seed)) is not None:
            center, fit.intercept, coef = affine_terms
            fit.lag_center, fit.center = center[:q], center[q:]
            fit.lag_coef, fit.coef = coef[:q], coef[q:]
        return fit

    def _clone_regressor(self) -> tuple[Any, dict[str, Any]]:
        """Return an unfitted clone of `regressor` and its parameters."""
        model = clone(self.regressor, safe=False)
        return model, model.get_params() if hasattr(model, "get_params") else {}


def _is_classifier(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and is_classifier(model)


def _find_parameter_keys(parameters: dict[str, Any], name: str) -> list[str]:
    """Return the sorted keys of the parameters called `name`, at any depth of nesting."""
    return sorted(key for key in parameters if key.rpartition("__")[2] == name)


def extract_affine_form(predict: Any, rows: Array, seed: int) -> tuple[Array, float, Array] | None:
    """Return (center, prediction at center, coef) if `predict` is affine, and otherwise None.

    Only the values of `predict` are used, because a `coef_` attribute may apply after a scaler or
    before a link function. The finite-difference slopes along each column must reproduce `predict`
    on `rows` and at points far outside them.
    """
    center, column_std = rows.mean(axis=0), rows.std(axis=0)
    column_std[column_std == 0] = 1.0
    probe_scales = np.repeat([1.0, 3.0, 30.0], 8)[:, None]
    normal_draws = np.random.default_rng(seed).normal(size=(len(probe_scales), len(center)))
    offsets = normal_draws * column_std * probe_scales
    probe_points = np.vstack([center, center + offsets, center - offsets, rows])
    try:
        with warnings.catch_warnings(action="ignore"):
            predictions = predict(probe_points)
            center_prediction = predictions[0]
            forward, backward = predictions[1 : 1 + 2 * len(probe_scales)].reshape(2, -1)
            max_deviation = np.abs(predictions - center_prediction).max()
            tolerance = _AFFINE_TOLERANCE * max_deviation + 1e-14 * abs(center_prediction)
            # The second differences of an affine function are zero. NaN also fails this test.
            if not np.abs(forward + backward - 2 * center_prediction).max() <= tolerance:
                return None
            coef = np.empty(len(center))
            for start in range(0, len(center), _PROBE_BATCH_SIZE):
                batch = slice(start, start + _PROBE_BATCH_SIZE)
                steps = np.eye(len(coef[batch]), len(center), start) * column_std
                coef[batch] = (predict(center + steps) - center_prediction) / column_std[batch]
    except (ValueError, ArithmeticError):  # A probe point is outside the domain of `predict`.
        return None
    max_error = np.abs(center_prediction + (probe_points - center) @ coef - predictions).max()
    return (center, float(center_prediction), coef) if max_error <= tolerance else None
