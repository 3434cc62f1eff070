_target_: denseridge.FactorAdjustedLasso
label: KS2011
n_factors: ${n_factors}
cv: ${folds}
