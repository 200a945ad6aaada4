"""`compare`, which runs the part of a study that is not stored yet."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, concerning, warn
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.core.replay_check import has_changed
from bayes_ucbvi.core.simulators import OnFailure
from bayes_ucbvi.files.archive import UnreadableFileError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.design import EPISODES, KEYWORDS, STEPS, ByModel, cross
from bayes_ucbvi.study.results import Study
from bayes_ucbvi.study.store import Entry, RunState, StudyFolder
from bayes_ucbvi.study.trials import StudyTrial
from bayes_ucbvi.terminal import note, progress_bar
from bayes_ucbvi.workers import Alarm, Pace, check_place, finish, open_executor, sending_code_of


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
    on_failure: ByModel[OnFailure] = "raise",
    scheduler: str | None = None,
    workers: int | None = None,
    checkpoint_seconds: float = 2.0,
    progress: bool = True,
) -> Study:
    """Run every algorithm on every model or simulator with every seed, and return the results.

    Each run gives what `run`, `learn` or `deep.train` would. `episodes`, `seeds` and every
    argument from `steps` to `on_failure` may be a dictionary by model name.

    Args:
        models: By name, each an `MDP`, what `envs.load` takes, or a simulator: a Gymnasium id with
            no table, or a function that makes an environment. `"module:name"` names an `MDP` or a
            function. A simulator gives returns alone.
        algorithms: By name, each tabular, deep, `Advisor.for_env` or a `functools.partial` of that.
        episodes: The length of each run.
        seeds: How many, counted from 0, or the seeds themselves.
        out: A folder that stores each run as it goes. A later call does only what it lacks.
            One study at a time may write to it.
        executor: A `concurrent.futures` executor or a Dask client. It is left open.
        steps: The length of each run on a model with an infinite horizon.
        forget, known_rewards, max_return: As for `run`.
        horizon, discount, average: The simulators' objective. A model keeps its own, unless it is
            named in a dictionary or the study has no simulator.
        reward_range, terminates: As for `Agent.for_env` and `Advisor.for_env`.
        baseline, allowed, grid: As for `Advisor.for_env`. A partial's own keywords come first.
        on_failure: What an episode does if its simulator raises or gives a NaN. `"raise"` stops
            the study, `"skip"` plays another in its place, and a number ends it with that reward.
        scheduler: The address of a Dask scheduler, in place of `executor`.
        workers: The number of local processes, by default one a core. With 1, this process.
        checkpoint_seconds: About how long a run goes on before it is stored.
        progress: Whether to show progress on stderr.
    """
    keywords = {name: value for name, value in locals().items() if name in KEYWORDS}
    pace = Pace(checks.number("checkpoint_seconds", checkpoint_seconds, 0))
    check_place(executor, scheduler, workers)
    design = cross(models, algorithms, episodes, seeds, steps, **keywords)
    entries = [entry for entry, _ in design]
    with ExitStack() as stack:
        store = None if out is None else stack.enter_context(StudyFolder.writing(out))
        # Seed by seed, so that a study cut short has seen every algorithm. Equal trials run once.
        runs = {
            (entry.key, seed): _StudyRun(trial, entry, seed, store)
            for seeds in zip_longest(*(entry.seeds for entry in entries))
            for seed, (entry, trial) in zip(seeds, design, strict=True)
            if seed is not None
        }
        # Of an unfinished run only the curves are kept, since all the learners may not fit.
        states = {name: replace(run.checked(), learner=None) for name, run in runs.items()}
        missing = [name for name, run in runs.items() if not run.is_finished(states[name])]
        pool = stack.enter_context(open_executor(executor, scheduler, workers, jobs=len(missing)))
        stack.enter_context(sending_code_of(c for _, trial in design for c in trial.user_code()))
        if store and (changes := store.replace_entries(entries)):
            note(changes)

        units = " and ".join(sorted({f"{entry.unit}s" for entry in entries}))
        total = sum(run.trial.episodes for run in runs.values())
        if done := sum(state.length for state in states.values()):
            note(f"resuming from {out}, which holds {done:,} of the {total:,} {units}")
        update = stack.enter_context(progress_bar(units, total, done)) if progress else int
        for index, state in finish([runs[name] for name in missing], pool, pace):
            if state.error:
                state.error.throw()
            done += state.length - states[missing[index]].length
            states[missing[index]] = replace(state, learner=None)
            update(done)
    return Study(entries, states)


@dataclass(frozen=True)
class _StudyRun:
    """A trial with one seed, as a resumable job."""

    trial: StudyTrial
    entry: Entry
    seed: int
    store: StudyFolder | None

    def __str__(self) -> str:
        return f"{self.entry.algorithm} on {self.entry.model}, seed {self.seed}"

    def checked(self) -> RunState:
        """Return the stored state. A damaged one is dropped, and another simulator's refused."""
        if self.store is None:
            return RunState()
        try:
            state = self.load()
        except UnreadableFileError as error:
            warn(f"{error}; running it again")
            self.store.run_path(self.entry, self.seed).unlink()
            return RunState()
        if has_changed(state.signature, self.trial.signature()):
            raise InputError(
                f"{self}: the simulator plays differently than when this run was stored, "
                "though its code is the same, so something that it reads has changed: undo that, "
                "or name another folder"
            )
        return state

    def load(self) -> RunState:
        return self.store.read_run(self.entry, self.seed) if self.store else RunState()

    def advance(self, state: RunState, alarm: Alarm, threads: int) -> RunState:
        with concerning(str(self)):
            state = self.trial.advance(state, self.seed, alarm, threads)
        if state.error:
            state.error.error.add_note(f"the run was {self}")
        return state

    def save(self, state: RunState) -> None:
        if self.store:
            signed = replace(state, signature=self.trial.signature())
            self.store.write_run(self.entry, self.seed, signed)

    def is_finished(self, state: RunState) -> bool:
        return state.length == self.trial.episodes
