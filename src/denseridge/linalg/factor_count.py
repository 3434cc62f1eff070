"""Selection of the number of factors of a panel."""

from itertools import accumulate
from math import log
from operator import sub

import numpy as np
from numpy.typing import NDArray


def select_bai_ng_factor_count(
    leading_eigenvalues: NDArray[np.float64], trace: float, n: int, p: int
) -> int:
    """Return the number of factors that minimises IC_p2 of Bai and Ng (2002).

    `leading_eigenvalues` contains the largest eigenvalues of X'X in descending order, and `trace`
    is the trace of X'X. The candidates are 0, ..., len(leading_eigenvalues).
    """
    if trace <= 0:
        return 0
    residual_sums = accumulate(leading_eigenvalues.tolist(), sub, initial=float(trace))
    factor_penalty = (n + p) / (n * p) * log(min(n, p))
    # An exact fit leaves rounding noise, which must not favour further factors.
    criteria = [
        log(max(residual_sum, 1e-13 * trace)) + factor_penalty * k
        for k, residual_sum in enumerate(residual_sums)
    ]
    return criteria.index(min(criteria))
