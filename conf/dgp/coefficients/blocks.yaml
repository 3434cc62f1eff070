_target_: denseridge.dgp.coefficients.Blocks
sizes: [10, 190, 9800]
shares: [0.7, 0.25, 0.05]  # each block's share of ‖β‖²
