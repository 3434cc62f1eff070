# @package _global_
# Corollary 2 of He (2024), and its extension to any Σ: do the losses at γ* reach their limits?
defaults:
  - /dgp/covariance@dgp.covariance.among.identity: identity
  - /dgp/covariance@dgp.covariance.among.bai_silverstein: bai_silverstein
  - override /dgp: toy
  - override /dgp/covariance: null

replications: 80
grid:
  spectrum: [identity, bai_silverstein]
  c: [0.5, 1.0, 2.0]
  n: [30, 100, 300, 1000]
dgp:
  n: ${grid.n}
  p: ${calc:'round(${grid.c} * ${grid.n})'}
  beta: {tau2: 1.0}
  covariance:
    _target_: denseridge.config.choice.choose
    name: ${grid.spectrum}
    among:
      bai_silverstein: {variance: 1.0}
estimators: [oracle]
measures: [losses, optimal_penalty, denseridge.simulation.predictions.limit]
analysis:
  statistic: mean
  tables:
    - {measures: [test_loss, test_limit, train_loss, train_limit], columns: measure, best: none}
  plots:
    - name: convergence
      panels:
        - measures: [test_loss, test_limit, train_loss, train_limit]
          x: n
          log_x: true
          y_label: mean loss
