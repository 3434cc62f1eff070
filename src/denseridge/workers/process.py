"""One worker process: its startup, its message loop and its termination.

On Linux, a parent without other threads forks the worker, which inherits the trials. Otherwise
loky's process launcher starts a new interpreter, which receives the trials as a pickled payload.
loky's executor is not used.

`core.trials.worker_state` is mapped to a temporary file in both processes. The parent can thus read
which fit the worker is running, even after the worker has crashed.
"""

import mmap
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import psutil

from denseridge.core import trials as trial_loop
from denseridge.core.interval_limits import AmbiguousIntervalError
from denseridge.core.status import EXIT_PREFIX, SIGNAL_PREFIX
from denseridge.core.trials import Trials, format_exception_message
from denseridge.workers.task import Task, run_task

_SINGLE_THREAD_ENV = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")
}
_STATE_BYTES = 8 * len(trial_loop.worker_state)
_IDLE_TIMEOUT = 300  # seconds without a message, after which a worker exits
READY = "ready"


class Payload(Protocol):
    """Pickled trials, with the plug-in source that another process needs to load them."""

    def load_object(self) -> Any: ...


def can_fork() -> bool:
    """Return whether forking is safe: on Linux, in a process without other threads.

    Forking is preferred because it starts a worker immediately and needs no pickling.
    """
    if sys.platform != "linux" or threading.active_count() > 1:
        return False
    with warnings.catch_warnings(action="ignore"), suppress(OSError):
        # BLAS stops its threads on a fork, so fork once before counting the native threads.
        if (child_pid := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child_pid, 0)
        thread_names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
        return sum(not name.startswith("jemalloc") for name in thread_names) == 1
    return False


class Worker:
    """The parent's interface to one worker process.

    If `trials` is not None, the worker is forked and inherits it. Otherwise loky starts the worker,
    and `send_payload` must be called before any task is sent.
    """

    def __init__(self, trials: Trials | None = None) -> None:
        self.is_forked = trials is not None
        context = _get_process_context(self.is_forked)
        descriptor, self._state_path = tempfile.mkstemp(prefix="denseridge-")
        with open(descriptor, "r+b", buffering=0) as file:
            file.write(bytes(_STATE_BYTES))
            self.state = memoryview(mmap.mmap(descriptor, _STATE_BYTES)).cast("q")
        self.connection, child_connection = context.Pipe()
        arguments = child_connection, self._state_path, os.getpid(), trials
        options = {} if self.is_forked else {"env": _SINGLE_THREAD_ENV}
        self._process = context.Process(
            target=_run_worker_loop, args=arguments, daemon=True, **options
        )
        # A Dask worker is a daemonic process, and those may not start children.
        multiprocessing.current_process().daemon = False
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._process.start()
        child_connection.close()

    def send_payload(self, payload: Payload) -> None:
        self.send_message((payload, dict(os.environ)))

    def send_message(self, message: Task | tuple[Payload, dict[str, str]]) -> None:
        with suppress(OSError):  # the worker has exited, which the next poll detects
            self.connection.send(message)

    @property
    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def terminate_process(self) -> str:
        """Kill the process and its descendants, and return a description of its exit status."""
        if self.is_alive:
            with suppress(psutil.Error):
                process = psutil.Process(self._process.pid)
                for tree_process in [process, *process.children(recursive=True)]:
                    with suppress(psutil.Error):
                        tree_process.kill()
        self._process.join()
        self.connection.close()
        with suppress(OSError):
            os.unlink(self._state_path)
        exit_code = self._process.exitcode
        if exit_code >= 0:
            return f"{EXIT_PREFIX} {exit_code}."
        signal_name = next(
            (candidate.name for candidate in signal.Signals if candidate == -exit_code),
            f"signal {-exit_code}",
        )
        hint = (
            ", possibly because it ran out of memory"
            if signal_name == "SIGKILL"
            else f" ({signal.strsignal(-exit_code)})"
        )
        return f"{SIGNAL_PREFIX} {signal_name}{hint}."


def _get_process_context(use_fork: bool) -> Any:
    if use_fork:
        return multiprocessing.get_context("fork")
    # Import the package first, or two Dask threads could import its submodules concurrently.
    import joblib  # noqa: F401
    from joblib.externals.loky.backend import get_context

    return get_context("loky")


def _run_worker_loop(
    connection: Connection, state_path: str, parent_pid: int, trials: Trials | None
) -> None:
    multiprocessing.current_process().daemon = False  # users' code may start processes
    for name in ("SIGUSR1", "SIGUSR2"):  # the parent handles a job scheduler's warning signals
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    start_parent_monitor(parent_pid)
    os.environ.update(_SINGLE_THREAD_ENV)
    with open(state_path, "r+b") as file:
        trial_loop.worker_state = memoryview(mmap.mmap(file.fileno(), _STATE_BYTES)).cast("q")
    with suppress(OSError):  # fails on Windows, where the parent deletes the file later
        os.unlink(state_path)
    if trials is not None:
        connection.send(READY)
    with suppress(EOFError, ConnectionError):
        while connection.poll(_IDLE_TIMEOUT):
            try:
                trials = _handle_message(connection, connection.recv(), trials)
            except EOFError:
                return
            except AmbiguousIntervalError as error:
                connection.send(error)
            except Exception as error:  # raised outside a fit: the trial loop records the others
                connection.send(
                    ChildProcessError(f"A worker failed: {format_exception_message(error)}")
                )


def _handle_message(connection: Connection, message: Any, trials: Any) -> Trials:
    """Run a task or load a payload, and return the trials to use for the next message."""
    if isinstance(message, Task):
        for result in run_task(trials, message):
            sys.stdout.flush()
            connection.send(result)
        return trials
    payload, environment = message
    os.environ.clear()
    os.environ.update(environment | _SINGLE_THREAD_ENV)
    trials = payload.load_object()
    connection.send(READY)
    return trials


def start_parent_monitor(parent_pid: int) -> None:
    """Make this process exit when its parent does, even if the parent is killed.

    SIGINT is ignored, so that only the parent handles Ctrl-C.
    """

    def watch_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent_pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch_parent, daemon=True).start()
