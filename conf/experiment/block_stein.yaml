# @package _global_
# Leeb and Senitschnig's selection and intervals as n grows, among models of up to n/2 columns.
defaults:
  - override /dgp: linear

replications: 400
grid:
  n: [50, 100, 200, 400, 800]
estimators: [bjs, js, ls_sp, ls_gcv, ls_aic, ls_bic, {use: srr, label: Ridge}]
measures: [losses, denseridge.simulation.prediction_error.prediction_error]
analysis:
  statistic: mean
  tables:
    - {title: Prediction error ρ², measures: true_risk, best: lowest}
    - {title: ρ² over that of BJS, measures: true_risk, ratio_to: BJS, best: none, terminal: false}
    - {title: ρ² over the best candidate's, measures: risk_over_best, best: none}
    - {title: Log of estimated over true ρ², measures: log_risk_ratio, best: none}
    - {title: Conditional coverage of the 95% interval, measures: coverage, best: none}
    - {title: Coverage that 95% of samples exceed, measures: coverage, statistic: 0.05, best: none, terminal: false}
    - {title: Interval length over the oracle's, measures: length_over_oracle, best: none}
    - {title: Distance between the estimated and true error laws, measures: total_variation, best: none}
    - {title: Columns chosen, measures: model_size, best: none, terminal: false}
  plots:
    - name: selection
      panels:
        - {measures: true_risk, ratio_to: BJS, log_x: true, y_label: mean ρ² over that of BJS}
        - {measures: risk_over_best, log_x: true, reference_line: 1, y_label: ρ² over the best candidate's}
        - {measures: model_size, log_x: true, log_y: true, y_label: columns chosen}
    - name: intervals
      panels:
        - {measures: log_risk_ratio, log_x: true, reference_line: 0, y_label: log of estimated over true ρ²}
        - {measures: coverage, log_x: true, reference_line: 0.95, y_label: conditional coverage}
        - {measures: length_over_oracle, log_x: true, reference_line: 1, y_label: length over the oracle's}
        - {measures: total_variation, log_x: true, log_y: true, y_label: total variation distance}
