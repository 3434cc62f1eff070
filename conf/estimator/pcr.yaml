_target_: denseridge.PCR
label: PCR
n_factors: ${n_factors}
