# @package _global_
# Remark 2 of He (2024): under unequal error variances, γ* should follow their average. One half
# of the sample has `contrast` times the variance of the other.
defaults:
  - override /dgp: toy
  - override /dgp/errors: regimes

replications: 2000
grid:
  contrast: [1, 10, 100]
  multiple: ${geomspace:0.25,4,9}
dgp:
  beta: {tau2: 1.0}
  errors: {contrast: '${grid.contrast}'}
estimators: [pcr, srr, {use: oracle, label: Ridge, multiple: '${grid.multiple}'}]
analysis:
  statistic: mean
  tables:
    - {measures: [test_loss, train_loss], select: {multiple: 1}, columns: contrast}
    - measures: {name: penalty, statistic: median}
      estimators: SRR
      select: {multiple: 1}
      columns: contrast
  plots:
    - name: heteroscedastic
      panels:
        - {x: multiple, log_x: true, mark_minimum: true, x_label: penalty / γ*}
