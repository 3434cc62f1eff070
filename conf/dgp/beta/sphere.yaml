_target_: denseridge.dgp.beta.Sphere
tau2: ${grid.tau2}
