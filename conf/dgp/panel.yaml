# Simulated responses on the real predictors of the experiment's `data`.
_target_: denseridge.dgp.panel.process.PanelProcess
nonzero_share: ${grid.nonzero_share}  # the share of nonzero entries in β
signal_to_noise: null                 # beyond the factors; null: estimated for the target
n_factors: ${n_factors}
test_share: 0.1                       # the test set's share, a random contiguous range of periods
