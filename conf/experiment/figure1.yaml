# @package _global_
# Figure 1 of He (2024): PCR and ridge (RR) as the idiosyncratic signal grows.
defaults:
  - override /dgp: toy

replications: 5000
grid:
  tau2: ${linspace:0,1,11}
estimators: [pcr, pcr_cv, {use: srr, label: RR}]
measures: [losses, optimal_penalty, denseridge.simulation.measures.fitted_variance]
analysis:
  statistic: median
  tables:
    - measures: train_loss
    - {measures: fitted_variance, difference_from: {tau2: 0}}
  plots:
    - name: figure1
      panels:
        - {measures: train_loss, x: tau2, x_label: ‖β‖², y_label: median training loss}
        - measures: fitted_variance
          x: tau2
          change: difference
          x_label: ‖β‖²
          y_label: change in the median variance of the estimated means
