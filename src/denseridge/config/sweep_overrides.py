"""Expand Hydra's sweep syntax into one list of overrides per job."""

from collections.abc import Sequence
from itertools import islice, product

from hydra.core.override_parser.types import Glob, Override, Transformer

from denseridge.config.compose import ConfigSearchPath, parse_overrides
from denseridge.core.grid import remove_float_noise
from denseridge.errors import InputError

MAX_JOBS = 10_000


def expand_sweep(overrides: Sequence[str]) -> list[list[str]]:
    """Return the overrides of each job. The last override varies fastest."""
    choices = {o.get_key_element(): _expand_override(o) for o in parse_overrides(overrides)}
    jobs = list(islice(product(*choices.values()), MAX_JOBS + 1))
    if len(jobs) > MAX_JOBS:
        raise InputError(f"A sweep must have at most {MAX_JOBS:,} jobs.")
    return [list(job) for job in jobs]


def _expand_override(override: Override) -> list[str]:
    key = override.get_key_element()
    if not override.is_sweep_override():
        value = override.value()
        return [
            f"{key}={remove_float_noise([value])[0]!r}"
            if isinstance(value, float)
            else str(override.input_line)
        ]
    if not override.is_discrete_sweep():
        raise InputError(
            "A sweep must list discrete values, as in a,b or range(1,5), "
            f"got {override.input_line}."
        )
    # Hydra's range(0.1, 0.4, 0.1) yields 0.30000000000000004.
    return [
        f"{key}={Transformer.encode(value)}"
        for value in remove_float_noise(list(islice(override.sweep_iterator(), MAX_JOBS + 1)))
    ]


def make_sweeps_explicit(overrides: list[str], search_path: ConfigSearchPath) -> list[str]:
    """Return `overrides` with globs expanded and the experiment's hydra.sweeper.params added."""
    explicit_overrides = []
    for override in parse_overrides(overrides):
        line = str(override.input_line)
        if isinstance(glob := override.value(), Glob):
            names = glob.filter(list(search_path.list_configs(override.key_or_group)))
            line = f"{override.get_key_element()}={','.join(names)}"
        explicit_overrides.append(line)
    sweeper = search_path.compose_config(expand_sweep(explicit_overrides)[0]).hydra.sweeper
    overridden_keys = {line.partition("=")[0] for line in explicit_overrides}
    sweeper_params = sweeper.get("params") or {}
    return [
        *(f"{key}={value}" for key, value in sweeper_params.items() if key not in overridden_keys),
        *explicit_overrides,
    ]
