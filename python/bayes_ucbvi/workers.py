"""Long jobs as chains of short slices, on local processes, any executor or a Dask cluster.

A job is a state, and a function that advances it by one slice of bounded length. Every slice's
state returns to the parent, which alone writes to disk. So workers need no shared disk, and a
kill loses at most one slice a job.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing import current_process, resource_tracker
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from bayes_ucbvi import checks, limits, machine

Key = TypeVar("Key")
State = TypeVar("State")

_MOST_WORKERS = 65_536
# Another's executor does not say how large it is, and a cluster may grow while it works.
_FOREIGN_WINDOW = 1024
# The share of free memory that slices on their way to workers may take. Executors copy them.
_MEMORY_SHARE = 0.2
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
    `local_workers` run at once on this machine: 0 if the executor is another's.
    """

    executor: Executor | None
    threads: int
    window: int
    local_workers: int = 0
    pending: dict[Future[bytes], tuple[Any, int]] = field(default_factory=dict, repr=False)

    def run(
        self,
        advance: Callable[..., State],
        jobs: Iterable[tuple[Key, State]],
        finished: Callable[[State], bool],
        constants: Callable[[Key], tuple[Any, ...]] = lambda _: (),
    ) -> Iterator[tuple[Key, State]]:
        """Apply `advance` to each job's state until it is `finished`, yielding after each slice.

        A job's `constants` are further arguments, which go out with each slice but never return.
        `jobs` is read only as room comes free. A slice may be run twice if its worker is lost.
        """
        if (executor := self.executor) is None:
            for key, state in jobs:
                while True:
                    state = advance(state, *constants(key))
                    yield key, state
                    if finished(state):
                        break
            return

        waiting, room = iter(jobs), _MEMORY_SHARE * machine.free_memory()
        ready: SimpleQueue[Future[bytes]] = SimpleQueue()

        def submit(key: Key, state: State) -> None:
            nonlocal room
            payload = _pack(advance, state, *constants(key))
            future = executor.submit(_call, payload)
            self.pending[future] = key, len(payload)
            room -= len(payload)
            future.add_done_callback(ready.put)

        def has_room() -> bool:
            return not self.pending or (len(self.pending) < self.window and room > 0)

        while True:
            while has_room() and (job := next(waiting, None)) is not None:
                submit(*job)
            if not self.pending:
                return
            future = ready.get()
            (key, size), state = self.pending.pop(future), pickle.loads(future.result())
            room += size
            yield key, state
            if not finished(state):
                submit(key, state)


def _pack(*call: Any) -> bytes:
    # Cloudpickle carries functions from notebooks and scripts, which most executors cannot.
    try:
        payload: bytes = cloudpickle.dumps(call)
    except (pickle.PicklingError, TypeError) as error:
        raise ValueError(
            f"a job cannot be sent to a worker ({error}): workers=1 runs it in this process"
        ) from error
    return payload


def _call(payload: bytes) -> bytes:
    advance, *arguments = pickle.loads(payload)
    result: bytes = cloudpickle.dumps(advance(*arguments))
    return result


@contextmanager
def sending_code_of(modules: Iterable[ModuleType]) -> Iterator[None]:
    """Send these modules' functions to workers whole, as they are in memory, and not by name.

    A worker may lack the module's file, or find it edited since it was imported here.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    added = {module for module in modules if module.__name__ not in registered}
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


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
        asked = cores if workers is None else checks.integer("workers", workers, 1, _MOST_WORKERS)
        count = max(1, min(asked, cores, asked if jobs is None else jobs))
        if current_process().daemon:  # such as a pool's own worker, which may have no children
            count = 1
        threads = min(cores // count, limits.THREADS)
        if count == 1:
            yield Pool(None, threads, window=1, local_workers=1)
        else:
            with _local_processes(count, threads) as processes:
                yield Pool(processes, threads, window=2 * count, local_workers=count)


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
    except (BrokenExecutor, CancelledError) as error:
        raise ChildProcessError(
            f"the executor stopped before its work was done: {error!r}"
        ) from error
    finally:
        for future in pool.pending:
            future.cancel()


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    if not isinstance(address, str) or not address.strip():
        raise ValueError(f"scheduler must be an address such as tcp://HOST:8786, not {address!r}")
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ImportError("a scheduler needs Dask: pip install 'bayes-ucbvi[dask]'") from None
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ConnectionError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            yield client
        except KilledWorker as error:
            raise ChildProcessError(
                "several Dask workers died on one job, perhaps for want of memory"
            ) from error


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
            with _ctrl_c_deferred():
                processes.submit(int)  # starts the workers
            yield processes
        except BrokenExecutor as error:
            raise ChildProcessError(
                "a worker process died, perhaps for want of memory: try fewer workers"
            ) from error
        except BaseException:
            processes.shutdown(kill_workers=True)
            raise


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Children started meanwhile inherit this, and so print no traceback while they load."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # now, since starting it clears the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _die_with_parent(lifeline: Connection) -> None:
    """Exit once the other end of `lifeline` closes, as it does however the parent ends."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    threading.Thread(target=watch, daemon=True).start()
