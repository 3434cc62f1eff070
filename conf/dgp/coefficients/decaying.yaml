_target_: denseridge.dgp.coefficients.Decaying
rate: 0.75
terms: 10000
