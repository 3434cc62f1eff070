"""The regression study type: processes draw samples, estimators fit them, measures score fits."""
