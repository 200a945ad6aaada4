"""Advancing jobs slice by slice, and sending slices to workers."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from bayes_ucbvi.base import machine
from bayes_ucbvi.base.errors import InputError

Key = TypeVar("Key")
State = TypeVar("State")

# The share of free memory that slices on their way to workers may take. Executors copy them.
_MEMORY_SHARE = 0.2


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
        raise InputError(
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
