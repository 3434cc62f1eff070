_target_: denseridge.backtest.benchmarks.RandomWalk
label: Random walk
