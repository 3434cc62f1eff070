"""Measure how often `diagnose` is correct for known signals simulated on FRED-MD's predictors.

    python experiments/diagnosis_validation.py 2025-09.csv

The signals and errors are generated here, independently of the simulation code in `diagnose`.
"""

import argparse
from collections import Counter

import numpy as np
from scipy.signal import lfilter

from denseridge import Streams
from denseridge.data import read_panel
from denseridge.dgp.panel.model import Observed
from denseridge.forecasting.diagnosis.diagnose import diagnose_sample
from denseridge.forecasting.panel_simulation import RealSample, build_real_sample
from denseridge.forecasting.study_type import DataSelection

FACTORS, LAGS, SIGNAL_TO_NOISE = 7, 3, 0.3
COEFFICIENT_GENERATORS = {
    "dense": lambda rng, p: rng.standard_normal(p),
    "sparse": lambda rng, p: rng.choice([-1, 1], p) * (rng.permutation(p) < 5),
}


class SignalSimulator:
    """y_t = 0.3 y_{t-1} + factors + signal + error, on the `months` up to 2019."""

    def __init__(self, panel, months):
        settings = {"target": "INDPRO", "window": months + LAGS}
        self.x = build_real_sample(panel, DataSelection(end="2019-12"), settings, "").observed.x
        scores = np.linalg.svd(self.x, full_matrices=False)[0][:, :FACTORS]
        self.factors = scores * np.sqrt(len(scores))
        self.idiosyncratic_part = self.x - scores @ (scores.T @ self.x)

    def draw(self, rng, shape):
        n, p = self.x.shape
        forcing = self.factors[:, :3] @ rng.uniform(0, 0.5, 3) + rng.standard_normal(n)
        signal = self.idiosyncratic_part @ COEFFICIENT_GENERATORS[shape](rng, p)
        forcing += np.sqrt(SIGNAL_TO_NOISE) * signal / signal.std()
        y = lfilter([1], [1, -0.3], forcing)
        lags = np.column_stack([y[LAGS - k : -k] for k in range(1, LAGS + 1)])
        return Observed(self.x[LAGS:], y[LAGS:], lags)


def describe_verdicts(simulator, shape, replications):
    diagnoses = []
    for replication in range(replications):
        streams = Streams(1, replication)
        observed = simulator.draw(streams("planted"), shape)
        sample = RealSample(observed, list(map(str, range(len(observed.y)))), [])
        diagnoses.append(diagnose_sample(sample, "planted", None, streams))
    verdict_counts = Counter(diagnosis.verdict for diagnosis in diagnoses).most_common()
    is_covered = [
        diagnosis.interval[0] <= SIGNAL_TO_NOISE <= (diagnosis.interval[1] or np.inf)
        for diagnosis in diagnoses
    ]
    shares = ", ".join(f"{verdict} {count / replications:.1%}" for verdict, count in verdict_counts)
    median_estimate = np.median([diagnosis.signal_to_noise for diagnosis in diagnoses])
    return (
        f"{shares} of {replications}; median estimate {median_estimate:.3f}; "
        f"the interval covers {np.mean(is_covered):.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a FRED-MD vintage")
    parser.add_argument("--verdicts", type=int, default=150, help="replications of each shape")
    parser.add_argument("--months", type=int, nargs="+", default=[600, 120], help="sample sizes")
    args = parser.parse_args()
    panel = read_panel(args.file)
    for months in args.months:
        simulator = SignalSimulator(panel, months)
        for shape in COEFFICIENT_GENERATORS:
            summary = describe_verdicts(simulator, shape, args.verdicts)
            print(f"{months} months, {shape}: {summary}", flush=True)


if __name__ == "__main__":
    main()
