_target_: denseridge.MarginalRidge
label: MLR
