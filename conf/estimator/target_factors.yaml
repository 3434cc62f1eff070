_target_: denseridge.backtest.rivals.TargetFactors
label: Target factors
threshold: 1.65
max_factors: 4
