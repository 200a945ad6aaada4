"""A pool, which makes calls in this process or on an executor, as far as memory allows."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from bayes_ucbvi.base import machine
from bayes_ucbvi.workers import transport

T = TypeVar("T")

# The share of free memory that calls on their way to workers may take. Executors copy them.
_MEMORY_SHARE = 0.2


@dataclass
class Pool:
    """Where calls run: on `executor`, or in this process if that is None.

    Attributes:
        threads: The threads that one call may use.
        window: The most calls that are under way at once.
        pending: For each call under way, its number and its size in bytes.
    """

    executor: Executor | None = None
    threads: int = 1
    window: int = 1
    pending: dict[Future[Any], tuple[int, int]] = field(default_factory=dict, repr=False)
    _ready: SimpleQueue[Future[Any]] = field(default_factory=SimpleQueue, repr=False)

    def map(
        self, function: Callable[..., T], items: Iterable[Any], *constants: Any
    ) -> Iterator[tuple[int, T]]:
        """Yield each item's index and `function(item, *constants)`, in the order that they end.

        On workers, a call that raises does not waste the others: its exception comes last.
        """
        errors = []
        for index, result in self.completed(partial(function, item, *constants) for item in items):
            try:
                yield index, result()
            except Exception as error:
                if self.executor is None:
                    raise
                errors.append(error)
        if errors:
            raise errors[0]

    def submit(self, number: int, call: Callable[[], Any]) -> None:
        """Add a call to those that `completed` is waiting for."""
        future: Future[Any] = Future()
        if self.executor is None:
            future.set_result(call)
            self.pending[future] = number, 0
        else:
            future = self.executor.submit(transport.execute, payload := transport.pack(call))
            self.pending[future] = number, len(payload)
        future.add_done_callback(self._ready.put)

    def completed(self, calls: Iterable[Callable[[], T]]) -> Iterator[tuple[int, Callable[[], T]]]:
        """Yield each call's number as it ends, and a function that returns its result or raises.

        `calls` is read only as room comes free.
        """
        waiting, room = enumerate(calls), _MEMORY_SHARE * machine.free_memory()

        def has_room() -> bool:
            sizes = [size for _, size in self.pending.values()]
            return not sizes or (len(sizes) < self.window and sum(sizes) < room)

        while True:
            while has_room() and (numbered := next(waiting, None)):
                self.submit(*numbered)
            if not self.pending:
                return
            number, _ = self.pending.pop(future := self._ready.get())
            answer = future.result()
            yield number, answer if self.executor is None else partial(transport.unpack, answer)
