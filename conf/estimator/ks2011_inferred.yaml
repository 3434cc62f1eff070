# For the comparison with the published Table 1 only.
_target_: denseridge.papers.readings.InferredLasso
label: KS2011-inferred
n_factors: ${n_factors}
cv: ${folds}
