"""Long jobs as chains of short slices, on local processes, any executor or a Dask cluster.

A job is a state, and a function that advances it by one slice of bounded length. Every slice's
state returns to the parent, which alone writes to disk. So workers need no shared disk, and a
kill loses at most one slice a job.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any, TypeVar

import cloudpickle

from bayes_ucbvi import checks, limits, machine

Key = TypeVar("Key")
State = TypeVar("State")

# Another's executor does not say how large it is, and a cluster may grow while it works.
_FOREIGN_WINDOW = 1024
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@dataclass
class Pool:
    """Where slices run: on `executor`, or in this process if that is None.

    A slice may use `threads` threads, and at most `window` jobs are under way at once.
    """

    executor: Executor | None
    threads: int
    window: int
    pending: dict[Future[bytes], Any] = field(default_factory=dict, repr=False)

    def run(
        self,
        advance: Callable[[State], State],
        jobs: Iterable[tuple[Key, State]],
        finished: Callable[[State], bool],
    ) -> Iterator[tuple[Key, State]]:
        """Apply `advance` to each job's state until it is `finished`, yielding after each slice.

        `jobs` is read only as room comes free. A slice may be run twice if its worker is lost.
        """
        waiting = iter(jobs)
        ready: SimpleQueue[Future[bytes]] = SimpleQueue()

        def submit(executor: Executor, key: Key, state: State) -> None:
            future = executor.submit(_call, cloudpickle.dumps((advance, state)))
            self.pending[future] = key
            future.add_done_callback(ready.put)

        if self.executor is None:
            yield from _run_here(advance, waiting, finished)
            return
        for job in islice(waiting, self.window):
            submit(self.executor, *job)
        while self.pending:
            future = ready.get()
            key, state = self.pending.pop(future), cloudpickle.loads(future.result())
            yield key, state
            for job in islice(waiting, 1) if finished(state) else [(key, state)]:
                submit(self.executor, *job)


def _run_here(
    advance: Callable[[State], State],
    jobs: Iterable[tuple[Key, State]],
    finished: Callable[[State], bool],
) -> Iterator[tuple[Key, State]]:
    for key, state in jobs:
        while True:
            state = advance(state)
            yield key, state
            if finished(state):
                break


def _call(payload: bytes) -> bytes:
    # Cloudpickle carries functions from notebooks and scripts, which most executors cannot.
    advance, state = cloudpickle.loads(payload)
    result: bytes = cloudpickle.dumps(advance(state))
    return result


@contextmanager
def open_executor(
    executor: Any = None,
    scheduler: str | None = None,
    workers: int | None = None,
    *,
    jobs: int | None = None,
) -> Iterator[Pool]:
    """Yield a pool on an executor or Dask client, on a Dask `scheduler`, or on local `workers`.

    By default there is one local worker a core, and never more than there are cores or `jobs`.
    A single worker is this process. The caller's own executor is left open.
    """
    given = {"executor": executor, "scheduler": scheduler, "workers": workers}
    if len(named := [name for name, value in given.items() if value is not None]) > 1:
        raise ValueError(f"give only one of {' and '.join(named)}")
    if scheduler is not None:
        with _connect(scheduler) as client, _borrow(client) as pool:
            yield pool
    elif executor is not None:
        with _borrow(executor) as pool:
            yield pool
    else:
        cores = machine.cores()
        asked = cores if workers is None else checks.integer("workers", workers, 1, sys.maxsize)
        count = max(1, min(asked, cores, asked if jobs is None else jobs))
        threads = min(cores // count, limits.THREADS)
        if count == 1:
            yield Pool(None, threads, window=1)
        else:
            with _local_processes(count, threads) as processes:
                yield Pool(processes, threads, window=2 * count)


@contextmanager
def _borrow(executor: Any) -> Iterator[Pool]:
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, Executor):
        raise ValueError(
            f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}"
        )
    pool = Pool(executor, threads=1, window=_FOREIGN_WINDOW)
    try:
        yield pool
    finally:
        for future in pool.pending:
            future.cancel()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("a scheduler needs Dask: pip install 'bayes-ucbvi[dask]'") from None
    return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]


@contextmanager
def _local_processes(count: int, threads: int) -> Iterator[Executor]:
    # Loky's workers are fresh interpreters that never import the user's script, so it needs no
    # `__main__` guard, and they inherit no locks, OpenMP threads or GPU context.
    from loky import ProcessPoolExecutor

    lifeline, held = Pipe(duplex=False)
    processes = ProcessPoolExecutor(
        count,
        initializer=_die_with_parent,
        initargs=(lifeline,),
        env=dict.fromkeys(_THREAD_VARIABLES, str(threads)),
    )
    with lifeline, held, processes:
        try:
            yield processes
        except BrokenExecutor as error:
            raise ChildProcessError(
                "a worker process died, perhaps for want of memory: try fewer workers"
            ) from error
        except BaseException:
            processes.shutdown(kill_workers=True)
            raise


def _die_with_parent(lifeline: Connection) -> None:
    """Exit once the other end of `lifeline` closes, as it does however the parent ends."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    threading.Thread(target=watch, daemon=True).start()
