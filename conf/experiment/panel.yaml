# @package _global_
# A simulation on the real predictors of any panel. docs/diagnosis.md explains the settings.
defaults:
  - override /dgp: panel

replications: 500
grid:
  nonzero_share: [0.01, 0.04, 0.2, 1.0]
data:
  path: null
  vintage: null           # the member of a zip; without a path, the FRED-MD vintage to download
  start: null             # the first and last period of the target, such as 1990-01 or 1990Q1
  end: null
  target: ???
  form: auto              # or growth, level, change, transformed
  lags: 3
  window: expanding       # every period; or the number of latest periods
  outliers: clip          # or keep
  max_missing: 0.2        # the share of the periods that a predictor may lack
  publication_lags: auto  # from the ragged edge; or none, or by series, as in GDP:1
  exclude: []             # series excluded from the predictors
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
estimators: [pcr, ks2011, drr, fadrr]
measures: [losses]
analysis:
  statistic: median
  tables:
    - measures: test_loss
  plots:
    - name: sparsity
      panels: [{x: nonzero_share, log_x: true, x_label: share of nonzero coefficients}]
