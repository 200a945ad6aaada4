"""Which learners run on each kind of task, and for how long."""

from collections.abc import Iterable, Iterator
from typing import Any

from bayes_ucbvi.reproduce.advisor_suite.runs import Job, Run, run, task_named
from bayes_ucbvi.terminal.progress import progress_bar
from bayes_ucbvi.workers import open_executor

SEEDS = 5
_TRAP = {"advisor": 400, "flat": 400}
EPISODES = {
    "structured": {
        "advisor": 100,
        "flat": 800,
        "factored PSRL": 100,
        "rough": 10,
        "misleading": 50,
        "baseline": 50,
        "batches": 104,
    },
    "meaningless": _TRAP,
    "hidden": _TRAP,
}


def jobs(tasks: Iterable[str], seeds: int, most_episodes: int | None = None) -> Iterator[Job]:
    for name in tasks:
        task = task_named(name)
        lacks = {"rough": task.make_rough is None, "misleading": task.make_misleading is None}
        for arm, episodes in EPISODES[task.kind].items():
            if not lacks.get(arm):
                length = min(episodes, most_episodes or episodes)
                yield from (Job(name, arm, seed, length) for seed in range(seeds))


def run_all(wanted: list[Job], workers: int | None, scheduler: str | None) -> dict[Job, Run]:
    done: dict[Job, Any] = {}
    with (
        open_executor(None, scheduler, workers, jobs=len(wanted)) as pool,
        progress_bar("runs", len(wanted), 0) as show,
    ):
        for job, result in pool.run(_advance, ((job, job) for job in wanted), lambda _: True):
            done[job] = result
            show(len(done))
    return {job: done[job] for job in wanted}


def _advance(job: Any) -> Any:
    return run(job)
