"""The rate at which a report says that a bias or a coverage differs from its nominal value."""

from collections.abc import Iterator

import numpy as np

from denseridge.analysis import findings
from denseridge.analysis.results import create_results
from error_rate_designs.common import Rate, build_cube


def has_deviation(messages: list[str]) -> bool:
    return any("differs from" in message for message in messages)


def measure_bias_findings(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    distributions = {
        "χ²₄": lambda shape: rng.chisquare(4, shape) - 4,
        "Lognormal": lambda shape: rng.lognormal(size=shape) - np.exp(0.5),
    }
    for name, draw_errors in distributions.items():
        for cell_count, replication_count in ((100, 100), (20, 2000)):
            events = []
            for _ in range(study_count // 4):
                cube = build_cube(draw_errors((cell_count, 1, replication_count)), ["cell"])
                errors = create_results(cube).get_draws("bias")
                events.append(has_deviation(findings.describe_bias(errors)))
            design = f"{name} errors, {cell_count} cells of {replication_count} replications"
            yield Rate("The report finds a bias", design, 0.05, np.array(events))


def measure_report_findings(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    events = []
    for _ in range(study_count // 4):
        cube = build_cube(rng.standard_normal((50, 2, 100)), ["cell"], se=1.0)
        events.append(has_deviation(create_results(cube).describe_findings()))
    yield Rate(
        "The report finds a bias or a wrong coverage",
        "Normal errors, 2 methods, 50 cells of 100 replications",
        0.05,
        np.array(events),
    )


ROWS = {"bias_findings": measure_bias_findings, "report_findings": measure_report_findings}
