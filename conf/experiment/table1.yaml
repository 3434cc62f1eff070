# @package _global_
# Table 1 of He (2024): median testing and training losses under GARCH errors.
replications: 5000
grid:
  n: [60, 120, 240]
  tau2: [0.0, 0.2, 0.5, 1.0, 2.0, 5.0]
# The last three are inferred from the published numbers: see docs/replication.md.
estimators: [pcr, ks2011, pcr_cv, srr, fasrr, drr, fadrr, ks2011_inferred, fasrr_inferred, fadrr_inferred]
analysis:
  statistic: median
  published: table1
