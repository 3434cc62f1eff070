_target_: denseridge.FixedRidge
label: Ridge
penalty: 1.0
