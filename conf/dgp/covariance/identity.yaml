_target_: denseridge.dgp.covariance.IdentityCovariance
variance: 1.0  # tr Σ/p; null: tr Σ = tr Λ'Λ
