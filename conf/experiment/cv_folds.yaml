# @package _global_
# Theorem 3 of He (2024): may a time series be split at random? The errors are GARCH, the factors
# are persistent, and `persistence` is that of the idiosyncratic terms.
defaults:
  - override /dgp: toy
  - override /dgp/errors: garch

replications: 1000
grid:
  persistence: [0.0, 0.5, 0.9]
dgp:
  n: 150
  p: 150
  beta: {tau2: 1.0}
  factors: {persistence: 0.8}
  shocks: {persistence: '${grid.persistence}'}
estimators:
  - {use: srr, label: random}
  - {use: srr, label: blocked, cv: {_target_: denseridge.BlockedFolds, n_splits: '${folds}'}}
  - oracle
analysis:
  statistic: mean
  tables:
    - &penalty
      measures: {name: penalty, statistic: median}
      ratio_to: Oracle
      estimators: [random, blocked]
    - &loss
      measures: test_loss
      ratio_to: Oracle
      estimators: [random, blocked]
    - {measures: test_loss, ratio_to: random, estimators: blocked}
  plots:
    - name: cv_folds
      panels: [*penalty, *loss]
