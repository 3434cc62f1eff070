# @package _global_
# Section 6 of He (2024): as p/n falls to 0, ridge should approach least squares if τ² > 0, and
# PCR if τ² = 0. Here p = 5√n, so p/n halves with each step.
defaults:
  - override /dgp: toy

replications: 100
grid:
  tau2: [0.0, 1.0]
  n: [100, 400, 1600, 6400]
dgp:
  n: ${grid.n}
  p: ${calc:'round(5 * ${grid.n} ** 0.5)'}
estimators: [pcr, srr, oracle, {use: fixed_ridge, label: Least squares, penalty: 1.0e-9}]
analysis:
  statistic: mean
  tables:
    - measures: test_loss
    - {measures: test_loss, ratio_to: SRR, estimators: [PCR, Oracle, Least squares]}
    - {measures: {name: penalty, statistic: median}, estimators: [SRR, Oracle]}
  plots:
    - name: few_predictors
      panels: [{measures: test_loss, x: n, log_x: true, log_y: true, y_label: mean testing loss}]
