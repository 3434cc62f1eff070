_target_: denseridge.FactorAdjustedRidge
label: FaDRR
double: true
n_factors: ${n_factors}
cv: ${folds}
