"""One algorithm on one model, and its runs, which advance in slices."""

import hashlib
import json
import time
from dataclasses import dataclass, replace

import numpy as np

from bayes_ucbvi import _core, experiment
from bayes_ucbvi.agent import Agent
from bayes_ucbvi.algorithms import Algorithm
from bayes_ucbvi.mdp import MDP
from bayes_ucbvi.study.store import History

# A slice lasts a second longer for each of these that it has to send and store.
_BYTES_A_SECOND = 5e6


@dataclass(frozen=True)
class Trial:
    """All that decides a run's numbers, except the seed."""

    mdp: MDP
    algorithm: Algorithm
    episodes: int
    known_rewards: bool
    max_return: float | None

    def key(self, fingerprint: str) -> str:
        """A digest that changes whenever the numbers could, given the model's fingerprint."""
        parts = [
            _core.RESULTS_VERSION,
            fingerprint,
            self.algorithm.to_dict(),
            self.episodes,
            self.known_rewards,
            self.max_return,
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Run:
    """A trial with one seed, as far as it has come. `label` names it in messages."""

    label: str
    trial: Trial
    seed: int
    history: History

    def finished(self) -> bool:
        return len(self.history.regret) == self.trial.episodes


class _OutOfTime(KeyboardInterrupt):
    """Ends a slice as Ctrl-C would, between two episodes."""


def advance(run: Run, seconds: float, threads: int) -> Run:
    """Go on with `run` until it is finished, or for about `seconds`."""
    trial, past = run.trial, run.history
    carried = [*trial.mdp.outcomes, past.regret, past.returns]
    carried += past.agent[1].values() if past.agent else []
    deadline = time.monotonic() + seconds + sum(a.nbytes for a in carried) / _BYTES_A_SECOND

    def watch_clock(done: int) -> None:
        if done > 0 and time.monotonic() >= deadline:
            raise _OutOfTime

    try:
        result = experiment.run(
            trial.mdp,
            Agent.from_record(*past.agent, trial.algorithm) if past.agent else trial.algorithm,
            trial.episodes - len(past.regret),
            seed=run.seed,
            known_rewards=trial.known_rewards,
            max_return=trial.max_return,
            threads=threads,
            progress=watch_clock,
        )
    except experiment.Interrupted as stop:
        if not isinstance(stop.__context__, _OutOfTime):
            raise
        result = stop.result
    except ValueError as error:
        raise ValueError(f"{run.label}: {error}") from error
    regret = np.concatenate([past.regret, result.regret])
    returns = np.concatenate([past.returns, result.returns])
    agent = result.agent.to_record() if len(regret) < trial.episodes else None
    return replace(run, history=History(regret, returns, agent))
