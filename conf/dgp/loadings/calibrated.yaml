_target_: denseridge.dgp.loadings.CalibratedLoadings
# E tr Λ'Λ/p. He (2024) does not state it: it is inferred from the published training loss of PCR.
scale: 10.8
strength: 1.0  # α in tr Λ'Λ ∝ p^α
calibration: ${oc.select:dgp.factors.calibration,null}
