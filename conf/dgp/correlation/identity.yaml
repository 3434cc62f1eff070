_target_: denseridge.dgp.correlation.Uncorrelated
