# @package _global_
# The risk estimate and the interval without selection: one model of n/2 columns.
defaults:
  - override /dgp: linear

replications: 500
grid:
  n: [100, 400, 1600]
estimators:
  - {_target_: denseridge.BlockJamesStein, label: BJS, blocks: &halves ["${calc:'${grid.n} // 4'}", "${calc:'${grid.n} // 2 - ${grid.n} // 4'}"]}
  - {_target_: denseridge.BlockJamesStein, label: BJS without intercept, blocks: *halves, fit_intercept: false}
  - {_target_: denseridge.BlockJamesStein, label: JS}
  - {_target_: denseridge.BlockJamesStein, label: LS, shrinkage: 0}
measures: [losses, denseridge.simulation.prediction_error.prediction_error]
analysis:
  statistic: mean
  tables:
    - {title: Spread of the log of estimated over true ρ², measures: log_risk_ratio, statistic: sd, best: none}
    - {title: Log of estimated over true ρ², measures: log_risk_ratio, best: none}
    - {title: Conditional coverage of the 95% interval, measures: coverage, best: none}
    - {title: Prediction error ρ², measures: true_risk, best: lowest}
  plots:
    - name: fixed_model
      panels:
        - {measures: log_risk_ratio, statistic: sd, log_x: true, log_y: true, y_label: spread of log(estimated/true ρ²)}
        - {measures: coverage, log_x: true, reference_line: 0.95, y_label: conditional coverage}
        - {measures: true_risk, log_x: true, y_label: ρ²}
