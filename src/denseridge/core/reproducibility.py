"""Process-wide settings that make the result of a fit bit-identical in every process."""

import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController

# Warning filters and the global RNGs are process-wide, and a Dask worker may run several threads.
_GLOBAL_STATE_LOCK = threading.RLock()


@contextmanager
def ensure_reproducibility() -> Iterator[None]:
    """Limit BLAS to one thread, and restore that limit and the global RNG states on exit.

    The last bits of a BLAS result depend on the thread count.
    """
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        # threadpoolctl limits only loaded libraries, and SciPy bundles a separate BLAS.
        import scipy.linalg  # noqa: F401

    with _GLOBAL_STATE_LOCK, ThreadpoolController().limit(limits=1):
        numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
