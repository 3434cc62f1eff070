_target_: denseridge.simulation.oracles.PreliminaryRidge
label: Preliminary
