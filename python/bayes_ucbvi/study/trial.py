"""A tabular algorithm on a model, which the engine plays, with exact regret."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.agents import experiment
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.store import History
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

    def settings(self) -> dict[str, Any]:
        return {
            "algorithm": self.algorithm.to_dict(),
            **self.mdp.objective.to_record(),
            "known_rewards": self.known_rewards,
            "max_return": self.max_return,
            **({} if self.forget is None else {"forget": self.forget}),
        }

    def advance(self, past: History, seed: int, alarm: Alarm, threads: int) -> History:
        if self.runs_version != RUNS_VERSION:
            raise InputError("a worker has another release of bayes-ucbvi, whose results differ")
        result = self._play(past, seed, alarm, threads)
        regret = np.concatenate([past.regret, result.regret])
        returns = np.concatenate([past.returns, result.returns])
        agent = result.agent.to_record() if len(regret) < self.episodes else None
        return History(regret, returns, agent)

    def _play(self, past: History, seed: int, alarm: Alarm, threads: int) -> experiment.Result:
        learner: Algorithm | Agent = self.algorithm
        carried: list[Any] = [*self.mdp.outcomes, past.regret, past.returns]
        if past.agent:
            carried += past.agent[1].values()
            learner = Agent.from_record(*past.agent, self.algorithm, threads=threads)
            _ = learner.policy  # it may replay all its data first, which is part of resuming
        seconds = alarm.start(longer=sum(array.nbytes for array in carried) / _BYTES_A_SECOND)
        left, infinite = self.episodes - len(past.regret), self.mdp.objective.infinite
        try:
            return experiment.run(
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
