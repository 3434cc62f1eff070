_target_: denseridge.dgp.factors.IndependentFactors
count: 7
persistence: 0.0  # the AR(1) coefficient of each factor
