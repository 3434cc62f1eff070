# @package _global_
# Figure 2 of He (2024): do the training and the testing loss have the same optimal penalty?
defaults:
  - override /dgp: toy

replications: 1000
grid:
  tau2: [0.0, 0.5, 1.0]
  penalty: ${geomspace:0.125,128,31}
estimators: [pcr, {use: fixed_ridge, label: RR, penalty: '${grid.penalty}'}]
measures:
  - losses
  - optimal_penalty
  - denseridge.simulation.predictions.degrees_of_freedom
  - denseridge.simulation.predictions.approximation
  - denseridge.simulation.predictions.limit
analysis:
  statistic: mean
  tables:
    - measures: [test_loss, train_loss]
      select: {penalty: [0.25, 0.5, 1, 2, 4, 8, 16, 32]}
  plots:
    - name: figure2
      panels:
        - measures: [{name: train_loss, label: training}, {name: test_loss, label: testing}]
          x: degrees_of_freedom
          along: penalty
          mark_minimum: true
          x_label: effective degrees of freedom
          y_label: mean loss
    - name: theory
      panels:
        - &theory
          estimators: RR
          measures:
            - {name: train_loss, label: simulated}
            - {name: train_approximation, label: finite-sample approximation}
            - {name: train_limit, label: limit}
          x: penalty
          log_x: true
          y_label: mean training loss
        - <<: *theory
          measures:
            - {name: test_loss, label: simulated}
            - {name: test_approximation, label: finite-sample approximation}
            - {name: test_limit, label: limit}
          y_label: mean testing loss
