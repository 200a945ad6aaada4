"""Resumable training runs of the deep agents, and the DeepSea experiment."""

import math
import re
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from bayes_ucbvi.base import checks, limits, machine
from bayes_ucbvi.deep import Agent, Algorithm, DeepSea, checkpoint, make_env
from bayes_ucbvi.deep.hardware import Device, torch_threads
from bayes_ucbvi.deep.loop import TrainingRun
from bayes_ucbvi.deep.replay import Replay
from bayes_ucbvi.deep.spaces import Spaces
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.files.outputs import check_file, locked_folder
from bayes_ucbvi.reproduce.harness import Row
from bayes_ucbvi.terminal import progress_bar
from bayes_ucbvi.terminal.records import Records
from bayes_ucbvi.workers import Alarm, finish, open_executor

_MAX_SEEDS = 1000
# Without sticky actions, a purely greedy player can wait for ever to serve.
_EVALUATION_EPSILON = 0.01


class DeepTask(NamedTuple):
    """A run lasts `steps` or `episodes`, or until `goal(returns)` is true.

    `env` is a name for `make_env`, in which `{seed}` is the run's. `folder` holds its checkpoints.
    `score(record)` gives the columns of a finished run's row.
    """

    env: str
    folder: str
    steps: int
    score: Callable[[Record], Row]
    episodes: float = math.inf
    goal: Callable[[list[float]], object] = lambda returns: False
    evaluation_episodes: int = 0


@dataclass(frozen=True)
class DeepRuns:
    """The algorithms and seeds to run on each task, and where."""

    algorithms: Mapping[str, Algorithm]
    seeds: int
    out: Path
    device: Device = None
    workers: int | None = None
    scheduler: str | None = None

    def on(self, title: str, tasks: Mapping[Any, DeepTask]) -> Records:
        """Finish each run from its checkpoint, and return a row for each, led by its task."""
        seeds = range(checks.integer("seeds", self.seeds, 1, _MAX_SEEDS))
        rows, jobs, done = Records(), [], {}
        with locked_folder(self.out, "runs.csv", "summary.csv"):
            for name, (label, algorithm), seed in product(tasks, self.algorithms.items(), seeds):
                file = re.sub(r"[^A-Za-z0-9=.-]", "_", f"{label}-seed-{seed}.npz")
                path = check_file(self.out / tasks[name].folder / file)
                if stored := checkpoint.read(path):
                    algorithm = checkpoint.stored_algorithm(stored, algorithm, path)
                jobs.append(_DeepJob(tasks[name], algorithm, seed, path, self.device))
                rows.append({title: name, "algorithm": label, "seed": seed})
            at_once = min(len(jobs), self.most_at_once(tasks))
            with (
                open_executor(None, self.scheduler, self.workers, jobs=at_once) as pool,
                progress_bar("steps", sum(job.task.steps for job in jobs)) as update,
            ):
                for index, (record, finished) in finish(jobs, pool, checkpoint.PACE):
                    done[index], seconds = record[0]["steps"], round(record[0]["seconds"], 1)
                    update(sum(done.values()))
                    if finished:
                        rows[index] |= jobs[index].task.score(record) | {"cpu_seconds": seconds}
        return rows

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


_State = tuple[Any, bool]  # the checkpoint's record or None, and whether the run is finished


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
                    run.evaluate(task.evaluation_episodes, _EVALUATION_EPSILON)
                record = checkpoint.record_of(run, seconds=clock() - began)
        return record, finished

    def save(self, state: _State) -> None:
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


def deep_sea(runs: DeepRuns, sizes: Sequence[int], episodes: int) -> dict[str, Records]:
    """Train until each sea is solved, and return the tables. The seed also draws the sea."""

    def score(record: Record) -> Row:
        returns = record[1]["returns"]
        return {"solved_at": DeepSea.solved_at(returns), "episodes": len(returns)}

    episodes, tasks = checks.integer("episodes", episodes, 1, limits.EPISODES), {}
    for n in sizes:
        name = f"deep-sea:size={n},seed={{seed}}"
        tasks[n] = DeepTask(name, f"size-{n}", episodes * n, score, episodes, DeepSea.solved_at)
    return {"runs": (rows := runs.on("size", tasks)), "summary": deep_sea_summary(rows)}


def deep_sea_summary(rows: Sequence[Row]) -> Records:
    """Return the median episodes to solve, which is None if half of the seeds failed."""
    summary = Records()
    for (size, label), group in groups(rows, "size", "algorithm").items():
        solved = [row["solved_at"] for row in group]
        median = statistics.median(math.inf if at is None else at for at in solved)
        row = {"size": size, "algorithm": label, "solved": len(solved) - solved.count(None)}
        row |= {"seeds": len(solved), "median_episodes": median if median < math.inf else None}
        summary.append(row)
    return summary


def groups(rows: Sequence[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    """Return the rows by their values in these columns."""
    found: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        found.setdefault(tuple(row[column] for column in columns), []).append(row)
    return found
