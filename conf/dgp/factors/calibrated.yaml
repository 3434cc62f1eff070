_target_: denseridge.dgp.factors.CalibratedFactors
count: 7
calibration: null  # a file from `denseridge calibrate`; null: FRED-MD of 2021-09
