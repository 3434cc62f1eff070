# @package _global_
# Section 6 of He (2024): ridge against the LASSO as three entries of β carry more of its signal.
# A rotation Γ hides that sparsity from the observed predictors.
defaults:
  - override /dgp: toy
  - override /dgp/beta: sparse_dense

replications: 1000
grid:
  rotation: [none, haar]
  sparse_share: [0.0, 0.25, 0.5, 0.75, 1.0]
dgp:
  rotation: ${grid.rotation}
  beta: {tau2: 1.0, sparse_share: '${grid.sparse_share}'}
estimators: [pcr, ks2011, srr]
analysis:
  statistic: mean
  tables:
    - measures: test_loss
  plots:
    - name: sparse_dense
      panels: [{x: sparse_share, x_label: share of the signal in three entries}]
