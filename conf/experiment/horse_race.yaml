# @package _global_
# The comparison of Medeiros et al. (2021): one month's CPI inflation, h months ahead, 1990 to 2015.
# The article has every horizon to 12 and data.predictor_lags=3, for which the forest takes hours.
defaults:
  - backtest
  - _self_

grid:
  q: [4]
  horizon: [1, 3, 12]
data:
  vintage: "2016-01"
  start: 1990-01
  end: 2015-12
  target: CPIAUCSL
  transforms: CPIAUCSL:5
  form: transformed
  window: 360
  outliers: keep
  publication_lags: none
estimators:
  - random_walk
  - ar
  - lasso
  - elastic_net
  - drr
  - pcr
  - target_factors
  - complete_subsets
  - random_forest
  - {use: blend, label: Blend, memory: 360}
settings:
  ar: {_target_: denseridge.backtest.rivals.ARByBIC}  # the article chooses the order by BIC
analysis:
  benchmark: Random walk
  interval_level: null
  subperiods: [2001]
  tables:
    - {title: RMSE and MAE relative to the random walk, measures: [relative_rmse, relative_mae]}
    - {kind: tests, terminal: false}
    - {kind: subperiods, terminal: false}
