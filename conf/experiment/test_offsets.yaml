# @package _global_
# Theorem 4 of He (2024): is γ* still the best penalty for a test point further from the sample?
# Table 1's process at n = p = 120, with ridge at multiples of γ*.
replications: 1000
grid:
  offset: [1, 2, 6, 24]
  multiple: ${geomspace:0.0625,16,17}
dgp:
  n: 120
  beta: {tau2: 1.0}
  test_offset: ${grid.offset}
estimators: [{use: oracle, label: Ridge, multiple: '${grid.multiple}'}]
analysis:
  statistic: mean
  tables:
    - {measures: test_loss, columns: offset, ratio_to: {multiple: 1}}
  plots:
    - name: test_offsets
      panels:
        - {x: multiple, log_x: true, mark_minimum: true, x_label: penalty / γ*}
