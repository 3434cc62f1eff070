# @package _global_
# Assumption 2 of He (2024): is γ* still best when e_t is serially dependent or heavy-tailed?
defaults:
  - /dgp/shocks@dgp.shocks.among.normal: normal
  - /dgp/shocks@dgp.shocks.among.t5: t5
  - override /dgp: toy
  - override /dgp/shocks: null

replications: 1000
grid:
  shocks: [normal, t5]
  persistence: [0.0, 0.5, 0.9]
  multiple: ${geomspace:0.25,4,9}
dgp:
  beta: {tau2: 1.0}
  shocks:
    _target_: denseridge.config.choice.choose
    name: ${grid.shocks}
    among:
      normal: {persistence: '${grid.persistence}'}
      t5: {persistence: '${grid.persistence}'}
estimators: [pcr, srr, {use: oracle, label: Ridge, multiple: '${grid.multiple}'}]
# Under t shocks the testing loss has no exact form, and (2.8) is far less noisy than its one draw.
measures: [losses, optimal_penalty, denseridge.simulation.measures.coefficient_loss]
analysis:
  statistic: mean
  tables:
    - {measures: [coefficient_loss, train_loss], select: {multiple: 1}, columns: persistence}
  plots:
    - name: idiosyncratic_terms
      panels:
        - measures: coefficient_loss
          x: multiple
          lines: shocks
          log_x: true
          mark_minimum: true
          x_label: penalty / γ*
