# @package _global_
# Section 4 of He (2024): Table 1 without autoregressors. SRR and DRR are then one estimator.
defaults:
  - override /dgp/autoregression: none

replications: 500
grid:
  n: [60, 120, 240]
  tau2: [0.0, 0.2, 1.0, 5.0]
estimators: [pcr, ks2011, pcr_cv, srr, fasrr]
analysis:
  statistic: median
  tables:
    - measures: [test_loss, train_loss]
    - {measures: test_loss, ratio_to: SRR, estimators: [PCR, KS2011, PCR-CV, FaSRR]}
