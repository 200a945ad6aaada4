"""One algorithm on one model, and its runs, which are jobs that advance in slices."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.agents import experiment
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.store import History, RunFile
from bayes_ucbvi.workers import Alarm

# A slice lasts a second longer for each of these that it has to send and store.
_BYTES_A_SECOND = 5e6
# The last RESULTS_VERSION that changed what `run` gives. Other changes leave stored runs good.
RUNS_VERSION = 1


@dataclass(frozen=True)
class Trial:
    """All that decides a run's numbers, except the seed."""

    mdp: MDP
    algorithm: Algorithm
    episodes: int  # or steps, where there is no horizon
    known_rewards: bool
    max_return: float | None
    forget: float | None = None
    runs_version: int = RUNS_VERSION

    def key(self, fingerprint: str) -> str:
        """A digest that changes whenever the numbers could, given the model's fingerprint."""
        parts = [
            self.runs_version,
            fingerprint,
            self.algorithm.to_dict(),
            self.algorithm.recipe(),
            self.episodes,
            self.known_rewards,
            self.max_return,
            *([] if self.forget is None else [self.forget]),
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Run:
    """A trial with one seed. `label` is for messages.

    It is kept in `file`, if there is one, and starts afresh whatever that holds unless `begun`.
    """

    trial: Trial
    seed: int
    label: str
    file: RunFile | None
    begun: bool = True

    def load(self) -> History:
        return self.file.read() if self.file and self.begun else History()

    def advance(self, state: History, alarm: Alarm, threads: int) -> History:
        if self.trial.runs_version != RUNS_VERSION:
            raise InputError("a worker has another release of bayes-ucbvi, whose results differ")
        with concerning(self.label):
            result = self._play(state, alarm, threads)
        regret = np.concatenate([state.regret, result.regret])
        returns = np.concatenate([state.returns, result.returns])
        agent = result.agent.to_record() if len(regret) < self.trial.episodes else None
        return History(regret, returns, agent)

    def save(self, state: History) -> None:
        if self.file:
            self.file.write(state)

    def is_finished(self, state: History) -> bool:
        return len(state.regret) == self.trial.episodes

    def _play(self, past: History, alarm: Alarm, threads: int) -> experiment.Result:
        trial = self.trial
        learner: Algorithm | Agent = trial.algorithm
        carried: list[Any] = [*trial.mdp.outcomes, past.regret, past.returns]
        if past.agent:
            carried += past.agent[1].values()
            learner = Agent.from_record(*past.agent, trial.algorithm, threads=threads)
            _ = learner.policy  # it may replay all its data first, which is part of resuming
        seconds = alarm.start(longer=sum(array.nbytes for array in carried) / _BYTES_A_SECOND)
        left, endless = trial.episodes - len(past.regret), trial.mdp.objective.endless
        try:
            return experiment.run(
                trial.mdp,
                learner,
                None if endless else left,
                seed=self.seed,
                steps=left if endless else None,
                forget=trial.forget,
                known_rewards=trial.known_rewards,
                max_return=trial.max_return,
                threads=threads,
                seconds=seconds,
            )
        except experiment.Interrupted:
            raise KeyboardInterrupt from None  # its result is a slice, which means nothing outside
