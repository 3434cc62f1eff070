_target_: denseridge.backtest.rivals.ElasticNet
label: Elastic net
l1_ratio: 0.5
cv: ${folds}
