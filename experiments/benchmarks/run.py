"""Time every interface: python experiments/benchmarks/run.py [--quick] [MODULE ...]

Both sides of a comparison run in this process, on one BLAS thread. Use an idle machine.
"""

import argparse
import os
import platform
from importlib import import_module, metadata

from harness import QUICK, BenchmarkResult

MODULES = (
    *("table1", "regressors", "simulate", "summaries", "engine", "scaling", "backtests", "blend"),
    *("outlook", "diagnosis", "reader", "block_stein", "paper", "commands", "growth", "reuse"),
)
SLOW_MODULES = ("blend", "paper", "commands", "growth")  # --quick skips these unless they are named
TABLE_HEADER = "| Job | denseridge | Reference | Ratio | Target |\n|---|--:|---|--:|---|"
LIBRARIES = (
    *("numpy", "scipy", "numba", "scikit-learn"),
    *("himalaya", "python-glmnet", "adelie", "skglm"),
)


def format_quantity(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = 1000 * value, "ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def format_result(result: BenchmarkResult) -> str:
    reference = ratio = target = ""
    cost = result.value if result.reference is None else result.value / result.reference
    if result.reference is not None:
        reference = f"{format_quantity(result.reference, result.unit)}, {result.reference_name}"
        ratio = f"{1 / cost:.1f}× faster" if result.min_speedup else f"{cost:.2f}× that"
    if result.min_speedup:
        target = f"≥ {result.min_speedup:g}×: " + format_verdict(1 / cost >= result.min_speedup)
    elif result.max_cost:
        limit = (
            f"{result.max_cost:g}×"
            if result.reference
            else format_quantity(result.max_cost, result.unit)
        )
        target = f"≤ {limit}: " + format_verdict(cost <= result.max_cost)
    value = format_quantity(result.value, result.unit)
    return f"| {result.name} | {value} | {reference} | {ratio} | {target} |"


def format_verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=f"any of {', '.join(MODULES)}")
    parser.add_argument("--quick", action="store_true", help="small sizes: under five minutes")
    modules = parser.parse_args().modules or [
        name for name in MODULES if not (QUICK and name in SLOW_MODULES)
    ]
    if unknown_modules := set(modules) - set(MODULES):
        parser.error(f"unknown benchmark module: {', '.join(unknown_modules)}")
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)
    print(f"Python {platform.python_version()}, {versions}; {os.cpu_count()} cores")
    import_module("denseridge.regression.warmup").compile_kernels()
    for module in modules:
        print(f"\n{module}\n\n{TABLE_HEADER}")
        for result in import_module(module).run_benchmarks():
            print(format_result(result), flush=True)


if __name__ == "__main__":
    main()
