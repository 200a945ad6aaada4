"""Many training runs as resumable jobs, each with a checkpoint of its own."""

import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from bayes_ucbvi.base import checks, machine
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.deep import Agent, Algorithm, checkpoint, make_env
from bayes_ucbvi.deep.hardware import Device, torch_threads
from bayes_ucbvi.deep.loop import TrainingRun
from bayes_ucbvi.deep.replay import Replay
from bayes_ucbvi.deep.spaces import Spaces
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.files.outputs import check_file, locked_folder
from bayes_ucbvi.terminal import progress_bar
from bayes_ucbvi.workers import Alarm, check_place, finish, open_executor

_MAX_SEEDS = 1000


class DeepTask(NamedTuple):
    """A run lasts `steps` or `episodes`, or until `goal(returns)` is true.

    `env` is a name for `make_env`, in which `{seed}` is the run's. `folder` holds its checkpoints.
    """

    env: str
    folder: str
    steps: int
    episodes: float = math.inf
    goal: Callable[[list[float]], object] = lambda returns: False
    evaluation_episodes: int = 0
    evaluation_epsilon: float = 0.0


class DeepOutcome(NamedTuple):
    """`score` is the mean greedy return at the end, or NaN. `seconds` are of CPU time."""

    steps: int
    returns: Floats
    score: float
    seconds: float


@dataclass(frozen=True)
class DeepRuns:
    """The algorithms and seeds to run on each task, and where."""

    algorithms: Mapping[str, Algorithm]
    seeds: int
    out: Path
    device: Device = None
    workers: int | None = None
    scheduler: str | None = None

    def on(self, tasks: Mapping[Any, DeepTask]) -> dict[tuple[Any, str, int], DeepOutcome]:
        """Finish each run from its checkpoint. Return the outcomes by task, algorithm and seed."""
        check_place(None, self.scheduler, self.workers)
        seeds = range(checks.integer("seeds", self.seeds, 1, _MAX_SEEDS))
        keys, jobs, outcomes = list(product(tasks, self.algorithms, seeds)), [], {}
        with locked_folder(self.out, "runs.csv", "summary.csv"):
            for name, label, seed in keys:
                file = re.sub(r"[^A-Za-z0-9=.-]", "_", f"{label}-seed-{seed}.npz")
                path = check_file(self.out / tasks[name].folder / file)
                algorithm = self.algorithms[label]
                if stored := checkpoint.read(path):
                    algorithm = checkpoint.stored_algorithm(stored, algorithm, path)
                jobs.append(_DeepJob(tasks[name], algorithm, seed, path, self.device))
            at_once = min(len(jobs), self.most_at_once(tasks))
            with (
                open_executor(None, self.scheduler, self.workers, jobs=at_once) as pool,
                progress_bar("steps", sum(job.task.steps for job in jobs)) as update,
            ):
                for index, (record, _) in finish(jobs, pool, checkpoint.PACE):
                    assert record is not None
                    outcomes[index] = _outcome(record)
                    update(sum(outcome.steps for outcome in outcomes.values()))
        return {key: outcomes[index] for index, key in enumerate(keys)}

    def most_at_once(self, tasks: Mapping[Any, DeepTask]) -> int:
        """Return how many replays fit in memory. They fill slowly, so too many would die late."""
        largest = 1
        for task in tasks.values():
            with make_env(task.env.format(seed=0)) as env:
                spaces = Spaces.of(env)
            for each in self.algorithms.values():
                Replay.require_memory(each.replay_size, spaces, each.heads)
                filled = min(task.steps, each.replay_size)
                largest = max(largest, Replay.bytes_needed(filled, spaces, each.heads))
        return max(1, int(min(machine.free_memory() / largest, 2**31)))


_State = tuple[Record | None, bool]  # the checkpoint, and whether the run is finished


@dataclass(frozen=True)
class _DeepJob:
    task: DeepTask
    algorithm: Algorithm
    seed: int
    path: Path
    device: Device

    def load(self) -> _State:
        return checkpoint.read(self.path), False

    def advance(self, state: _State, alarm: Alarm, threads: int) -> _State:
        """Play one slice. It ends between episodes, so where it ends does not change the result."""
        # A slice with one thread may share its process with other slices, and with Dask itself.
        clock = time.thread_time if threads == 1 else time.process_time
        task, stored = self.task, state[0]
        began = clock() - (stored[0]["seconds"] if stored else 0)
        with make_env(task.env.format(seed=self.seed)) as env:
            spaces = Spaces.of(env)
            with torch_threads(threads if spaces.is_large_image else 1, spaces):
                agent = Agent(self.algorithm, spaces, seed=self.seed, device=self.device)
                run = TrainingRun(env, agent, self.seed)
                if stored:
                    checkpoint.resume(run, stored, self.path)
                alarm.start()
                finished = self._play(run, alarm)
                if finished and task.evaluation_episodes and run.steps_since_evaluation:
                    run.evaluate(task.evaluation_episodes, task.evaluation_epsilon)
                record = checkpoint.record_of(run, seconds=clock() - began)
        return record, finished

    def save(self, state: _State) -> None:
        assert state[0] is not None
        checkpoint.write(self.path, state[0])

    def is_finished(self, state: _State) -> bool:
        return state[1]

    def _play(self, run: TrainingRun, alarm: Alarm) -> bool:
        """Return whether the run is finished."""
        goal = self.task.goal
        for between in () if goal(run.returns) else run.play(self.task.steps, self.task.episodes):
            if between and (goal(run.returns) or alarm.rang()):
                return bool(goal(run.returns))
        return True


def _outcome(record: Record) -> DeepOutcome:
    metadata, arrays = record
    score = float(arrays["evaluations"][-1, 1]) if len(arrays["evaluations"]) else math.nan
    return DeepOutcome(metadata["steps"], arrays["returns"], score, round(metadata["seconds"], 1))
