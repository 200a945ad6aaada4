"""One algorithm on one model, and its runs, which advance in slices."""

import hashlib
import json
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.agents import experiment
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.base import _core
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.store import History

# A slice lasts a second longer for each of these that it has to send and store.
_BYTES_A_SECOND = 5e6
# And at least this many times as long as its start, in which an agent may replay all its data.
_STARTS_A_SLICE = 10


@dataclass(frozen=True)
class Trial:
    """All that decides a run's numbers, except the seed."""

    mdp: MDP
    algorithm: Algorithm
    episodes: int
    known_rewards: bool
    max_return: float | None
    results_version: int = _core.RESULTS_VERSION

    def key(self, fingerprint: str) -> str:
        """A digest that changes whenever the numbers could, given the model's fingerprint."""
        parts = [
            self.results_version,
            fingerprint,
            self.algorithm.to_dict(),
            self.algorithm.recipe(),
            self.episodes,
            self.known_rewards,
            self.max_return,
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


class _Alarm:
    """A progress callback that interrupts `run`, which then gives back its whole episodes."""

    def __init__(self, seconds: float, starts: float) -> None:
        self._began, self._seconds, self._starts = time.monotonic(), seconds, starts
        self._length: float | None = None
        self.rang = False

    def __call__(self, done: int) -> None:
        if done == 0:
            return
        elapsed = time.monotonic() - self._began
        if self._length is None:
            self._length = max(self._seconds, self._starts * elapsed)
        if elapsed >= self._length:
            self.rang = True
            raise KeyboardInterrupt


def advance(
    past: History, trial: Trial, seed: int, label: str, *, seconds: float, threads: int
) -> History:
    """Go on with a run until it is finished, or for about `seconds`. `label` is for messages."""
    if trial.results_version != _core.RESULTS_VERSION:
        raise InputError("a worker has another release of bayes-ucbvi, whose results differ")
    carried: list[Any] = [*trial.mdp.outcomes, past.regret, past.returns]
    carried += past.agent[1].values() if past.agent else []
    sending = sum(array.nbytes for array in carried) / _BYTES_A_SECOND
    alarm = _Alarm(seconds + sending, _STARTS_A_SLICE) if seconds else _Alarm(0, 0)
    try:
        result = experiment.run(
            trial.mdp,
            Agent.from_record(*past.agent, trial.algorithm) if past.agent else trial.algorithm,
            trial.episodes - len(past.regret),
            seed=seed,
            known_rewards=trial.known_rewards,
            max_return=trial.max_return,
            threads=threads,
            progress=alarm,
        )
    except experiment.Interrupted as stop:
        if not alarm.rang:
            raise KeyboardInterrupt from None
        result = stop.result
    except ValueError as error:
        raise InputError(f"{label}: {error}") from error
    regret = np.concatenate([past.regret, result.regret])
    returns = np.concatenate([past.returns, result.returns])
    agent = result.agent.to_record() if len(regret) < trial.episodes else None
    return History(regret, returns, agent)
