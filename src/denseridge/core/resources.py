"""The cores and memory that this process may use."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from denseridge.errors import InputError

# A record is about ten numbers, and analysing a cube takes up to three times its size.
_CUBE_BYTES_PER_RECORD = 3 * 80
_PLAN_BYTES_PER_RECORD = 12
_CGROUP_LIMIT_PATHS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def get_available_cores() -> int:
    """Return the number of cores that this process may use.

    joblib accounts for CPU affinity and cgroups, but not for an unenforced SLURM allocation.
    """
    from joblib import cpu_count

    allocated_cores = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return min(cpu_count(), int(allocated_cores)) if allocated_cores else cpu_count()


def get_available_memory() -> int:
    """Return the smallest of the physical, cgroup and SLURM memory limits, in bytes."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMIT_PATHS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    mb_per_node, mb_per_core = (
        int(os.environ.get(f"SLURM_MEM_PER_{scope}", 0)) for scope in ("NODE", "CPU")
    )
    if megabytes := mb_per_node or mb_per_core * get_available_cores():
        limits.append(megabytes * 2**20)
    return min(limits)


def require_memory(required_bytes: int, description: str, hint: str) -> None:
    """Raise InputError if `required_bytes` exceeds the available memory.

    The message starts with `description` and ends with `hint`.
    """
    if required_bytes > (available_bytes := get_available_memory()):
        raise InputError(
            f"{description} would need about {required_bytes / 1e9:,.1f} GB of memory, and "
            f"{available_bytes / 1e9:,.1f} GB is available. {hint}"
        )


def require_cube_memory(record_count: int, *, load_values: bool = True) -> None:
    """Raise InputError if a study of `record_count` fits would exceed the available memory.

    If `load_values` is false, count only the memory that planning the study needs.
    """
    require_memory(
        record_count * (_CUBE_BYTES_PER_RECORD if load_values else _PLAN_BYTES_PER_RECORD),
        f"A study of {record_count:,} fits",
        "Use fewer replications, grid values or estimators in one study directory.",
    )
