"""Running the part of a study that is not stored yet."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from bayes_ucbvi.agents.custom import Custom
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import concerning, warn
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.files.archive import UnreadableFileError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.design import EPISODES, STEPS, AnyTrial, ByModel, cross
from bayes_ucbvi.study.learners import Advising
from bayes_ucbvi.study.results import RunId, Study
from bayes_ucbvi.study.simulated import SimulatedTrial
from bayes_ucbvi.study.store import Entry, History, RunFile, Store
from bayes_ucbvi.terminal import progress_bar
from bayes_ucbvi.workers import Alarm, Pace, check_place, finish, open_executor, sending_code_of

_WORK_PER_OVERHEAD = 10


def compare(
    models: Mapping[str, MDP | str | Callable[[], Any]],
    algorithms: Mapping[str, Any],
    episodes: ByModel[int] = EPISODES,
    seeds: ByModel[int | Iterable[int]] = 4,
    out: StrPath | None = None,
    executor: Any = None,
    *,
    steps: ByModel[int] = STEPS,
    forget: ByModel[float | None] = None,
    known_rewards: ByModel[bool] = False,
    max_return: ByModel[float | None] = None,
    horizon: ByModel[Steps | None] = None,
    discount: ByModel[float | None] = None,
    average: ByModel[bool | None] = None,
    reward_range: ByModel[tuple[float, float] | None] = None,
    terminates: ByModel[bool | None] = None,
    baseline: ByModel[Callable[[Any], Any] | None] = None,
    allowed: ByModel[Callable[[Any, Any], bool] | None] = None,
    grid: ByModel[int | None] = None,
    scheduler: str | None = None,
    workers: int | None = None,
    checkpoint_seconds: float = 2.0,
    progress: bool = True,
) -> Study:
    """Run every algorithm on every model or simulator with every seed, each exactly as `run`,
    `learn` or `deep.train` would.

    Args:
        models: By name, each an `MDP`, what `envs.load` takes, or a simulator: a Gymnasium id with
            no table, or a function that makes an environment. A simulator gives returns alone.
        algorithms: By name, each tabular, deep, `Advisor.for_env` or a `functools.partial` of that.
        episodes: The length of each run. Like every argument from `steps` to `grid`, and `seeds`,
            it may be a dictionary by model name.
        steps: The length of each run on a model with no horizon.
        seeds: How many, counted from 0, or the seeds themselves.
        out: A folder that stores each run as it goes. A later call does only what it lacks.
            One study at a time may write to it.
        executor: A `concurrent.futures` executor or a Dask client. It is left open.
        horizon, discount, average: The simulators' objective. A model keeps its own, unless it is
            named in a dictionary or the study has no simulator.
        reward_range, terminates: As for `Agent.for_env` and `Advisor.for_env`.
        baseline, allowed, grid: As for `Advisor.for_env`. A partial's own keywords come first.
        scheduler: Or the address of a Dask scheduler.
        workers: Or the number of local processes, by default one a core. With 1, this process.
        checkpoint_seconds: About how long a run goes on before it is stored.
        progress: Whether to show progress on stderr.
    """
    seconds = checks.number("checkpoint_seconds", checkpoint_seconds, 0)
    check_place(executor, scheduler, workers)
    design = cross(
        *(models, algorithms, episodes, seeds, known_rewards, max_return, steps, forget),
        objective={"horizon": horizon, "discount": discount, "average": average},
        hints={
            "reward_range": reward_range,
            "terminates": terminates,
            "baseline": baseline,
            "allowed": allowed,
            "grid": grid,
        },
    )
    entries = [entry for entry, _ in design]
    with ExitStack() as stack:
        store = None if out is None else stack.enter_context(Store.writing(out))
        runs = _runs(design, store)
        finished: dict[RunId, History] = {}
        done: dict[RunId, int] = {}
        for run_id, run in runs.items():
            history = _stored(run)
            done[run_id] = history.length
            if run.is_finished(history):
                finished[run_id] = history
        missing = [run_id for run_id in runs if run_id not in finished]

        pool = stack.enter_context(open_executor(executor, scheduler, workers, jobs=len(missing)))
        stack.enter_context(sending_code_of(_user_code(algorithms.values(), design)))
        if store:
            store.replace_entries(entries)
        total, so_far = sum(run.trial.episodes for run in runs.values()), sum(done.values())
        units = " and ".join(sorted({f"{entry.unit}s" for entry in entries}))
        update = stack.enter_context(progress_bar(units, total, so_far)) if progress else None
        jobs, pace = [runs[run_id] for run_id in missing], Pace(seconds, _WORK_PER_OVERHEAD)
        for run_id, run in runs.items():
            if run.file and not done[run_id]:
                run.file.path.unlink(missing_ok=True)  # it is damaged, if it is there
        for index, history in finish(jobs, pool, pace):
            run_id = missing[index]
            if jobs[index].is_finished(history):
                finished[run_id] = history
            so_far += history.length - done[run_id]
            done[run_id] = history.length
            if update:
                update(so_far)
    return Study(entries, finished)


@dataclass(frozen=True)
class Run:
    """A trial with one seed. `label` is for messages. It is kept in `file`, if there is one."""

    trial: AnyTrial
    seed: int
    label: str
    file: RunFile | None

    def load(self) -> History:
        return self.file.read() if self.file else History()

    def advance(self, state: History, alarm: Alarm, threads: int) -> History:
        with concerning(self.label):
            return self.trial.advance(state, self.seed, alarm, threads)

    def save(self, state: History) -> None:
        if self.file:
            self.file.write(state)

    def is_finished(self, state: History) -> bool:
        return state.length == self.trial.episodes


def _runs(design: list[tuple[Entry, AnyTrial]], store: Store | None) -> dict[RunId, Run]:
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


def _user_code(algorithms: Iterable[Any], design: list[tuple[Entry, AnyTrial]]) -> Iterator[object]:
    """Yield the user's backups, simulators and rules."""
    yield from (algorithm.backup for algorithm in algorithms if isinstance(algorithm, Custom))
    for _, trial in design:
        if isinstance(trial, SimulatedTrial):
            yield from (trial.simulator.source, *trial.learner.keywords.values())
            if isinstance(trial.learner, Advising):
                yield trial.learner.kind


def _stored(run: Run) -> History:
    try:
        return run.load()
    except UnreadableFileError as error:
        warn(f"{error}; running it again")
        return History()
