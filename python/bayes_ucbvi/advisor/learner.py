"""An advisor's changing state: its data, its sources, its trials, and the model that follows."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from bayes_ucbvi.advisor.settings import ScheduleSettings
from bayes_ucbvi.advisor.trials import Trials
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.actor import Actor, Row
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import PlayedEpisode
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics import Source, fit_model

if TYPE_CHECKING:
    from bayes_ucbvi.advisor.equations import KnownEquations
    from bayes_ucbvi.advisor.logged import LoggedData

T = TypeVar("T")

_MAX_UNDER_WAY = 1024  # episodes that are observed in turn


class Purpose(IntEnum):
    """What a stream of seeds is for."""

    SOURCES = 3
    TESTS = 4
    MODELS = 5
    PLANS = 6
    EPISODES = 7
    PAIRS = 8
    TUNING = 9


class Learner:
    """All else follows from these attributes, so a loaded learner goes on as this one would.

    The model that explores is refitted on a schedule. Questions get a model of all the data, and
    never change what is tried next.

    Attributes:
        declared: The problem as the user gave it, with the masks seen since.
        played: The episodes that `learn` has played, or spells with an infinite horizon, those
            that failed among them.
        fitted, planned: The steps behind the exploring model, and behind the plan that `act` uses.
        tuned, tuned_episodes: The steps and episodes behind the model in which a rule is searched.
        history: The episodes of the baseline with known parameters, or with known corrections.
        suggested: The parameters handed out by `act` and `suggest`, to recognise their episodes.
        scales: `(2, variables)`: the mean and spread by which corrections are measured.
        origin: What identifies the simulator that `learn` began on.
        keys: Hashes of the keyed rows of logs that have been observed.
    """

    def __init__(
        self, problem: Problem, seed: int, threads: int, settings: ScheduleSettings | None = None
    ) -> None:
        self.declared, self.seed, self.threads = problem, seed, threads
        self.settings = settings or ScheduleSettings()
        self.sources: tuple[Source, ...] = ()
        self.trials = Trials()
        self.history: list[PlayedEpisode] = []
        self.suggested: list[Floats] = []
        self.played = self.failures = self.fitted = self.planned = 0
        self.tuned = self.tuned_episodes = 0
        self.scales: Floats | None = None
        self.origin: dict[str, Any] | None = None
        self.keys = np.empty((0, 2), np.int64)
        self.log: LoggedData | None = None
        self.equations: KnownEquations | None = None
        self.plans: tuple[object, list[Policy]] = None, []  # that explore, and what they are of
        self.actor: Actor | None = None  # of the plan that `act` uses
        self._data = Transitions.empty(problem.states, problem.actions)
        # Steps and episodes wait here until they are needed, since joining them copies all.
        self._waiting: list[tuple[Any, ...]] = []
        self._finished: list[Transitions] = []
        self._finished_steps = 0
        self._open: list[tuple[int, Row, int]] | None = None  # next step, state and episode
        self._next_episode = 0
        self._answers: dict[Hashable, Any] = {}
        self._models: dict[int, Any] = {}  # by the steps fitted

    def __getstate__(self) -> dict[str, Any]:
        """A copy fits its own models, since the engine's trees cannot be pickled."""
        return vars(self) | {"_answers": {}, "_models": {}}

    @property
    def data(self) -> Transitions:
        if self._finished:
            self._data = self._data.then(*self._finished)
            self._finished, self._finished_steps = [], 0
        if self._waiting:
            step, state, action, reward, after, ended, episode, info = zip(
                *self._waiting, strict=True
            )
            reported = dict(zip(self.declared.limits, np.transpose(info), strict=True))
            later = Transitions.of(
                step, state, action, reward, after, ended, None, episode, reported
            )
            self._data, self._waiting = self._data.then(later, renumber=False), []
        return self._data

    @data.setter
    def data(self, data: Transitions) -> None:
        self._data, self._waiting, self._open = data, [], None
        self._finished, self._finished_steps = [], 0
        self.forget_answers()

    def add_episode(self, episode: Transitions) -> None:
        if self._waiting:
            self.data = self.data
        self._finished.append(episode)
        self._finished_steps, self._open = self._finished_steps + len(episode), None
        self.forget_answers()

    def replace_data(self, data: Transitions) -> None:
        """Take data that need not begin with the steps so far."""
        self.data = data
        self._start_afresh(0)

    def _start_afresh(self, steps: int) -> None:
        """Drop every model and plan. The next are made from the first `steps`."""
        self.fitted = self.planned = self.tuned = steps
        self.actor, self._models, self.plans = None, {}, (None, [])
        self.forget_answers()

    @property
    def steps(self) -> int:
        return len(self._data) + len(self._waiting) + self._finished_steps

    @property
    def episodes(self) -> int:
        return (self.data if self._waiting else self._data).episodes + len(self._finished)

    @property
    def problem(self) -> Problem:
        """The declared problem, with its counts' ranges widened to what has been seen."""

        def widened() -> Problem:
            held = self.data, *(source.data for source in self.sources)
            return self.declared.extended(
                np.vstack([rows for data in held for rows in (data.state, data.next_state)])
            )

        return self.remembered("problem", widened)

    @property
    def is_log(self) -> bool:
        """Whether a log is all that it knows, so that it is judged by the log's practice."""
        return self.log is not None and self.steps == len(self.log.transitions)

    def row_of(self, state: Any) -> Row:
        """Return a state's row. A count may be past its range if the simulator's has been."""
        try:
            return self.declared.states.row(state)
        except InputError:
            return self.problem.states.row(state)

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Return `answer()`, which is asked only once until something new is observed."""
        if question not in self._answers:
            self._answers[question] = answer()
        found: T = self._answers[question]
        return found

    def forget_answers(self) -> None:
        self._answers = {}

    def seed_for(self, purpose: Purpose, *parts: int) -> int:
        entropy = [self.seed, int(purpose), *parts]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0]) or 1

    def observe(self, transition: tuple[int, Row, Row, float, Row, bool], info: Row) -> int:
        """Add one step, and return its episode's number.

        Several episodes may be under way. A step continues the one that had reached its state.
        """
        step, state, _, _, after, terminated = transition
        waiting = self._under_way()
        found = [entry for entry in waiting if entry[0] == step]
        found = [entry for entry in found if entry[1] == state] or found
        if not found and step and self.declared.objective.infinite:
            found = waiting[-1:]
        if found:
            episode = found[0][2]
            waiting.remove(found[0])
        else:
            episode, self._next_episode = self._next_episode, self._next_episode + 1
        if not terminated and step + 1 < self.declared.horizon:
            waiting.append((step + 1, after, episode))
            del waiting[:-_MAX_UNDER_WAY]
        self._waiting.append((*transition, episode, info))
        self.forget_answers()
        return episode

    def note_masks(self, seen: list[tuple[Row, Flags]]) -> None:
        if (masks := self.declared.masks.plus(seen)) is not self.declared.masks:
            self.declared = replace(self.declared, masks=masks)
            self.forget_answers()

    def borrow(self, source: Source) -> None:
        self.sources += (source,)
        self._start_afresh(self.steps)

    def model(self, steps: int) -> Any:
        """Return the model of the first `steps`, or None if there is nothing to fit."""
        problem, data = self.problem, self.data.take(slice(steps))
        if self.equations is not None:
            return self.equations.model(problem, problem.evidence(data))
        states, model = self._models.get(steps, (None, None))
        if states != problem.states and (steps or self.sources):
            seed = self.seed_for(Purpose.MODELS)
            model = fit_model(problem, data, self.sources, seed, self.settings.model)
            kept = {n: held for n, held in self._models.items() if n in (self.fitted, self.tuned)}
            self._models = kept | {steps: (problem.states, model)}
        return model

    def _under_way(self) -> list[tuple[int, Row, int]]:
        if self._open is None:
            data = self.data
            last = len(data) - 1 - np.unique(data.episode[::-1], return_index=True)[1]
            last = last[~data.terminated[last] & (data.step[last] + 1 < self.declared.horizon)]
            self._open = [
                (int(data.step[i]) + 1, tuple(data.next_state[i].tolist()), int(data.episode[i]))
                for i in np.sort(last)[-_MAX_UNDER_WAY:]
            ]
            self._next_episode = int(data.episode.max(initial=-1)) + 1
        return self._open
