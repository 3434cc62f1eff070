_target_: denseridge.LeastSquaresSelector
label: GCV
criterion: gcv
