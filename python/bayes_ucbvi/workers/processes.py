"""Local worker processes, which leave Ctrl-C to their parent and never outlive it."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, Pipe

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@contextmanager
def local_processes(count: int, threads: int) -> Iterator[Executor]:
    # Loky's workers are fresh interpreters that never import the user's script, so it needs no
    # `__main__` guard, and they inherit no locks, OpenMP threads or GPU context.
    from loky import ProcessPoolExecutor

    lifeline, held = Pipe(duplex=False)
    processes = ProcessPoolExecutor(
        count,
        initializer=_die_with_parent,
        initargs=(lifeline,),
        env={
            **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
            # A growing replay is no leak, so it needs no restart and no warning.
            "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
        },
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
