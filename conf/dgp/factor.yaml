# The factor-augmented autoregression of He (2024), as in the paper's Table 1.
defaults:
  - factors: calibrated
  - loadings: calibrated
  - covariance: bai_silverstein
  - shocks: normal
  - errors: garch
  - beta: spike_and_slab
  - autoregression: ar3
  - _self_

_target_: denseridge.dgp.factor_process.FactorProcess
n: ${grid.n}
p: 120
rotation: haar  # or none
theta: null     # the factors' coefficients; null: drawn from U(0, 1)
test_offset: 1
