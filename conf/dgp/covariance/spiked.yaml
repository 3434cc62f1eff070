_target_: denseridge.dgp.covariance.SpikedCovariance
variance: 1.0  # tr Σ/p; null: tr Σ = tr Λ'Λ
spikes: 3
height: 10.0
