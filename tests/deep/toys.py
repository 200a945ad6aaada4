"""Small environments with known answers."""

import gymnasium as gym
import numpy as np

QUIET = {"evaluation_episodes": 0}
SMALL = {"shared_layers": (16,), "head_layers": (), "batch_size": 16, "learning_starts": 8}


class OneState(gym.Env):
    """Pays `rewards` in turn, and ends every `length` steps by termination or by a time limit."""

    def __init__(self, rewards=(1.0,), length=1, terminates=True, actions=1):
        self.observation_space = gym.spaces.Discrete(1)
        self.action_space = gym.spaces.Discrete(actions)
        self.rewards, self.length, self.terminates = rewards, length, terminates
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        self.left = self.length
        return 0, {}

    def step(self, action):
        reward = self.rewards[self.steps % len(self.rewards)]
        self.steps += 1
        self.left -= 1
        over = self.left == 0
        return 0, reward, over and self.terminates, over and not self.terminates, {}


class Guess(gym.Env):
    """Shows one of two observations, and pays 1 for the action of the same number."""

    def __init__(self, space, observations, first_action=0):
        self.observation_space, self.observations = space, observations
        self.action_space = gym.spaces.Discrete(2, start=first_action)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.integers(2))
        return self.observations[self.shown], {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = float(action - self.action_space.start == self.shown)
        return self.observations[self.shown], reward, True, False, {}


class Counter(gym.Env):
    """Its 3x3 image is filled with the number of frames shown so far. Episodes vary in length."""

    def __init__(self):
        self.observation_space = gym.spaces.Box(0, 255, (3, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(2)
        self.shown = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(1, 8)
        return self._show(), {}

    def step(self, action):
        self.left -= 1
        return self._show(), float(self.shown), False, self.left == 0, {}

    def _show(self):
        self.shown += 1
        return np.full((3, 3), self.shown, np.uint8)
