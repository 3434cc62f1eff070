_target_: denseridge.ComponentJamesStein
label: BJS-PC
n_factors: ${n_factors}
