# For the comparison with the published Table 1 only.
_target_: denseridge.papers.readings.InferredRidge
label: FaSRR-inferred
double: false
n_factors: ${n_factors}
cv: ${folds}
