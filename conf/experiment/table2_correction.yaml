# @package _global_
# Section 5 of He (2024): is cross-validation slightly better on FRED-MD with its bias correction?
defaults:
  - table2
  - _self_

estimators:
  - ar
  - srr
  - {use: srr, label: plain SRR, bias_correction: false}
  - drr
  - {use: drr, label: plain DRR, bias_correction: false}
analysis:
  published: null
  tables:
    - {measures: relative_msfe, digits: 4}
    - {measures: relative_msfe, estimators: SRR, difference_from: plain SRR, digits: 4}
    - {measures: relative_msfe, estimators: DRR, difference_from: plain DRR, digits: 4}
  plots: []
