_target_: denseridge.LeastSquaresSelector
label: BIC
criterion: bic
