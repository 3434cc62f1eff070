"""The size of the test for a signal in `diagnose`."""

from collections.abc import Iterator

import numpy as np

from denseridge import Streams
from denseridge.dgp.errors import GarchErrors
from denseridge.dgp.panel import strength
from denseridge.dgp.panel.model import Observed, PanelModel
from error_rate_designs.common import Rate, draw_autoregression

LAG_COUNT, PREDICTOR_COUNT = 3, 30
DRAW_COUNT = 99  # fewer than in `diagnose`, which changes the power but not the size


def run_signal_test(rng: np.random.Generator, y: np.ndarray, persistence: float) -> bool:
    """Return whether the test finds a signal in a two-factor panel that is independent of `y`."""
    n = len(y) - LAG_COUNT
    x = rng.standard_normal((PREDICTOR_COUNT, 2)) @ draw_autoregression(rng, (2, n), 0.5)
    x = (x + draw_autoregression(rng, x.shape, persistence)).T
    lags = np.column_stack([y[LAG_COUNT - lag : -lag] for lag in range(1, LAG_COUNT + 1)])
    model = PanelModel(Observed((x - x.mean(0)) / x.std(0), y[LAG_COUNT:], lags))
    null_ratios = strength.simulate_null_ratios(
        model, Streams(int(rng.integers(2**31)), 0), DRAW_COUNT
    )
    p_value = strength.compute_p_value(null_ratios, model.observed_strength.likelihood_ratio[0])
    return p_value <= strength.SIGNIFICANCE_LEVEL


def measure_diagnosis(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    garch = GarchErrors(a=0.15, b=0.8)
    designs = {
        "240 months, idiosyncratic AR 0.9": (lambda: rng.standard_normal(240), 0.9),
        "240 months, idiosyncratic AR 0.98": (lambda: rng.standard_normal(240), 0.98),
        "120 months, idiosyncratic AR 0.9, target AR 0.7": (
            lambda: draw_autoregression(rng, (120,), 0.7),
            0.9,
        ),
        "120 months, GARCH errors": (lambda: garch.draw(rng, 120), 0.0),
    }
    for design, (draw_target, persistence) in designs.items():
        events = [run_signal_test(rng, draw_target(), persistence) for _ in range(study_count // 2)]
        yield Rate("`diagnose` finds a signal", design, 0.05, np.array(events))


ROWS = {"diagnose": measure_diagnosis}
