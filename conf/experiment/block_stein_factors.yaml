# @package _global_
# Block James–Stein on principal components beside DRR and PCR, in the design of He's Table 1.
replications: 1000
grid:
  n: [60, 120, 240]
  tau2: [0.0, 0.2, 0.5, 1.0, 2.0, 5.0]
estimators: [pcr, drr, bjs_pc]
analysis:
  statistic: median
  tables:
    - {measures: [test_loss, train_loss]}
    - {measures: test_loss, estimators: [PCR, BJS-PC], ratio_to: DRR, best: none}
  plots:
    - name: against_drr
      panels:
        - {measures: test_loss, x: tau2, estimators: [PCR, BJS-PC], ratio_to: DRR, x_label: τ², y_label: median test loss over DRR's}
