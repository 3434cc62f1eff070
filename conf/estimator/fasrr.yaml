_target_: denseridge.FactorAdjustedRidge
label: FaSRR
double: false
n_factors: ${n_factors}
cv: ${folds}
