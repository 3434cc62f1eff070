_target_: denseridge.SingleRidge
label: SRR
cv: ${folds}
