_target_: denseridge.FactorAdjustedLasso
label: LASSO
n_factors: 0
cv: ${folds}
