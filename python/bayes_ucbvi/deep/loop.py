"""The training loop that every deep algorithm shares, and its checkpoint."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bayes_ucbvi.deep import simulator
from bayes_ucbvi.deep.agent import Agent
from bayes_ucbvi.deep.learner import Learner
from bayes_ucbvi.deep.result import Result
from bayes_ucbvi.deep.resuming import algorithm_settings as algorithm_settings
from bayes_ucbvi.deep.resuming import check_settings as check_settings
from bayes_ucbvi.deep.spaces import Env
from bayes_ucbvi.files.archive import Record, read_archive, reading, write_archive
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.workers import Pace

_KIND = "deep checkpoint"
PACE = Pace(seconds=5, work_per_overhead=30)


class Run:
    """An agent that learns in an environment, and what has happened so far."""

    def __init__(self, env: Env, agent: Agent, seed: int) -> None:
        self.env = env
        self.agent = agent
        self.seed = seed
        self.learner = Learner(agent, seed)
        self.returns: list[float] = []
        self.ends: list[int] = []
        self.evaluations: list[tuple[int, float]] = []
        self._resets = 0

    def play(self, steps: float = math.inf, episodes: float = math.inf) -> Iterator[bool]:
        """Learn up to these totals. Yield after each step whether it ended an episode.

        Each reset is seeded by its number, so between episodes `env` holds no state that matters.
        """
        env, learner = self.env, self.learner
        first_action = self.agent.spaces.first_action
        while learner.steps < steps and len(self.returns) < episodes:
            entropy = np.random.SeedSequence(self.seed, spawn_key=(self._resets,))
            observation, lives = simulator.reset(env, int(entropy.generate_state(1)[0]))
            self._resets += 1
            learner.begin(observation)
            total, over = 0.0, False
            while not over and learner.steps < steps:
                action, before = learner.explore(observation), lives
                observation, reward, terminated, over, lives = simulator.step(
                    env, first_action + action
                )
                died = learner.algorithm.episodic_life and lives < before
                # A time limit is not termination: the value of what would follow still counts.
                learner.observe(action, reward, observation, terminated or died)
                total += reward
                if over:
                    self.returns.append(total)
                    self.ends.append(learner.steps)
                yield over

    @property
    def steps_since_evaluation(self) -> int:
        return self.learner.steps - (self.evaluations[-1][0] if self.evaluations else 0)

    def evaluate(self, episodes: int, epsilon: float = 0.0) -> None:
        """Record the mean greedy return. This resets `env`, so it belongs between episodes."""
        returns = self.agent.evaluate(self.env, episodes, self.seed, epsilon=epsilon)
        self.evaluations.append((self.learner.steps, float(returns.mean())))

    def result(self) -> Result:
        evaluations = np.array(self.evaluations).reshape(-1, 2)
        return Result(
            agent=self.agent,
            steps=self.learner.steps,
            returns=np.array(self.returns),
            episode_ends=np.array(self.ends, np.int64),
            evaluation_steps=evaluations[:, 0].astype(np.int64),
            evaluation_returns=evaluations[:, 1],
        )

    def settings(self) -> dict[str, Any]:
        """What a checkpoint must agree with to be resumed."""
        described = self.agent.describe()
        del described["algorithm"]
        options = {} if self.env.spec is None else dict(sorted(self.env.spec.kwargs.items()))
        return {
            "environment": str(self.env),
            "environment options": json.dumps(options, default=_comparable, skipkeys=True),
            "time limit": self.env.spec and self.env.spec.max_episode_steps,
            "seed": self.seed,
            **algorithm_settings(self.agent.algorithm),
            **described,
        }

    def to_record(self) -> Record:
        metadata, arrays = self.learner.to_record()
        metadata |= {"settings": self.settings(), "resets": self._resets}
        arrays["returns"] = np.array(self.returns)
        arrays["ends"] = np.array(self.ends, np.int64)
        arrays["evaluations"] = np.array(self.evaluations).reshape(-1, 2)
        return metadata, arrays

    def restore(self, record: Record, path: StrPath) -> None:
        """Go on from a record, which is the checkpoint at `path`."""
        metadata, arrays = record
        check_settings(record, self.settings(), path)
        with reading(path):
            self.learner.restore(metadata, arrays)
            self._resets = int(metadata["resets"])
            self.returns = list(map(float, arrays["returns"]))
            self.ends = list(map(int, arrays["ends"]))
            self.evaluations = [(int(step), float(mean)) for step, mean in arrays["evaluations"]]


def write_checkpoint(path: StrPath, record: Record) -> None:
    write_archive(path, _KIND, *record)


def read_checkpoint(path: StrPath) -> Record:
    return read_archive(path, _KIND)


def _comparable(option: object) -> object:
    """An object's repr may hold its address, which differs from run to run."""
    return option.tolist() if isinstance(option, np.ndarray | np.generic) else type(option).__name__
