"""The numerical core: a centred design with cached spectra and folds, and the LASSO homotopy."""
