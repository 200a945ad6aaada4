"""Small tasks with continuous states, whose best policies are plain."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

HORIZON = 8


class Slider(gymnasium.Env):
    """A position to bring to 0, by a push of -1, 0 or 1 times 0.25. Each step costs its square.

    It is seen in `unit`s, beside a number that means nothing. With `masked`, a push that would
    leave -1 to 1 is forbidden.
    """

    def __init__(self, push=0.25, unit=1.0, backwards=False, masked=False):
        self.push, self.unit, self.order, self.masked = push, unit, -1 if backwards else 1, masked
        self.observation_space = Box(-np.inf, np.inf, (2,), np.float64)
        self.action_space = Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1)
        return self._seen()

    def step(self, action):
        assert not self.masked or abs(self.x + self.push * action) <= 1
        self.x += self.push * float(action)
        state, info = self._seen()
        return state, -(self.x**2), False, False, info

    def state(self, x, idle=0.0):
        return np.array([x * self.unit, idle])[:: self.order]

    def _seen(self):
        mask = np.abs(self.x + self.push * np.arange(-1, 2)) <= 1
        return self.state(self.x, self.np_random.normal()), {
            "action_mask": mask
        } if self.masked else {}


def limited():
    return gymnasium.wrappers.TimeLimit(Slider(), HORIZON)


def pushes(policy, env=None):
    """At two places on each side, and at 0. The best are 1, 1, 0, -1, -1."""
    env = env or Slider()
    return [policy(env.state(x)) for x in (-0.7, -0.3, 0.0, 0.3, 0.7)]


BEST = [1, 1, 0, -1, -1]
