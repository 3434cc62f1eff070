# @package _global_
# Theorem 6 of He (2024): which estimates of φ converge when the factors are persistent?
# AR is the first step of SRR, and Preliminary that of DRR.
defaults:
  - override /dgp: toy
  - override /dgp/autoregression: ar3

replications: 200
grid:
  persistence: [0.0, 0.9]
  n: [50, 100, 200, 400, 800]
dgp:
  n: ${grid.n}
  p: ${calc:'${grid.n} // 2'}
  theta: [1.0, 1.0]
  beta: {tau2: 1.0}
  factors: {persistence: '${grid.persistence}'}
estimators: [ar, preliminary, srr, drr]
measures: [losses, optimal_penalty, denseridge.simulation.measures.lag_error]
analysis:
  statistic: mean
  tables:
    - measures: lag_error
    - {measures: {name: penalty, statistic: median}, estimators: [SRR, DRR]}
    - {measures: test_loss, estimators: SRR, ratio_to: DRR}
  plots:
    - name: lag_consistency
      panels:
        - {measures: lag_error, x: n, log_x: true, log_y: true, y_label: mean error in φ}
