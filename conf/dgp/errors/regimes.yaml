_target_: denseridge.dgp.regimes.RegimeErrors
variance: 1.0   # the mean of the two regimes' variances
contrast: 10.0  # the ratio of the high variance to the low variance
spell: 50
