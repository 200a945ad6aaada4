"""Opening a pool on local processes, on the user's executor or on a Dask cluster."""

import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import ExitStack, contextmanager
from multiprocessing import current_process
from typing import Any

from bayes_ucbvi.base import checks, limits, machine
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.workers.pool import Pool
from bayes_ucbvi.workers.processes import local_processes

_MAX_WORKERS = 65_536
# The user's executor does not say how large it is, and a cluster may grow while it works.
_EXECUTOR_WINDOW = 1024


def check_place(executor: Any, scheduler: str | None, workers: int | None) -> None:
    """Refuse what `open_executor` would, without starting anything."""
    given = {"executor": executor, "scheduler": scheduler, "workers": workers}
    if len(named := [name for name, value in given.items() if value is not None]) > 1:
        raise InputError(f"give only one of {' and '.join(named)}")
    if not (isinstance(executor, Executor | None) or _is_dask(executor)):
        raise InputError(
            f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}"
        )
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {scheduler!r}")
    if workers is not None:
        checks.integer("workers", workers, 1, _MAX_WORKERS)


@contextmanager
def open_executor(
    executor: Any = None,
    scheduler: str | None = None,
    workers: int | None = None,
    *,
    jobs: int = _MAX_WORKERS,
    beyond_cores: bool = False,
) -> Iterator[Pool]:
    """Yield a pool on an executor or Dask client, on a Dask `scheduler`, or on local `workers`.

    By default there is one local worker a core, and never more than there are `jobs` or, unless
    the jobs may mostly wait and go `beyond_cores`, than there are cores.
    A single worker is this process. The caller's own executor is left open.
    """
    check_place(executor, scheduler, workers)
    with ExitStack() as stack:
        if scheduler is not None:
            executor = stack.enter_context(_connect(scheduler))
        if executor is not None:
            yield stack.enter_context(_borrow(executor))
            return
        cores = machine.cores()
        count = min(workers or cores, _MAX_WORKERS if beyond_cores else cores, jobs)
        if count < 1 or current_process().daemon:  # a pool's own worker may have no children
            count = 1
        threads = min(max(cores // count, 1), limits.THREADS)
        if count > 1:
            executor = stack.enter_context(local_processes(int(count), threads))
        yield Pool(executor, threads, window=2 * count if count > 1 else 1)


@contextmanager
def _borrow(executor: Any) -> Iterator[Pool]:
    stopped: tuple[type[Exception], ...] = BrokenExecutor, CancelledError
    with warnings.catch_warnings():
        if _is_dask(executor):
            from distributed import KilledWorker

            executor, stopped = executor.get_executor(pure=False), (*stopped, KilledWorker)
            # A checkpoint goes in its task, so that Dask can run it again if a worker is lost.
            warnings.filterwarnings("ignore", "Sending large graph", UserWarning)
        pool = Pool(executor, threads=1, window=_EXECUTOR_WINDOW)
        try:
            yield pool
        except stopped as error:
            raise ChildProcessError(
                f"the executor stopped before its work was done, or its workers died: {error!r}"
            ) from error
        finally:
            for future in pool.pending:
                future.cancel()


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "get_executor")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("a scheduler needs the dask extra: pip install distributed") from None
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ConnectionError(f"cannot reach a Dask scheduler at {address}: {error}") from error
