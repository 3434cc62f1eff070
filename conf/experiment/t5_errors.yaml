# @package _global_
# Section 4 of He (2024): is Table 1 the same under independent t5 errors as under GARCH?
defaults:
  - /dgp/errors@dgp.errors.among.garch: garch
  - /dgp/errors@dgp.errors.among.t5: t5
  - override /dgp/errors: null

replications: 500
grid:
  errors: [garch, t5]
  n: [60, 120, 240]
  tau2: [0.0, 0.5, 5.0]
dgp:
  errors:
    _target_: denseridge.config.choice.choose
    name: ${grid.errors}
estimators: [pcr, ks2011, pcr_cv, srr, fasrr, drr, fadrr]
analysis:
  statistic: median
  tables:
    - select: {errors: t5}
    - {measures: test_loss, select: {errors: t5}, ratio_to: {errors: garch}}
