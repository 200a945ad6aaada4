"""Trials: all that decides the numbers of a run, except its seed."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_ucbvi.agents import experiment
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.agents.custom import Custom
from bayes_ucbvi.base import _core
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.simulators import OnFailure
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.learners import LearnerAdapter, Session, Start, TabularLearner, described
from bayes_ucbvi.study.simulators import SimulatorSource
from bayes_ucbvi.study.store import RunState
from bayes_ucbvi.workers import Alarm
from bayes_ucbvi.workers.transport import Caught

# The last RESULTS_VERSION that changed what `run` gives for an unchanged recipe.
RUNS_VERSION = 1
# A slice lasts a second longer for each of these that it has to send and store.
_BYTES_A_SECOND = 5e6
# A slice on a simulator looks at the clock each time that it has grown by this share.
_BETWEEN_LOOKS = 0.1


class StudyTrial(ABC):
    """One algorithm on one model. `episodes` counts steps where the horizon is infinite.

    A suite's learner may be given to `compare` as a trial: a dataclass with a `model` to fill in.
    """

    episodes: int

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Return what is run, as JSON."""

    @abstractmethod
    def key(self, fingerprint: str) -> str:
        """Return a digest that changes whenever the numbers could, given the model's own."""

    @abstractmethod
    def advance(self, past: RunState, seed: int, alarm: Alarm, threads: int) -> RunState:
        """Go on with a run until the alarm rings or the run ends."""

    def user_code(self) -> Iterable[object]:
        """Return the user's functions and classes that a worker needs."""
        return ()

    def signature(self) -> list[float] | None:
        """Return what the replay check finds, if the trial is on a simulator."""
        return None


def trial_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class ModelTrial(StudyTrial):
    """A tabular algorithm on a model, which the engine plays, with exact regret."""

    mdp: MDP
    algorithm: Algorithm
    episodes: int
    known_rewards: bool
    max_return: float | None
    forget: float | None = None
    version: int = RUNS_VERSION

    def settings(self) -> dict[str, Any]:
        return {
            "algorithm": self.algorithm.to_dict(),
            **self.mdp.objective.to_record(),
            "known_rewards": self.known_rewards,
            "max_return": self.max_return,
            **({} if self.forget is None else {"forget": self.forget}),
        }

    def key(self, fingerprint: str) -> str:
        algorithm = self.algorithm.to_dict(), self.algorithm.recipe()
        told = self.known_rewards, self.max_return, *([] if self.forget is None else [self.forget])
        return trial_key(self.version, fingerprint, *algorithm, self.episodes, *told)

    def user_code(self) -> Iterable[object]:
        return [self.algorithm.backup] if isinstance(self.algorithm, Custom) else []

    def advance(self, past: RunState, seed: int, alarm: Alarm, threads: int) -> RunState:
        _require_version(self.version, RUNS_VERSION)
        learner: Algorithm | Agent = self.algorithm
        carried: list[Any] = [*self.mdp.outcomes, past.regret, past.returns]
        if past.learner:
            metadata, arrays = past.learner[1]
            carried += arrays.values()
            learner = Agent.from_record(metadata, arrays, self.algorithm, threads=threads)
            _ = learner.policy  # it may replay all its data first, which is part of resuming
        seconds = alarm.start(longer=sum(array.nbytes for array in carried) / _BYTES_A_SECOND)
        left, infinite = self.episodes - past.length, self.mdp.objective.infinite
        try:
            result = experiment.run(
                self.mdp,
                learner,
                None if infinite else left,
                seed=seed,
                steps=left if infinite else None,
                forget=self.forget,
                known_rewards=self.known_rewards,
                max_return=self.max_return,
                threads=threads,
                seconds=seconds,
            )
        except experiment.Interrupted:
            raise KeyboardInterrupt from None  # its result is a slice, which means nothing outside
        state = _extended(past, result.regret, result.returns)
        unfinished = state.length < self.episodes
        return replace(state, learner=("agent", result.agent.to_record())) if unfinished else state


@dataclass(frozen=True)
class SimulatorTrial(StudyTrial):
    """A learner of any kind, played through `reset` and `step`. `mdp` is the truth, if known."""

    simulator: SimulatorSource
    mdp: MDP | None
    learner: LearnerAdapter
    episodes: int
    on_failure: OnFailure = "raise"
    version: int = _core.RESULTS_VERSION

    def settings(self) -> dict[str, Any]:
        return {
            "algorithm": self.learner.describe(),
            **({"regret": "sampled"} if self.mdp else {"simulator": self.simulator.name}),
            **self.simulator.objective.to_record(),
            "known_rewards": False,
            "max_return": None,
            **described(self.learner.keywords),
            # Stopping and skipping give the same numbers, so either goes on with the other's runs.
            **({} if isinstance(self.on_failure, str) else {"on_failure": self.on_failure}),
        }

    def key(self, fingerprint: str) -> str:
        tabular = isinstance(self.learner, TabularLearner)
        recipe = self.learner.algorithm.recipe() if tabular else None
        nameless = self.settings() | {"simulator": None}
        return trial_key("simulated", self.version, fingerprint, nameless, recipe, self.episodes)

    def user_code(self) -> Iterable[object]:
        algorithm = self.learner.algorithm
        own = algorithm.backup if isinstance(algorithm, Custom) else algorithm
        return self.simulator.code, own, *self.learner.keywords.values()

    def signature(self) -> list[float] | None:
        return None if self.mdp else self.simulator.signature

    def check(self) -> None:
        """Refuse a learner that cannot take this simulator, before any run starts."""
        from bayes_ucbvi.study.scoring import ScoredEnv

        objective = self.simulator.objective
        with self.simulator.opened() as env:
            self.learner.check(Start(ScoredEnv(env, objective), objective, seed=0, threads=1))

    def advance(self, past: RunState, seed: int, alarm: Alarm, threads: int) -> RunState:
        """A slice ends just before a reset, where a simulator holds nothing that matters."""
        from bayes_ucbvi.study.scoring import ScoredEnv, action_gaps

        _require_version(self.version, _core.RESULTS_VERSION)
        objective, left = self.simulator.objective, self.episodes - past.length
        gaps = action_gaps(self.mdp, threads) if self.mdp else None
        with self.simulator.opened() as simulator:
            env = ScoredEnv(simulator, objective, gaps, self.on_failure, past.failures)
            start = Start(env, objective, seed, threads, past.learner and past.learner[1])
            with self.learner.session(start) as session:
                alarm.start()
                error = self._play(env, session, left, alarm)
                unfinished = len(env.returns) < left
                learner = (self.learner.archive_kind, session.to_record()) if unfinished else None
        state = _extended(past, env.regret, env.returns)
        return replace(state, learner=learner, failures=env.failures, error=error)

    def _play(self, env: Any, session: Session, left: int, alarm: Alarm) -> Caught | None:
        """Play one slice, and return any failure that stops the study."""
        from bayes_ucbvi.study.scoring import Paused

        infinite = self.simulator.objective.infinite
        if infinite and session.can_pause:
            env.should_pause = alarm.rang
        while (done := len(env.returns)) < left and (infinite or not done or not alarm.rang()):
            try:
                session.play(min(left - done, left if infinite else 1 + int(_BETWEEN_LOOKS * done)))
            except Paused:
                break
            except Exception as error:
                if not env.has_failed:
                    raise
                if advice := env.reason_to_stop():
                    error.add_note(advice)
                    return Caught(error)
        return None


def _extended(past: RunState, regret: Any, returns: Any) -> RunState:
    return RunState(np.concatenate([past.regret, regret]), np.concatenate([past.returns, returns]))


def _require_version(callers: int, own: int) -> None:
    if callers != own:
        raise InputError("a worker has another release of bayes-ucbvi, whose results differ")
