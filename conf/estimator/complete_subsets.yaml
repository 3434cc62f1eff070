_target_: denseridge.backtest.rivals.CompleteSubsets
label: Complete subsets
size: 4
candidates: 20
