# @package _global_
# Section 6 of He (2024): ridge against PCR as the factors weaken. tr Λ'Λ grows as p^strength, and
# at 0 the factors are no longer separated from the idiosyncratic spectrum.
defaults:
  - override /dgp: toy

replications: 1000
grid:
  tau2: [0.0, 0.2, 1.0]
  strength: [0.0, 0.25, 0.5, 0.75, 1.0]
dgp:
  loadings: {strength: '${grid.strength}'}
estimators: [pcr, pcr_cv, srr]
analysis:
  statistic: mean
  tables:
    - {measures: test_loss, ratio_to: SRR, estimators: [PCR, PCR-CV]}
    - {measures: [test_loss, train_loss], terminal: false}
  plots:
    - name: weak_factors
      panels: [{measures: test_loss, x: strength}, {measures: train_loss, x: strength}]
