_target_: denseridge.simulation.oracles.OracleRidge
label: Oracle
tau2: ${dgp.beta.tau2}
sigma2: ${dgp.errors.variance}
multiple: 1.0  # the penalty divided by the optimal penalty
