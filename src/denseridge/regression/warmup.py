"""Compilation of the kernels before workers start, so that each worker loads them from cache."""

from pathlib import Path

import numpy as np

from denseridge.contracts import Streams
from denseridge.dgp.autoregression import Autoregression
from denseridge.dgp.beta import Sphere
from denseridge.dgp.covariance import IdentityCovariance
from denseridge.dgp.errors import GarchErrors
from denseridge.dgp.factor_process import FactorProcess
from denseridge.dgp.factors import IndependentFactors
from denseridge.dgp.loadings import GaussianLoadings
from denseridge.linalg.design import Design
from denseridge.regression.measures.losses import losses
from denseridge.regression.source import SimulationSource


def compile_kernels() -> None:
    """Compile the kernels that are not cached. If there are any, print a notice to stderr."""
    from denseridge.linalg.kernel_cache import ensure_compiled

    ensure_compiled(_run_warmup_fits, Path(__file__).parents[1])


def _run_warmup_fits() -> None:
    """Call each kernel with the array types that studies pass to it."""
    from denseridge.estimators.blocks.shrinkage import NestedFits
    from denseridge.estimators.solvers.lasso import FactorAdjustedLasso
    from denseridge.estimators.solvers.least_squares import PCRCV
    from denseridge.estimators.solvers.marginal_ridge import MarginalRidge
    from denseridge.estimators.solvers.ridge import FactorAdjustedRidge
    from denseridge.linalg.nested_qr import NestedQR

    process = FactorProcess(
        n=40,
        p=3,
        factors=IndependentFactors(count=2),
        loadings=GaussianLoadings(),
        covariance=IdentityCovariance(),
        errors=GarchErrors(),
        beta=Sphere(tau2=1),
        autoregression=Autoregression(coefficients=(0.5, 0.1)),
    )
    truth = SimulationSource([process], [0], seed=0, is_builtin=True).create_input_factory(0)(0)
    rng, y, lags = Streams(0, 0)("warm-up"), truth.y, truth.lags
    losses(PCRCV().solve(truth.design, y, lags), truth)
    for p in (30, 300):
        design = Design(rng.standard_normal((len(y), p)))
        for solver in (FactorAdjustedRidge(2), MarginalRidge(), FactorAdjustedLasso(2)):
            solver.solve(design, y, lags)
    fits = NestedFits(NestedQR(design.X, np.arange(4), lags, intercept=True), y, np.ones(2))
    sizes = np.full((1, 2), 2, np.int32)
    fits.estimate_risks(sizes)
    fits.compute_shrinkage_factors(sizes)
