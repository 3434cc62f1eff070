"""Run statsforecast's AutoARIMA on each row of a matrix.

Usage: auto_arima.py SERIES.npy RESULT.npz STEPS

This is a separate script because statsforecast may require an older pandas than denseridge does.
"""

import sys
import time
import warnings

import numpy as np
from statsforecast.models import AutoARIMA

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    series, steps = np.load(sys.argv[1]), int(sys.argv[3])
    AutoARIMA().forecast(series[0], steps)
    start_time = time.process_time()
    paths = [AutoARIMA().forecast(row, steps)["mean"] for row in series]
    np.savez(sys.argv[2], paths=paths, seconds=(time.process_time() - start_time) / len(series))
