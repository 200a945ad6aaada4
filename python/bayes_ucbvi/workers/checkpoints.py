"""Jobs that survive a kill: each is loaded, advanced for a slice of time, saved, and so on."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from bayes_ucbvi.workers.pool import Pool

State = TypeVar("State")


@dataclass(frozen=True)
class Pace:
    """A slice lasts `seconds`, or `work_per_overhead` times what it costs to resume and to save.

    With `seconds=0` it is as short as it can be, whatever that costs.
    """

    seconds: float
    work_per_overhead: float


class Alarm:
    """Tells a slice when to end. `overhead` is the seconds that the last one took to save."""

    def __init__(self, pace: Pace, overhead: float = 0.0) -> None:
        self._pace, self._overhead = pace, overhead
        self._began, self._due = time.monotonic(), math.inf
        self._rang_at: float | None = None

    def start(self, longer: float = 0.0) -> float:
        """Say that the job has resumed, and its work begins. Returns the seconds that it has."""
        now = time.monotonic()
        overhead = self._overhead + now - self._began
        length = max(self._pace.seconds + longer, self._pace.work_per_overhead * overhead)
        self._due = now + (length if self._pace.seconds else 0)
        return self._due - now

    def rang(self, ago: float = 0.0) -> bool:
        """Whether the slice's time was up `ago` seconds back."""
        if (now := time.monotonic()) >= self._due + ago:
            self._rang_at = now
        return self._rang_at is not None

    def seconds_since_heard(self) -> float:
        return 0.0 if self._rang_at is None else time.monotonic() - self._rang_at


class Resumable(Protocol[State]):
    """A job. It travels to a worker for `advance`, and the rest runs in the calling process."""

    def load(self) -> State:
        """The state last saved, or else the first."""

    def advance(self, state: State, alarm: Alarm, threads: int) -> State:
        """Resume, start the alarm, and work until it rings or the job is finished."""

    def save(self, state: State) -> None: ...

    def is_finished(self, state: State) -> bool: ...


def finish(
    jobs: Sequence[Resumable[State]], pool: Pool, pace: Pace, *, stored: bool = True
) -> Iterator[tuple[int, State]]:
    """Run each job to its end. Yield its index and its state after each slice is saved.

    A job is loaded only when its turn comes, since all their states may not fit in memory. It is
    loaded again if its worker is lost, unless it is not `stored`: then its state stays in memory.
    """
    overheads: dict[int, float] = {}

    def constants(index: int) -> tuple[Any, ...]:
        return jobs[index], pace, overheads.pop(index, 0.0), pool.threads

    def load(index: int) -> _Slice:
        return _Slice(jobs[index].load())

    starts, recall = ((index, load(index)) for index in range(len(jobs))), load if stored else None
    for index, done in pool.run(_advance, starts, lambda done: done.last, constants, recall):
        began = time.monotonic() - pool.fetching_seconds
        jobs[index].save(done.state)
        overheads[index] = done.packing_seconds + time.monotonic() - began
        yield index, done.state


@dataclass(frozen=True)
class _Slice:
    state: Any
    last: bool = False
    packing_seconds: float = 0.0


def _advance(
    past: _Slice, job: Resumable[Any], pace: Pace, overhead: float, threads: int
) -> _Slice:
    alarm = Alarm(pace, overhead)
    state = job.advance(past.state, alarm, threads)
    return _Slice(state, job.is_finished(state), alarm.seconds_since_heard())
