# @package _global_
# Corollary 3 of He (2024): no other shrinkage function should beat ridge at γ*, which is 1 here.
defaults:
  - override /dgp: toy

replications: 500
grid:
  penalty: ${geomspace:0.0625,16,25}
dgp:
  n: 200
  p: 200
  beta: {tau2: 1.0}
estimators:
  - {use: spectral, penalty: '${grid.penalty}', label: ridge, shrinkage: ridge}
  - {use: spectral, penalty: '${grid.penalty}', label: iterated ridge, shrinkage: iterated_ridge}
  - {use: spectral, penalty: '${grid.penalty}', label: gradient flow, shrinkage: gradient_flow}
  - {use: spectral, penalty: '${grid.penalty}', label: soft threshold, shrinkage: soft_threshold}
  - {use: spectral, penalty: '${grid.penalty}', label: cutoff, shrinkage: cutoff}
measures: [losses, optimal_penalty, denseridge.simulation.predictions.approximation]
analysis:
  statistic: mean
  tables:
    - {measures: test_loss, ratio_to: {estimator: ridge, penalty: 1}, digits: 4}
  plots:
    - name: shrinkers
      panels:
        - &path
          measures:
            - {name: test_loss, label: simulated}
            - {name: test_approximation, label: finite-sample approximation}
          x: penalty
          log_x: true
          log_y: true
          y_label: mean testing loss
        - <<: *path
          measures:
            - {name: train_loss, label: simulated}
            - {name: train_approximation, label: finite-sample approximation}
          y_label: mean training loss
