_target_: denseridge.dgp.autoregression.Autoregression
coefficients: []
