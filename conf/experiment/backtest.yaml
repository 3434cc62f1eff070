# @package _global_
# A backtest on any monthly or quarterly panel. docs/forecasting.md explains the settings.
# `forecast` takes its defaults from this file too.
defaults:
  - override /dgp: null

grid:
  q: [3]
  horizon: [1]
data:
  path: null
  vintage: null           # the member of a zip; without a path, the FRED-MD vintage to download
  start: null             # the first and last period forecast, such as 1990-01 or 1990Q1
  end: null
  target: ???             # a series, a list of them, or all
  form: auto              # or growth, level, change, cumulative, transformed
  lags: ${grid.q}
  horizon: ${grid.horizon}
  window: auto            # 120 months or 80 quarters; or a number, or expanding
  min_window: 24          # minimum number of periods, while the history is shorter than `window`
  outliers: clip          # or keep
  max_missing: 0.2        # the share of a window that a predictor may lack
  publication_lags: auto  # from the ragged edge; or none, or by series, as in GDP:1
  predictor_lags: 0       # earlier values of each predictor, as additional columns
  bridge: false           # also forecast from past origins with missing lags, by interpolation
  exclude: []             # series excluded from the predictors
  shuffle: true           # random folds at horizon 1; longer horizons always use blocked folds
  # Needed only where the file is ambiguous: see docs/data.md.
  transforms: null
  missing: null
  sheet: null
  encoding: null
  header_line: null
  date_column: null
  date_format: null
  series_column: null
  decimal: null
estimators: [ar, random_walk, recent_mean, pcr, drr, mlr, blend]
measures: [losses, denseridge.backtest.measures.forecast_and_actual]
analysis:
  benchmark: AR
  interval_level: 0.9
  subperiods: []
  plots:
    - {name: forecasts, panels: [{kind: forecast}]}
    - {name: cumulative, panels: [{kind: cumulative}]}
