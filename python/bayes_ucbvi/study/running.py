"""Running the part of a study that is not stored yet."""

import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from types import ModuleType
from typing import Any

from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.agents.custom import Custom
from bayes_ucbvi.base import checks
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.design import ByModel, cross
from bayes_ucbvi.study.results import RunId, Study
from bayes_ucbvi.study.store import Entry, History, Store
from bayes_ucbvi.study.trial import Trial, advance
from bayes_ucbvi.terminal import progress_bar
from bayes_ucbvi.workers import open_executor, sending_code_of


def compare(
    models: Mapping[str, MDP | str],
    algorithms: Mapping[str, Algorithm],
    episodes: ByModel[int] = 1000,
    seeds: ByModel[int | Iterable[int]] = 4,
    out: StrPath | None = None,
    executor: Any = None,
    *,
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
        episodes: The length of each run. Like `seeds`, `known_rewards` and `max_return`, it may
            be a dictionary by model name.
        seeds: How many, counted from 0, or the seeds themselves.
        out: A folder that stores each run as it goes. A later call does only what it lacks.
        executor: A `concurrent.futures` executor or a Dask client. It is left open.
        scheduler: Or the address of a Dask scheduler.
        workers: Or the number of local processes, by default one a core. With 1, this process.
        checkpoint_seconds: About how long a run goes on before it is stored.
        progress: Whether to show progress on stderr.
    """
    seconds = checks.number("checkpoint_seconds", checkpoint_seconds, 0)
    design = cross(models, algorithms, episodes, seeds, known_rewards, max_return)
    entries = [entry for entry, _ in design]
    # Seed by seed, so that a study cut short has seen every algorithm. Equal trials run once.
    ordered = sorted(
        ((place, seed, *pair) for pair in design for place, seed in enumerate(pair[0].seeds)),
        key=lambda item: item[0],
    )
    runs = {(entry.key, seed): (entry, trial) for _, seed, entry, trial in ordered}
    store = None if out is None else Store(out)
    if store:
        store.check_replaceable()

    finished: dict[RunId, History] = {}
    done: dict[RunId, int] = {}
    for run_id, (entry, _) in runs.items():
        history = _stored(store, entry, run_id[1])
        done[run_id] = len(history.regret)
        if done[run_id] == entry.episodes:
            finished[run_id] = history
    missing = [run_id for run_id in runs if run_id not in finished]

    def jobs() -> Iterator[tuple[RunId, History]]:
        # Checkpoints are read again only now, since all their agents may not fit in memory.
        for key, seed in missing:
            begun = done[key, seed] > 0
            yield (key, seed), _stored(store, runs[key, seed][0], seed) if begun else History()

    def constants(run_id: RunId) -> tuple[Trial, int, str]:
        (entry, trial), seed = runs[run_id], run_id[1]
        return trial, seed, f"{entry.algorithm} on {entry.model}, seed {seed}"

    total, so_far = sum(entry.episodes for entry, _ in runs.values()), sum(done.values())
    with (
        open_executor(executor, scheduler, workers, jobs=len(missing)) as pool,
        sending_code_of(_modules_of(algorithms.values())),
        progress_bar("episodes", total, so_far) if progress else nullcontext() as update,
    ):
        if store:
            store.write_entries(entries)
        step = partial(advance, seconds=seconds, threads=pool.threads)
        for run_id, history in pool.run(step, jobs(), lambda h: h.agent is None, constants):
            if store:
                store.write_run(runs[run_id][0], run_id[1], history)
            if history.agent is None:
                finished[run_id] = history
            so_far += len(history.regret) - done[run_id]
            done[run_id] = len(history.regret)
            if update:
                update(so_far)
    return Study(entries, finished)


def _modules_of(algorithms: Iterable[Algorithm]) -> Iterator[ModuleType]:
    """The modules that define the custom backups."""
    for algorithm in algorithms:
        if isinstance(algorithm, Custom):
            function = algorithm.backup
            while isinstance(function, partial):
                function = function.func
            if module := inspect.getmodule(function):
                yield module


def _stored(store: Store | None, entry: Entry, seed: int) -> History:
    try:
        return store.read_run(entry, seed) if store else History()
    except ValueError as error:
        warnings.warn(f"{error}; running it again", stacklevel=3)
        return History()
