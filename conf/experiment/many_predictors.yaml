# @package _global_
# Section 4 of He (2024): Table 1 at n = 120, with up to ten predictors per observation.
replications: 200
grid:
  p: [480, 840, 1200]
  tau2: [0.0, 0.2, 1.0, 5.0]
dgp:
  n: 120
  p: ${grid.p}
estimators: [pcr, ks2011, pcr_cv, srr, fasrr, drr, fadrr]
analysis:
  statistic: median
  tables:
    - measures: [test_loss, train_loss]
    - {measures: test_loss, ratio_to: DRR, estimators: [PCR, KS2011, PCR-CV, SRR, FaSRR, FaDRR]}
