"""Regression estimators, with `solve` for studies and scikit-learn's `fit` and `predict`.

Users' pickles refer to the regressors' modules, classes and instance attributes by name, so these
names must not change. tests/estimators/test_pickle_names.py lists them.
"""
