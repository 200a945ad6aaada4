"""DeepSea, the test of deep exploration from Osband et al.'s Behaviour Suite."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError

_LARGEST = 1000
_COST_OF_GOING_RIGHT_ALL_THE_WAY = 0.01

Observation = NDArray[np.float32]


class DeepSea(gym.Env[Observation, int]):
    """A diver sinks one row a step from the top left of a square, moving left or right.

    Which action goes right is a random bit for each position, fixed by `seed`. Right costs
    `0.01 / size`, and in the last column it pays 1, so one policy in `2 ** size` earns 0.99. An
    observation is the square with a 1 at the diver, and all zeros once the episode is over.
    """

    def __init__(self, size: int, seed: int = 0) -> None:
        self.size = checks.integer("size", size, 1, _LARGEST)
        self._seed = checks.seed(seed)
        # Not the stream of an agent that has the same seed.
        self._right = np.random.default_rng((self._seed, self.size)).integers(2, size=(size, size))
        self._row, self._column = self.size, 0
        self.observation_space = gym.spaces.Box(0, 1, (size, size), np.float32)
        self.action_space = gym.spaces.Discrete(2)  # type: ignore[assignment]

    def __str__(self) -> str:
        return f"DeepSea({self.size}, seed={self._seed})"

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Any]:
        super().reset(seed=seed)
        self._row = self._column = 0
        return self._observation(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._row == self.size:
            raise gym.error.ResetNeeded("the episode is over, or has not begun: call reset()")
        if action not in (0, 1):
            raise InputError(f"action must be 0 or 1, not {action!r}")
        reward = 0.0
        if action == self._right[self._row, self._column]:
            reward = (self._column == self.size - 1) - _COST_OF_GOING_RIGHT_ALL_THE_WAY / self.size
            self._column = min(self._column + 1, self.size - 1)
        else:
            self._column = max(self._column - 1, 0)
        self._row += 1
        return self._observation(), reward, self._row == self.size, False, {}

    @staticmethod
    def solved_at(returns: ArrayLike) -> int | None:
        """Return the first count of episodes of which under 90% missed the treasure, if any."""
        found = np.cumsum(np.asarray(returns) > 0.5)
        solved = np.flatnonzero(10 * found > np.arange(1, len(found) + 1))
        return int(solved[0]) + 1 if len(solved) else None

    def _observation(self) -> Observation:
        observation = np.zeros((self.size, self.size), np.float32)
        if self._row < self.size:
            observation[self._row, self._column] = 1
        return observation
