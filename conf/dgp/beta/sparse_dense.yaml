_target_: denseridge.dgp.sparse_dense.SparsePlusDense
tau2: ${grid.tau2}
sparse_share: 0.5  # the share of tau2 carried by `count` entries
count: 3
