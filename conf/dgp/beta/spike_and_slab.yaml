_target_: denseridge.dgp.beta.SpikeAndSlab
tau2: ${grid.tau2}
slab: 5.0
