_target_: denseridge.SpectralRegressor
label: Spectral
shrinkage: ridge  # iterated_ridge, gradient_flow, soft_threshold, cutoff or pcr
penalty: 1.0
n_factors: 0      # leading components that are not shrunk
