_target_: denseridge.backtest.rivals.ARByBIC
label: AR-BIC
