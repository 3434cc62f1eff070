_target_: denseridge.LeastSquaresSelector
label: Sp
criterion: sp
