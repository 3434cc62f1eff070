"""The estimators' algorithms, as classes that do not import scikit-learn.

Each public regressor in `estimators` subclasses the solver of the same name and adds `fit` and
`predict`. Studies instantiate the solver directly. The two classes are separate because merging
them would add 0.7 s, the time to import scikit-learn, to every study.
"""

_SOLVER_NAMES_BY_MODULE = {
    "lasso": ["FactorAdjustedLasso"],
    "least_squares": ["AR", "PCR", "PCRCV"],
    "marginal_ridge": ["MarginalRidge"],
    "ridge": ["FixedRidge", "SingleRidge", "DoubleRidge", "FactorAdjustedRidge"],
}
# Maps each public regressor's name to the import path of its solver.
SOLVERS = {
    f"denseridge.{name}": f"{__name__}.{module}.{name}"
    for module, names in _SOLVER_NAMES_BY_MODULE.items()
    for name in names
}
