_target_: denseridge.dgp.loadings.GaussianLoadings
variance: 1.0
strength: 1.0  # α in tr Λ'Λ ∝ p^α
