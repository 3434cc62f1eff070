"""Users' pickles of fitted regressors contain these names. Renaming one breaks those files."""

import pickle

import numpy as np
import pytest

import denseridge as dr

MODULES_BY_CLASS = {
    "AR": "least_squares",
    "BlockJamesStein": "blocks.stein",
    "BlockJamesSteinSelector": "blocks.selector",
    "ComponentJamesStein": "blocks.components",
    "DoubleRidge": "ridge",
    "FactorAdjustedLasso": "lasso",
    "FactorAdjustedRidge": "ridge",
    "FixedRidge": "ridge",
    "LeastSquaresSelector": "blocks.criteria",
    "MarginalRidge": "marginal_ridge",
    "PCR": "least_squares",
    "PCRCV": "least_squares",
    "SingleRidge": "ridge",
    "SpectralRegressor": "spectral",
}
# The other attributes are documented: the parameters, and the names with a trailing underscore.
PRIVATE_ATTRIBUTES = {"_center", "_free", "_level", "_predicting", "_stored"}
SHRINKAGE_FAMILIES = ["cutoff", "gradient_flow", "iterated_ridge", "ridge", "soft_threshold"]


def load_global(module, name):
    """Return the object that a pickle's reference to `module` and `name` resolves to."""
    return pickle.loads(f"cdenseridge.{module}\n{name}\n.".encode())


@pytest.mark.parametrize(("name", "module"), MODULES_BY_CLASS.items())
def test_regressor_keeps_its_module_and_private_attributes(name, module):
    cls = load_global(f"estimators.{module}", name)
    assert cls is getattr(dr, name)
    rng = np.random.default_rng(0)
    model = cls(unpenalized=[0]).fit(rng.normal(size=(20, 5)), rng.normal(size=20))
    assert {key for key in vars(model) if key.startswith("_")} == PRIVATE_ATTRIBUTES


def test_objects_inside_regressors_keep_their_import_paths():
    assert load_global("contracts", "Fit") is dr.Fit
    assert load_global("linalg.folds", "BlockedFolds") is dr.BlockedFolds
    assert vars(dr.BlockedFolds(3, gap=1)) == {"n_splits": 3, "gap": 1}
    for family in SHRINKAGE_FAMILIES:
        assert load_global("linalg.shrinkage", f"_{family}") is dr.theory.shrinker(family, 1).func
