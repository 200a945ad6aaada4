"""The training loop that every deep algorithm shares."""

import copy
import math
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from bayes_ucbvi.core.rollout import Step, interact, interact_vector
from bayes_ucbvi.core.simulators import is_vector, unpacked
from bayes_ucbvi.core.variables import NotFiniteError
from bayes_ucbvi.deep.agent import DeepAgent
from bayes_ucbvi.deep.learner import DeepQLearner, DivergedError, EpisodeState
from bayes_ucbvi.deep.result import TrainingResult
from bayes_ucbvi.files.archive import Record

# The replay holds runs of consecutive steps, so each member of a vector hands over this many.
_SEGMENT_STEPS = 32


class TrainingRun:
    """An agent that learns in an environment or a vector of them, and what has happened so far."""

    def __init__(self, env: Any, agent: DeepAgent, seed: int) -> None:
        self.env = env
        self.agent = agent
        self.seed = seed
        self.learner = DeepQLearner(agent, seed)
        self.returns: list[float] = []
        self.ends: list[int] = []
        self.evaluations: list[tuple[int, float]] = []
        self._resets = 0

    def play(self, steps: float = math.inf, episodes: float = math.inf) -> Iterator[bool]:
        """Learn up to these totals. Yield after each step whether no episode is under way.

        Each reset is seeded by its number, so between episodes `env` holds no state that matters.
        """
        while self.learner.steps < steps and (left := episodes - len(self.returns)) > 0:
            try:
                for between in self._round(left) if is_vector(self.env) else self._episode():
                    yield between
                    if self.learner.steps >= steps:
                        return
            except NotFiniteError as error:
                raise DivergedError(
                    "the reward, and so the loss,", self.learner.steps + 1
                ) from error

    @property
    def steps_since_evaluation(self) -> int:
        return self.learner.steps - (self.evaluations[-1][0] if self.evaluations else 0)

    def evaluate(self, episodes: int, epsilon: float = 0.0) -> None:
        """Record the mean greedy return. This resets `env`, so it belongs between episodes."""
        returns = self.agent.evaluate(self.env, episodes, self.seed, epsilon=epsilon)
        self.evaluations.append((self.learner.steps, float(returns.mean())))

    def result(self) -> TrainingResult:
        evaluations = np.array(self.evaluations).reshape(-1, 2)
        return TrainingResult(
            agent=self.agent,
            steps=self.learner.steps,
            returns=np.array(self.returns),
            episode_ends=np.array(self.ends, np.int64),
            evaluation_steps=evaluations[:, 0].astype(np.int64),
            evaluation_returns=evaluations[:, 1],
        )

    def to_record(self) -> Record:
        metadata, arrays = self.learner.to_record()
        arrays["returns"] = np.array(self.returns)
        arrays["ends"] = np.array(self.ends, np.int64)
        arrays["evaluations"] = np.array(self.evaluations).reshape(-1, 2)
        return metadata | {"resets": self._resets}, arrays

    def restore(self, record: Record) -> None:
        metadata, arrays = record
        self.learner.restore(metadata, arrays)
        self._resets = int(metadata["resets"])
        self.returns = list(map(float, arrays["returns"]))
        self.ends = list(map(int, arrays["ends"]))
        self.evaluations = [(int(step), float(mean)) for step, mean in arrays["evaluations"]]

    def _episode(self) -> Iterator[bool]:
        learner, episode = self.learner, EpisodeState(head=0)

        def reset(seed: int) -> Any:
            nonlocal episode
            # First, so that a run which is stopped at a reset is left as it was.
            observation, info = unpacked(self.env.reset(seed=seed), "reset", "state, info")
            self._resets, episode = self._resets + 1, learner.new_episode()
            episode.lives = info.get("lives", 0) if learner.algorithm.episodic_life else 0
            return observation, info

        def act(step: int, observation: Any, mask: Any) -> int:
            if step == 0:
                learner.begin(observation, mask)
            return learner.explore(episode, observation, mask)

        env = SimpleNamespace(env=self.env, reset=reset, step=self.env.step)
        for step in interact(env, act, math.inf, self._reset_seed()):
            yield self._learn(episode, step)

    def _round(self, most: float) -> Iterator[bool]:
        """Play one episode on each member of the vector, or on `most` of them."""
        learner, members = self.learner, range(int(min(most, self.env.num_envs)))
        episodes = [learner.new_episode() for _ in members]
        segments: list[list[Step]] = [[] for _ in members]
        starts, live = {}, len(members)

        def act(member: int, step: int, observation: Any, mask: Any) -> int:
            if not segments[member]:
                starts[member] = copy.deepcopy((observation, mask))
            return learner.explore(episodes[member], observation, mask)

        acts, seeds = [partial(act, i) for i in members], [self._reset_seed(i) for i in members]
        self._resets += len(members)
        for i, step in interact_vector(self.env, acts, self.agent.spaces.idle, math.inf, seeds):
            segments[i].append(copy.deepcopy(step))
            if step.terminated or step.truncated or len(segments[i]) == _SEGMENT_STEPS:
                learner.begin(*starts[i])
                for stored in segments[i]:
                    live -= self._learn(episodes[i], stored)
                    yield not live
                segments[i].clear()

    def _learn(self, episode: EpisodeState, step: Step) -> bool:
        """Learn from a step, and return whether it ended its episode."""
        self.learner.observe(episode, step)
        if over := step.terminated or step.truncated:
            self.returns.append(episode.total)
            self.ends.append(self.learner.steps)
        return over

    def _reset_seed(self, ahead: int = 0) -> int:
        entropy = np.random.SeedSequence(self.seed, spawn_key=(self._resets + ahead,))
        return int(entropy.generate_state(1)[0])
