# For the comparison with the published Table 1 only.
_target_: denseridge.papers.readings.InferredRidge
label: FaDRR-inferred
double: true
n_factors: ${n_factors}
cv: ${folds}
