"""The Python interface to studies."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import xarray as xr

import denseridge.analysis.accessor  # noqa: F401  registers `cube.dr`
from denseridge.core.commands import format_command_line
from denseridge.core.status import Status
from denseridge.errors import InputError
from denseridge.runner.export import export_results
from denseridge.storage import loading
from denseridge.storage.merge import merge_studies
from denseridge.storage.visibility import isolate_studies

if TYPE_CHECKING:
    import pandas as pd

    from denseridge.runner.replay import Replay

    GridInput: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame

logger = logging.getLogger(__name__)

PathInput = str | PathLike[str]
Function = Callable[..., Any]


def simulate(
    generate: Function,
    methods: Mapping[str, Function] | Sequence[Function] | Function,
    grid: "GridInput | None" = None,
    truth: Any = None,
    replications: int = 2000,
    seed: int = 0,
    workers: int | None = None,
    output: PathInput | None = None,
    until: Mapping[str, Any] | None = None,
    *,
    analysis: Mapping[str, Any] | None = None,
    refresh: Sequence[str] = (),
    accept: Sequence[str] = (),
    retry: bool = False,
    time_limit: float | None = None,
    shard: tuple[int, int] = (0, 1),
    backend: str = "loky",
    scheduler: str | None = None,
    progress: bool = True,
    stop_early: bool = True,
) -> xr.Dataset:
    """Run or resume a simulation study: draw data in each cell, and apply each method to them.

    Each function receives, by keyword, the grid axes that its signature names. Results are stored
    as they finish, so a repeated call computes only the missing fits.

    Parameters
    ----------
    generate : callable
        ``generate(rng, ...)`` returns one replication's data, which may be any object.
    methods : mapping of str to callable
        ``method(data, ...)`` returns a number, an `Estimate`, or a mapping of named numbers,
        booleans, vectors and estimates. It receives a separate generator if it has a parameter
        ``rng``. Functions in a list are labelled by their names.
    grid : mapping, DataFrame or list of dict, optional
        The values of each axis. The cells are their Cartesian product. An axis may instead map
        labels to scenarios:
        ``{"design": {"small": {"n": 60, "p": 120}, "large": {"n": 240, "p": 50}}}``.
        A DataFrame or a list has one row per scenario, and gives the axis ``scenario``. The
        scalar settings of scenarios are coordinates of the cube.
    truth : float, array, mapping or callable, optional
        The true value, or one for each parameter by name, or a function that returns either from
        the axes and, optionally, ``data``. Required for bias, RMSE and coverage.
    replications : int, default 2000
        The number of replications per cell. With `until`, the maximum number.
    seed : int, default 0
        The seed of all random streams.
    workers : int, optional
        The number of worker processes. By default, one for each core available to this process.
    output : path, optional
        The study directory, to which the tables are also written. An edited method then raises
        `InputError` unless it is listed in `refresh`. The default directory is
        ``outputs/simulate-FINGERPRINT``, in which an edited method is recomputed automatically.
    until : mapping, optional
        Stop each cell once a measure is precise enough for all methods, as in
        ``{"measure": "coverage", "se": 0.005}``. ``relative_se`` may replace ``se``, and
        ``against`` names the method for a paired difference.
    analysis : mapping, optional
        The `analysis` section of an experiment, such as ``{"level": 0.9, "tables": [...]}``. It
        sets the defaults of ``cube.dr`` and the files written to `output`, and changes no fit.
    refresh : list of str, default ()
        The labels of the methods to recompute.
    accept : list of str, default ()
        Methods, or ``"generate"``, whose edits do not change the results. A sample of stored
        fits is recomputed to verify this.
    retry : bool, default False
        Recompute the failed fits.
    time_limit : float, optional
        The timeout of one fit, in seconds. A fit that exceeds it is recorded as failed.
    shard : (int, int), default (0, 1)
        Compute only shard ``index`` of ``count``, as one of several jobs on one study directory.
    backend : {"loky", "dask"}, default "loky"
        Run on local worker processes or on a Dask cluster.
    scheduler : str, optional
        The address of a Dask scheduler. By default a local cluster is started.
    progress : bool, default True
        Show a progress bar.
    stop_early : bool, default True
        Stop with the traceback if the first fits all fail.

    Returns
    -------
    xarray.Dataset
        The cube that this call requested, over the axes, ``estimator`` and ``replication``.
        ``cube.dr.performance()`` and ``cube.dr.table()`` summarise it.

    References
    ----------
    Morris, White and Crowther (2019), Using simulation studies to evaluate statistical methods.

    Examples
    --------
    >>> import denseridge as dr
    >>> cube = dr.simulate(
    ...     lambda rng, n: rng.normal(size=n),
    ...     {"mean": lambda x: dr.Estimate(x.mean(), se=len(x) ** -0.5)},
    ...     grid={"n": [10, 30]},
    ...     truth=0.0,
    ...     replications=200,
    ... )
    >>> cube.estimate.dims
    ('n', 'estimator', 'replication')
    """
    from denseridge.inference.arguments import create_simulation_spec
    from denseridge.runner.job_factory import create_job
    from denseridge.storage.cube import build_study_cube
    from denseridge.storage.result_arrays import ResultArrays

    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise InputError(f"shard must be a pair (index, count), such as (0, 8), got {shard!r}.")
    spec = create_simulation_spec(
        generate,
        methods,
        grid,
        truth,
        replications=replications,
        seed=seed,
        workers=workers,
        output=None if output is None else str(_to_path(output)),
        until=until,
        analysis={} if analysis is None else analysis,
        refresh=list(refresh) if isinstance(refresh, tuple) else refresh,
        accept=list(accept) if isinstance(accept, tuple) else accept,
        retry=retry,
        time_limit=time_limit,
        shard={"index": shard[0], "count": shard[1]},
        backend=backend,
        scheduler=scheduler,
        progress=progress,
        stop_early=stop_early,
    )
    # Unrelated calls can share a default directory, whereas shards must see each other's files.
    is_isolated = output is None and spec.execution.shard.count == 1
    with isolate_studies() if is_isolated else nullcontext():
        job = create_job(replace(spec, recompute_on_change=output is None))
        request = job.run()
        if output is not None and not job.is_sharded:
            _export_cube(job.study_directory)
        cube = build_study_cube(ResultArrays(job.study_directory, limit_to_request=request))
    return _warn_about_failures(cube, job.study_directory)


def run(
    experiment: str,
    overrides: Sequence[str] = (),
    *,
    config_dir: PathInput | None = None,
    extra: Mapping[str, Any] | None = None,
    process: Any = None,
) -> xr.Dataset:
    """Run or resume an experiment, as ``denseridge run`` does.

    Parameters
    ----------
    experiment : str
        The name of a built-in experiment, or of one in `config_dir`.
    overrides : list of str, default ()
        Settings as on the command line, such as ``["replications=200", "output=study"]``.
    config_dir : path, optional
        A directory of user-defined configs and plug-ins.
    extra : mapping, optional
        Additional estimators by label: objects with ``solve``, or scikit-learn regressors.
    process : object, optional
        Replaces the experiment's process: an instance, or a class or function that is
        called with the grid axes that its signature names.

    Returns
    -------
    xarray.Dataset
        The cube of all results in the study directory.

    Examples
    --------
    >>> import denseridge as dr
    >>> cube = dr.run("table1", ["replications=2", "grid.n=60", "estimators=pcr", "output=first"])
    >>> cube.test_loss.dims
    ('n', 'tau2', 'estimator', 'replication')
    """
    from denseridge.runner.job_factory import prepare_job

    if isinstance(overrides, str | Mapping) or not all(
        isinstance(override, str) for override in overrides
    ):
        raise InputError(
            f"overrides must be a list of strings, such as ['replications=200'], got {overrides!r}."
        )
    if extra is not None and not isinstance(extra, Mapping):
        raise InputError(
            f'extra must map labels to estimators, as in {{"Mine": Mine()}}, got {extra!r}. '
            'To add a config, name it in overrides: ["extra=mlr"].'
        )
    config_dirs = [] if config_dir is None else [_to_path(config_dir)]
    job = prepare_job(
        [f"experiment={experiment}", *overrides], config_dirs, extra=extra, process=process
    )
    job.run()
    return _warn_about_failures(
        load(job.study_directory) if job.is_sharded else _export_cube(job.study_directory),
        job.study_directory,
    )


def load(folder: PathInput) -> xr.Dataset:
    """Return the cube of a study or sweep, which may still be running.

    Parameters
    ----------
    folder : path
        The directory of a study or sweep, or a standalone ``results.nc``.

    Examples
    --------
    >>> import denseridge as dr
    >>> _ = dr.simulate(lambda rng: rng.normal(), {"x": float}, replications=5, output="draws")
    >>> dr.load("draws").sizes["replication"]
    5
    """
    return loading.load_cube(_to_path(folder))


def collect(*folders: PathInput, output: PathInput | None = None) -> xr.Dataset:
    """Merge copies of a study or sweep, and write its cube, tables and plots.

    Parameters
    ----------
    *folders : path
        Directories whose definitions agree, such as those of shards on several machines.
    output : path, optional
        The directory to merge into. By default, the first of `folders`.

    Examples
    --------
    >>> import denseridge as dr
    >>> for i in 0, 1:
    ...     _ = dr.simulate(lambda rng: rng.normal(), {"x": float}, shard=(i, 2), output=f"part{i}")
    >>> int(dr.collect("part0", "part1", output="merged").estimate.count())
    2000
    """
    if not folders:
        raise InputError("collect requires at least one directory, got none.")
    paths = [_to_path(directory) for directory in folders]
    output_directory = paths[0] if output is None else _to_path(output)
    merge_studies(paths, output_directory)
    return _export_cube(output_directory)


def replay(
    folder: PathInput,
    replication: int | None = None,
    *,
    date: str | None = None,
    estimators: Sequence[str] | None = None,
    extra: Mapping[str, Any] | None = None,
    process: Any = None,
    generate: Function | None = None,
    methods: Mapping[str, Function] | None = None,
    truth: Any = None,
    grid: "GridInput | None" = None,
) -> "Replay":
    """Recompute one replication or date in this process, so that it can be debugged.

    Parameters
    ----------
    folder : path
        The study directory.
    replication : int, optional
        The zero-based index of the replication.
    date : str, optional
        For a backtest, instead of `replication`: the target period, such as ``"2020-04"``.
    estimators : list of str, optional
        The labels to run. By default, all.
    extra, process : optional
        The objects that were passed to `run`.
    generate, methods, truth, grid : optional
        The functions that were passed to `simulate`, and its grid if a scenario contains objects.

    Returns
    -------
    Replay
        Its ``sel(n=60)`` returns a cell's ``data``, and its ``fits``, ``values`` and ``errors``.

    Examples
    --------
    >>> import denseridge as dr
    >>> functions = {"generate": lambda rng: rng.normal(size=3), "methods": {"top": max}}
    >>> _ = dr.simulate(**functions, replications=5, output="maxima")
    >>> dr.replay("maxima", 4, **functions).sel().data.shape
    (3,)
    """
    from denseridge.config.spec import collect_in_memory_objects
    from denseridge.inference.arguments import create_simulation_spec
    from denseridge.runner.replay import replay_trial

    if (replication is None) == (date is None):
        raise InputError(
            "Pass exactly one of replication and date, "
            f"got replication={replication!r} and date={date!r}."
        )
    if not isinstance(replication, Integral | None):
        raise InputError(f"replication must be a non-negative integer, got {replication!r}.")
    objects = collect_in_memory_objects(extra, process)
    if generate is not None and methods is not None:
        objects |= create_simulation_spec(generate, methods, grid, truth).objects
    replication_or_date = str(date) if replication is None else int(replication)
    return replay_trial(_to_path(folder), replication_or_date, estimators, objects)


def _to_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputError(f"A directory must be a str or PathLike, got {type(path).__name__}.")
    return Path(path).expanduser()


def _export_cube(output_directory: Path) -> xr.Dataset:
    cube, _, error = export_results(output_directory)
    if error is not None:
        logger.warning("%s", error)
    return cube


def _warn_about_failures(cube: xr.Dataset, study_directory: Path) -> xr.Dataset:
    if failure_count := int((cube.status.values == Status.FAILED).sum()):
        logger.warning(
            "%d fits failed: see `%s`.",
            failure_count,
            format_command_line("denseridge", "status", study_directory),
        )
    return cube
