_target_: denseridge.backtest.benchmarks.RecentMean
label: Recent mean
periods: null  # null: a year
