_target_: denseridge.dgp.errors.GarchErrors
variance: 1.0
a: 0.1
b: 0.8
