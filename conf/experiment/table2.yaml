# @package _global_
# Table 2 of He (2024): industrial production growth on FRED-MD, by the paper's protocol.
# Its outlier rule looks ahead. For other backtests, use experiment=backtest.
defaults:
  - override /dgp: null

grid:
  q: [0, 1, 2, 3, 4, 5, 6]
data:  # the keys are those of backtest.yaml
  path: null
  vintage: "2021-09"
  start: null
  end: null
  target: INDPRO
  form: transformed
  lags: ${grid.q}
  horizon: ${oc.select:grid.horizon,1}
  window: 120
  min_window: 120
  outliers: blank_full_sample
  max_missing: 0
  publication_lags: none
  predictor_lags: 0
  bridge: false
  exclude: []
  shuffle: true
  transforms: null
  missing: null
  sheet: null
  encoding: null
  header_line: null
  date_column: null
  date_format: null
  series_column: null
  decimal: null
n_factors: 7
estimators: [ar, pcr, ks2011, pcr_cv, srr, drr, mlr]
measures: [losses, denseridge.backtest.measures.forecast_and_actual]
analysis:
  published: table2
  benchmark: {estimator: AR, at: {q: 0}}
  dates: own
  tables:
    - title: Relative MSFE by the paper's averaging (on common months)
    - {kind: tests, terminal: false}
    - {kind: subperiods, terminal: false}
  plots:
    - {name: cumulative, panels: [{kind: cumulative}]}
