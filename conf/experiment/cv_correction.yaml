# @package _global_
# Theorem 2 of He (2024): plain k-fold cross-validation should overshoot γ* by k/(k - 1).
defaults:
  - override /dgp: toy

replications: 1000
grid:
  k: [2, 3, 5, 10]
folds: ${grid.k}
dgp:
  n: 200
  p: 200
  beta: {tau2: 1.0}
estimators:
  - {use: srr, label: plain, bias_correction: false}
  - {use: srr, label: corrected}
  - oracle
analysis:
  statistic: mean
  tables:
    - &penalty
      measures: {name: penalty, statistic: median}
      ratio_to: Oracle
      estimators: [plain, corrected]
    - &loss
      measures: test_loss
      ratio_to: Oracle
      estimators: [plain, corrected]
    - {measures: test_loss, ratio_to: plain, estimators: corrected}
  plots:
    - name: cv_correction
      panels: [*penalty, *loss]
