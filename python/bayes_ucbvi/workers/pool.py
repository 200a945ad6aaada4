"""Advancing jobs slice by slice, here or on workers."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from queue import SimpleQueue
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from bayes_ucbvi.base import machine
from bayes_ucbvi.workers.couriers import Courier, DaskCourier, LostSliceError, Parcel

Key = TypeVar("Key")
State = TypeVar("State")

# The share of free memory that slices on their way to workers may take. Executors copy them.
_MEMORY_SHARE = 0.2
_MOST_LOSSES = 5  # of one slice, before it is taken to be what kills the workers


@dataclass
class _Job:
    key: Any
    recall: Callable[[], Any]  # the state that its slice began from
    parcel: Parcel
    losses: int


@dataclass
class Pool:
    """Where slices run: on `executor`, which may be a Dask client, or here if that is None.

    A slice may use `threads` threads, and at most `window` jobs are under way at once.
    `local_workers` run at once on this machine: 0 if the executor is another's.
    `fetching_seconds` is how long the state last yielded took to come back.
    """

    executor: Any
    threads: int
    window: int
    local_workers: int = 0
    pending: dict[Any, _Job] = field(default_factory=dict, repr=False)
    fetching_seconds: float = 0.0

    def run(
        self,
        advance: Callable[..., State],
        jobs: Iterable[tuple[Key, State]],
        finished: Callable[[State], bool],
        constants: Callable[[Key], tuple[Any, ...]] = lambda _: (),
        recall: Callable[[Key], State] | None = None,
    ) -> Iterator[tuple[Key, State]]:
        """Apply `advance` to each job's state until it is `finished`, yielding after each slice.

        A job's `constants` are further arguments, which go out with each slice but never return.
        `jobs` is read only as room comes free. A slice is run again if its worker is lost: from
        the state that `recall` gives or, without that, from one that is kept in memory.
        """
        if self.executor is None:
            for key, state in jobs:
                while True:
                    state = advance(state, *constants(key))
                    yield key, state
                    if finished(state):
                        break
            return

        waiting, room = iter(jobs), _MEMORY_SHARE * machine.free_memory()
        ready: SimpleQueue[Any] = SimpleQueue()

        def submit(key: Key, state: State, last: Parcel | None = None, losses: int = 0) -> None:
            nonlocal room
            if losses == _MOST_LOSSES:
                raise ChildProcessError(
                    "several Dask workers died on one job, perhaps for want of memory"
                )
            try:
                parcel = self._courier.send((advance, state, *constants(key)), last)
            except LostSliceError:
                return submit(key, state, None, losses + 1)
            again = (lambda: state) if recall is None else (lambda: recall(key))
            self.pending[parcel.future] = _Job(key, again, parcel, losses)
            room -= parcel.size
            parcel.future.add_done_callback(ready.put)

        def has_room() -> bool:
            return not self.pending or (len(self.pending) < self.window and room > 0)

        while True:
            while has_room() and (start := next(waiting, None)) is not None:
                submit(*start)
            if not self.pending:
                return
            job = self.pending.pop(ready.get())
            room += job.parcel.size
            began = time.monotonic()
            try:
                state = self._courier.receive(job.parcel)
            except LostSliceError:
                submit(job.key, job.recall(), None, job.losses + 1)
                continue
            self.fetching_seconds = time.monotonic() - began
            yield job.key, state
            if not finished(state):
                submit(job.key, state, job.parcel)

    @cached_property
    def _courier(self) -> Courier:
        return (DaskCourier if is_dask(self.executor) else Courier)(self.executor)


def is_dask(executor: Any) -> bool:
    return hasattr(executor, "get_executor")


def cpu_clock(threads: int) -> Callable[[], float]:
    """The CPU time of a slice that has `threads` threads.

    One with a single thread may share its process with other slices, and with Dask itself.
    """
    return time.thread_time if threads == 1 else time.process_time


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
