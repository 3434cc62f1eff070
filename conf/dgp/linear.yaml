# The Gaussian linear model of Leeb and Senitschnig. Estimators see the first p of its terms.
defaults:
  - coefficients: decaying
  - correlation: ar1
  - _self_

_target_: denseridge.dgp.linear_process.GaussianLinearProcess
n: ${grid.n}
p: ${calc:'${grid.n} // 2'}
signal: 4.0  # the variance of x'β
noise: 1.0
