_target_: denseridge.dgp.shocks.Shocks
persistence: 0.0  # the AR(1) coefficient of each idiosyncratic term
