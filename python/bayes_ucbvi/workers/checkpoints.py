"""The checkpoint driver: a job is loaded, advanced for a slice of time, saved, and so on."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar

from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.outputs import locked_file, locked_folder
from bayes_ucbvi.workers.pool import Pool

State = TypeVar("State")


@dataclass(frozen=True)
class Pace:
    """How often a job is saved.

    Attributes:
        seconds: The least length of a slice. With 0, each is as short as it can be.
        work_per_overhead: A slice also lasts this many times what it costs to resume and to save.
        patience: The seconds to wait, once a save is due, for a point that resumes exactly.
    """

    seconds: float = 0.0
    work_per_overhead: float = 10.0
    patience: float = 60.0


class Alarm:
    """Tells a slice when to end. `overhead` is the seconds that the last one took to save."""

    def __init__(self, pace: Pace, overhead: float = 0.0) -> None:
        self._pace, self._overhead = pace, overhead
        self._began, self._due = time.monotonic(), math.inf
        self._rang_at: float | None = None

    def start(self, longer: float = 0.0) -> float:
        """Mark that the job has resumed and its work begins, and return the seconds that it has."""
        now = time.monotonic()
        overhead = self._overhead + now - self._began
        length = max(self._pace.seconds + longer, self._pace.work_per_overhead * overhead)
        self._due = now + (length if self._pace.seconds else 0)
        return self._due - now

    def rang(self, exact: bool = True) -> bool:
        """Return whether to stop here. `exact` is whether the job would resume exactly."""
        if (now := time.monotonic()) >= self._due + (0 if exact else self._pace.patience):
            self._rang_at = now
        return self._rang_at is not None

    def seconds_since_heard(self) -> float:
        return 0.0 if self._rang_at is None else time.monotonic() - self._rang_at


class Resumable(Protocol[State]):
    """A job. It travels to a worker for `advance`, and the rest runs in the calling process."""

    def load(self) -> State:
        """Return the state last saved, or else the first."""

    def advance(self, state: State, alarm: Alarm, threads: int) -> State:
        """Resume, start the alarm, and work until it rings or the job is finished."""

    def save(self, state: State) -> None: ...

    def is_finished(self, state: State) -> bool: ...


def finish(jobs: Sequence[Resumable[State]], pool: Pool, pace: Pace) -> Iterator[tuple[int, State]]:
    """Run each job to its end. Yield its index and its state after each slice is saved.

    A job is loaded only when its turn comes, since all their states may not fit in memory.
    """
    starts = (partial(_slice, job, job.load(), pace, 0.0, pool.threads) for job in jobs)
    for index, result in pool.completed(starts):
        job, (state, overhead), began = jobs[index], result(), time.monotonic()
        job.save(state)
        overhead += time.monotonic() - began
        yield index, state
        if not job.is_finished(state):
            pool.submit(index, partial(_slice, job, state, pace, overhead, pool.threads))


def _slice(
    job: Resumable[State], state: State, pace: Pace, overhead: float, threads: int
) -> tuple[State, float]:
    """Return the job's next state, and the seconds that it took to pack once the alarm rang."""
    alarm = Alarm(pace, overhead)
    return job.advance(state, alarm, threads), alarm.seconds_since_heard()


def drive(steps: Iterator[Any], save: Callable[[], object], pace: Pace | None = None) -> None:
    """Exhaust `steps` in this process, and call `save` between them at this pace, and at the end.

    `steps` does the work, and yields wherever it could be saved. It yields False at a point from
    which it would not resume exactly. Nothing is saved after an exception.
    """

    def advance(finished: bool, alarm: Alarm, threads: int) -> bool:
        alarm.start()
        return not any(alarm.rang(exact is not False) for exact in steps)

    job: Any = SimpleNamespace(load=bool, advance=advance, save=lambda _: save(), is_finished=bool)
    for _ in finish([job], Pool(), pace or Pace()):
        pass


@contextmanager
def locked_checkpoint(out: StrPath | None, name: str) -> Iterator[Path | None]:
    """Yield the checkpoint's path, and refuse any second writer meanwhile.

    `out` is a folder, in which the file is called `name`, or an `.npz` file, or None for no file.
    """
    if out is None:
        yield None
    elif str(out).lower().endswith(".npz"):
        with locked_file(out) as file:
            yield file
    else:
        with locked_folder(out, name) as folder:
            yield folder / name
