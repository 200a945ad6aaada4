"""A trial that is played through `reset` and `step`, by a learner of any kind."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.base import _core
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.learners import Learner, Start, Tabular, described
from bayes_ucbvi.study.simulators import Simulator
from bayes_ucbvi.study.store import History
from bayes_ucbvi.workers import Alarm

# A slice looks at the clock each time that it has grown by this share.
_BETWEEN_LOOKS = 0.1


@dataclass(frozen=True)
class SimulatedTrial:
    """All that decides a run's numbers, except the seed. `mdp` is the simulator's, if known."""

    simulator: Simulator
    mdp: MDP | None
    learner: Learner
    episodes: int  # or steps, where there is no horizon
    results_version: int = _core.RESULTS_VERSION

    def settings(self) -> dict[str, Any]:
        return {
            "algorithm": self.learner.describe(),
            **({"regret": "sampled"} if self.mdp else {"simulator": self.simulator.name}),
            **self.simulator.objective.to_record(),
            "known_rewards": False,
            "max_return": None,
            **described(self.learner.keywords),
        }

    def key(self, fingerprint: str, settings: dict[str, Any]) -> str:
        """A digest that changes whenever the numbers could, given the simulator's fingerprint."""
        recipe = self.learner.algorithm.recipe() if isinstance(self.learner, Tabular) else None
        nameless = {name: value for name, value in settings.items() if name != "simulator"}
        parts = ["simulated", self.results_version, fingerprint, nameless, recipe, self.episodes]
        text = json.dumps(parts, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24]

    def check(self) -> None:
        """Refuse a learner that cannot take this simulator, before any run starts."""
        from bayes_ucbvi.study.scoring import Scored

        objective = self.simulator.objective
        with self.simulator.opened() as env:
            self.learner.check(Start(Scored(env, objective), objective, seed=0, threads=1))

    def advance(self, past: History, seed: int, alarm: Alarm, threads: int) -> History:
        """A slice ends just before a reset, where a simulator holds nothing that matters."""
        from bayes_ucbvi.study.scoring import PausedError, Scored, losses

        if self.results_version != _core.RESULTS_VERSION:
            raise InputError("a worker has another release of bayes-ucbvi, whose results differ")
        objective, left = self.simulator.objective, self.episodes - past.length
        with self.simulator.opened() as simulator:
            env = Scored(simulator, objective, losses(self.mdp, threads) if self.mdp else None)
            with self.learner.playing(Start(env, objective, seed, threads, past.agent)) as playing:
                alarm.start()
                if objective.infinite:
                    env.pause = lambda: playing.pauses and alarm.rang()
                    with suppress(PausedError):
                        playing.play(left)
                else:
                    playing.play(1)
                    while (done := len(env.returns)) < left and not alarm.rang():
                        playing.play(min(left - done, 1 + int(_BETWEEN_LOOKS * done)))
                record = playing.to_record() if len(env.returns) < left else None
        regret = np.concatenate([past.regret, env.regret])
        return History(
            regret, np.concatenate([past.returns, env.returns]), record, self.learner.FORMAT
        )
