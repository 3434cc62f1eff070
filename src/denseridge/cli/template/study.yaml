# @package _global_
generate: study.generate
truth: 0
estimators:
  - {label: z, _target_: study.z_interval}
  - {label: t, _target_: study.t_interval}
grid:  # each function gets the axes that it names
  n: [10, 40]
  skewness: [0.5, 2]
replications: 2000
output: results
analysis:
  tables:
    - measures: [coverage, width]
