"""Many training runs as resumable jobs, each a chain of slices on any executor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import machine
from bayes_ucbvi.deep import loop
from bayes_ucbvi.deep.agent import Agent
from bayes_ucbvi.deep.algorithms import Algorithm
from bayes_ucbvi.deep.environments import make_env
from bayes_ucbvi.deep.hardware import Device, torch_threads
from bayes_ucbvi.deep.spaces import Spaces
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.files.outputs import check_file
from bayes_ucbvi.workers import Alarm, Pool, cpu_clock, finish


class _State(NamedTuple):
    record: Record | None
    finished: bool = False


@dataclass(frozen=True)
class Job:
    """A run that lasts `steps` or `episodes`, or until `goal(returns)` is true.

    `memory` is the bytes that its replay will have filled by the end.
    """

    env: str
    algorithm: Algorithm
    seed: int
    checkpoint: Path
    memory: int
    steps: float = math.inf
    episodes: float = math.inf
    goal: Callable[[list[float]], object] | None = None
    evaluation_episodes: int = 0
    evaluation_epsilon: float = 0.0
    device: Device = None

    def load(self) -> _State:
        return _State(loop.read_checkpoint(self.checkpoint) if self.checkpoint.exists() else None)

    def advance(self, state: _State, alarm: Alarm, threads: int) -> _State:
        """One slice. It ends between episodes, so where it ends does not change the result."""
        clock = cpu_clock(threads)
        cpu_started = clock()
        with make_env(self.env) as env:
            spaces = Spaces.of(env)
            with torch_threads(threads if spaces.is_large_image else 1, spaces):
                agent = Agent(self.algorithm, spaces, seed=self.seed, device=self.device)
                run = loop.Run(env, agent, self.seed)
                if state.record is not None:
                    run.restore(state.record, self.checkpoint)
                alarm.start()
                finished = _play(run, self, alarm)
                if finished and self.evaluation_episodes and run.steps_since_evaluation:
                    run.evaluate(self.evaluation_episodes, self.evaluation_epsilon)
                metadata, arrays = run.to_record()
        earlier = 0.0 if state.record is None else state.record[0].get("seconds", 0.0)
        metadata["seconds"] = earlier + clock() - cpu_started
        return _State((metadata, arrays), finished)

    def save(self, state: _State) -> None:
        assert state.record is not None
        loop.write_checkpoint(self.checkpoint, state.record)

    def is_finished(self, state: _State) -> bool:
        return state.finished


class Outcome(NamedTuple):
    """`score` is the mean greedy return at the end, or NaN. `seconds` are of CPU time."""

    steps: int
    returns: NDArray[np.float64]
    score: float
    seconds: float


def most_at_once(jobs: Sequence[Job]) -> int:
    """How many jobs this machine can hold. A replay fills slowly, so too many would die late."""
    fit = machine.free_memory() / max(job.memory for job in jobs)
    return max(1, int(min(len(jobs), fit)))


def run_jobs(jobs: Sequence[Job], pool: Pool, progress: Callable[[int], None]) -> list[Outcome]:
    """Finish each job from its checkpoint. `progress` gets the steps that all have taken."""
    steps = [_check(job) for job in jobs]
    outcomes = {}
    for index, state in finish(jobs, pool, loop.PACE):
        assert state.record is not None
        outcomes[index] = _outcome(*state.record)
        steps[index] = outcomes[index].steps
        progress(sum(steps))
    return [outcomes[index] for index in range(len(jobs))]


def _check(job: Job) -> int:
    """Refuse another algorithm's checkpoint before any job starts. Returns its steps."""
    check_file(job.checkpoint)
    if (record := job.load().record) is None:
        return 0
    loop.check_settings(record, loop.algorithm_settings(job.algorithm), job.checkpoint)
    return int(record[0].get("steps", 0))


def _play(run: loop.Run, job: Job, alarm: Alarm) -> bool:
    """Whether the job is finished."""
    if job.goal and job.goal(run.returns):
        return True
    for over in run.play(job.steps, job.episodes):
        if over and job.goal and job.goal(run.returns):
            return True
        if over and alarm.rang():
            return False
    return True


def _outcome(metadata: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Outcome:
    evaluations = arrays["evaluations"]
    score = float(evaluations[-1, 1]) if len(evaluations) else math.nan
    return Outcome(metadata["steps"], arrays["returns"], score, metadata["seconds"])
