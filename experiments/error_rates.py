"""Measure the error rates of marks, intervals and tests on designs with a known answer.

    python experiments/error_rates.py [ROW ...] [--studies 2000] [--seed 0]

The output is a Markdown table. A rate is flagged as a miss if a nominal 5% is above 7%, or a
nominal 95% is below 92%. The designs are in error_rate_designs/.
"""

import argparse
import zlib

import numpy as np
from error_rate_designs import diagnosis, findings, forecasts, intervals, marks
from error_rate_designs.common import Rate

ROWS = marks.ROWS | findings.ROWS | intervals.ROWS | forecasts.ROWS | diagnosis.ROWS
MAX_ERROR_RATE, MIN_COVERAGE = 0.07, 0.92


def format_rate(rate: Rate) -> str:
    """Format `rate` as a table row, with its binomial standard error."""
    share, study_count = np.mean(rate.events), np.size(rate.events)
    se = np.sqrt(share * (1 - share) / study_count)
    is_miss = (rate.nominal == 0.05 and share > MAX_ERROR_RATE) or (
        rate.nominal == 0.95 and share < MIN_COVERAGE
    )
    cells = [
        rate.claim,
        rate.design,
        "" if rate.nominal is None else f"{100 * rate.nominal:g}",
        f"{100 * share:.1f} ± {100 * se:.1f}" + (" (miss)" if is_miss else ""),
        str(study_count),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--studies", type=int, default=2000, help="costly rows use a fraction")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown_rows := [name for name in args.rows if name not in ROWS]:
        parser.error(f"ROW must be one of {', '.join(ROWS)}, got {', '.join(unknown_rows)}.")
    print("| Event | Design | Nominal, % | Measured, % | Studies |\n|---|---|--:|--:|--:|")
    for name in args.rows or ROWS:
        # Each row has its own stream, so its result does not depend on the other selected rows.
        rng = np.random.default_rng([args.seed, zlib.crc32(name.encode())])
        for rate in ROWS[name](rng, args.studies):
            print(format_rate(rate), flush=True)


if __name__ == "__main__":
    main()
