# The example (1.1)-(1.2) of He (2024): two factors, no lags, and everything standard normal.
defaults:
  - factors: iid
  - loadings: gaussian
  - covariance: identity
  - shocks: normal
  - errors: normal
  - beta: sphere
  - autoregression: none
  - _self_

_target_: denseridge.dgp.factor_process.FactorProcess
n: 100
p: 100
factors:
  count: 2
rotation: none  # or haar
theta: [0.6, 0.2]
test_offset: 1
