_target_: denseridge.dgp.covariance.BaiSilversteinCovariance
variance: null  # tr Σ/p; null: tr Σ = tr Λ'Λ
