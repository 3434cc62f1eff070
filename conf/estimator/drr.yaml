_target_: denseridge.DoubleRidge
label: DRR
cv: ${folds}
