"""Running the part of a study that is not stored yet."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from types import ModuleType
from typing import Any

from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.agents.custom import Custom
from bayes_ucbvi.agents.digest import home_of
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import warn
from bayes_ucbvi.files.archive import UnreadableFileError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.design import EPISODES, STEPS, ByModel, cross
from bayes_ucbvi.study.results import RunId, Study
from bayes_ucbvi.study.store import Entry, History, Store
from bayes_ucbvi.study.trial import Run, Trial
from bayes_ucbvi.terminal import progress_bar
from bayes_ucbvi.workers import Pace, check_place, finish, open_executor, sending_code_of

_WORK_PER_OVERHEAD = 10


def compare(
    models: Mapping[str, MDP | str],
    algorithms: Mapping[str, Algorithm],
    episodes: ByModel[int] = EPISODES,
    seeds: ByModel[int | Iterable[int]] = 4,
    out: StrPath | None = None,
    executor: Any = None,
    *,
    steps: ByModel[int] = STEPS,
    forget: ByModel[float | None] = None,
    known_rewards: ByModel[bool] = False,
    max_return: ByModel[float | None] = None,
    scheduler: str | None = None,
    workers: int | None = None,
    checkpoint_seconds: float = 2.0,
    progress: bool = True,
) -> Study:
    """Run every algorithm on every model with every seed, each exactly as `run` would.

    Args:
        models: By name, each an `MDP` or what `envs.load` takes.
        algorithms: By name.
        episodes: The length of each run. Like `steps`, `seeds`, `forget`, `known_rewards` and
            `max_return`, it may be a dictionary by model name.
        steps: The length of each run on a model with no horizon.
        seeds: How many, counted from 0, or the seeds themselves.
        out: A folder that stores each run as it goes. A later call does only what it lacks.
            One study at a time may write to it.
        executor: A `concurrent.futures` executor or a Dask client. It is left open.
        scheduler: Or the address of a Dask scheduler.
        workers: Or the number of local processes, by default one a core. With 1, this process.
        checkpoint_seconds: About how long a run goes on before it is stored.
        progress: Whether to show progress on stderr.
    """
    seconds = checks.number("checkpoint_seconds", checkpoint_seconds, 0)
    design = cross(models, algorithms, episodes, seeds, known_rewards, max_return, steps, forget)
    check_place(executor, scheduler, workers)
    entries = [entry for entry, _ in design]
    with ExitStack() as stack:
        store = None if out is None else stack.enter_context(Store.writing(out))
        runs = _runs(design, store)
        finished: dict[RunId, History] = {}
        done: dict[RunId, int] = {}
        for run_id, run in runs.items():
            history = _stored(run)
            done[run_id] = len(history.regret)
            if run.is_finished(history):
                finished[run_id] = history
        missing = [run_id for run_id in runs if run_id not in finished]

        pool = stack.enter_context(open_executor(executor, scheduler, workers, jobs=len(missing)))
        stack.enter_context(sending_code_of(_modules_of(algorithms.values())))
        if store:
            store.replace_entries(entries)
        total, so_far = sum(run.trial.episodes for run in runs.values()), sum(done.values())
        units = " and ".join(sorted({f"{entry.unit}s" for entry in entries}))
        update = stack.enter_context(progress_bar(units, total, so_far)) if progress else None
        jobs = [replace(runs[run_id], begun=done[run_id] > 0) for run_id in missing]
        for index, history in finish(jobs, pool, Pace(seconds, _WORK_PER_OVERHEAD)):
            run_id = missing[index]
            if jobs[index].is_finished(history):
                finished[run_id] = history
            so_far += len(history.regret) - done[run_id]
            done[run_id] = len(history.regret)
            if update:
                update(so_far)
    return Study(entries, finished)


def _runs(design: list[tuple[Entry, Trial]], store: Store | None) -> dict[RunId, Run]:
    """Seed by seed, so that a study cut short has seen every algorithm. Equal trials run once."""
    ordered = sorted(
        ((place, seed, *pair) for pair in design for place, seed in enumerate(pair[0].seeds)),
        key=lambda item: item[0],
    )
    return {
        (entry.key, seed): Run(
            trial,
            seed,
            f"{entry.algorithm} on {entry.model}, seed {seed}",
            store.run_file(entry, seed) if store else None,
        )
        for _, seed, entry, trial in ordered
    }


def _modules_of(algorithms: Iterable[Algorithm]) -> Iterator[ModuleType]:
    """The modules that define the custom backups."""
    for algorithm in algorithms:
        if isinstance(algorithm, Custom) and (name := home_of(algorithm.backup)) in sys.modules:
            yield sys.modules[name]


def _stored(run: Run) -> History:
    try:
        return run.load()
    except UnreadableFileError as error:
        warn(f"{error}; running it again")
        return History()
