_target_: denseridge.dgp.correlation.Equicorrelated
coefficient: 0.5
