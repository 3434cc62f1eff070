_target_: denseridge.dgp.errors.StudentErrors
variance: 1.0
df: 5.0
