"""A pool, which advances jobs one slice at a time, in this process or on an executor."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, TypeVar

from bayes_ucbvi.base import machine
from bayes_ucbvi.workers import transport

Key = TypeVar("Key")
State = TypeVar("State")

# The share of free memory that slices on their way to workers may take. Executors copy them.
_MEMORY_SHARE = 0.2


@dataclass
class Pool:
    """Where slices run: on `executor`, or in this process if that is None.

    Attributes:
        threads: The threads that one slice may use.
        window: The most jobs that are under way at once.
        pending: For each slice under way, its job's key and its size in bytes.
    """

    executor: Executor | None = None
    threads: int = 1
    window: int = 1
    pending: dict[Future[bytes], tuple[Any, int]] = field(default_factory=dict, repr=False)

    def map(
        self, function: Callable[..., State], items: Iterable[Any], *constants: Any
    ) -> Iterator[tuple[int, State]]:
        """Yield each item's index and `function(item, *constants)`, in the order that they end.

        On workers, a call that raises does not waste the others: its exception comes last.
        """
        errors: list[Exception] = []
        yield from self.run(function, enumerate(items), lambda _: True, lambda _: constants, errors)
        if errors:
            raise errors[0]

    def run(
        self,
        advance: Callable[..., State],
        jobs: Iterable[tuple[Key, State]],
        finished: Callable[[State], bool],
        constants: Callable[[Key], tuple[Any, ...]] = lambda _: (),
        errors: list[Exception] | None = None,
    ) -> Iterator[tuple[Key, State]]:
        """Apply `advance` to each job's state until it is `finished`, yielding after each slice.

        A job's `constants` are further arguments, which go out with each slice but never return.
        `jobs` is read only as room comes free. With a list of `errors`, a worker's exception is
        appended to it, and the other jobs go on.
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
            payload = transport.pack(advance, state, *constants(key))
            future = executor.submit(transport.execute, payload)
            self.pending[future] = key, len(payload)
            room -= len(payload)
            future.add_done_callback(ready.put)

        def has_room() -> bool:
            return not self.pending or (len(self.pending) < self.window and room > 0)

        while True:
            while has_room() and (start := next(waiting, None)) is not None:
                submit(*start)
            if not self.pending:
                return
            key, size = self.pending.pop(future := ready.get())
            room += size
            answer = future.result()
            try:
                state = transport.unpack(answer)
            except Exception as error:
                if errors is None:
                    raise
                errors.append(error)
                continue
            yield key, state
            if not finished(state):
                submit(key, state)


def cpu_clock(threads: int) -> Callable[[], float]:
    """Return the clock that gives the CPU seconds of a slice with `threads` threads.

    A slice with a single thread may share its process with other slices, and with Dask itself.
    """
    return time.thread_time if threads == 1 else time.process_time
