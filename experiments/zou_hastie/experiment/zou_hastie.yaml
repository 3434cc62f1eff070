# @package _global_
# Tables 2 and 3 of Zou and Hastie (2005), who ran 50 replications.
defaults:
  - override /dgp: null

replications: 400
grid:
  example:
    one: {number: 1, n: 20, test_rows: 200, sigma: 3}
    two: {number: 2, n: 20, test_rows: 200, sigma: 3}
    three: {number: 3, n: 100, test_rows: 400, sigma: 15}
    four: {number: 4, n: 50, test_rows: 400, sigma: 15}
dgp:
  _target_: elastic_net.Example
  number: ${grid.example.number}
  n: ${grid.example.n}
  test_rows: ${grid.example.test_rows}
  sigma: ${grid.example.sigma}
estimators:
  - {label: Lasso, _target_: elastic_net.Validated, lambda2: [0]}
  - {label: Elastic net, _target_: elastic_net.Validated, lambda2: &six [0, 0.01, 0.1, 1, 10, 100], rescales: true}
  - {label: Ridge, _target_: elastic_net.Validated, lambda2: '${geomspace:0.001,100,51}', selects: false}
  - {label: Naive elastic net, _target_: elastic_net.Validated, lambda2: *six}
measures: [losses, selection_rates]
analysis:
  statistic: median
  published: published.csv
  tables:
    - measures: test_loss
    - measures: [n_nonzero, true_positive_rate, false_positive_rate]
