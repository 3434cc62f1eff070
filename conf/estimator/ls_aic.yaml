_target_: denseridge.LeastSquaresSelector
label: AIC
criterion: aic
