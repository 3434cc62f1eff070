_target_: denseridge.dgp.correlation.AR1Correlation
coefficient: 0.5
