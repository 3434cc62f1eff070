_target_: denseridge.dgp.autoregression.Autoregression
coefficients: [0.29, 0.07, 0.11]
