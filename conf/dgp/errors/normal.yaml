_target_: denseridge.dgp.errors.NormalErrors
variance: 1.0
