"""What a task of the benchmark is, and how a policy is scored on it."""

import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from unittest.mock import MagicMock

import gymnasium
import numpy as np

FIRST_SCORING_SEED = 1_000_000


@dataclass
class Task:
    """A simulator and `rule(state, **parameters)`, whose defaults are today's practice."""

    make: Callable
    states: dict
    actions: dict
    horizon: int
    rule: Callable
    tune: dict
    scoring_episodes: int
    limits: dict = field(default_factory=dict)
    """Bounds `(low, high)` on the mean of an `info` quantity, which only limited runs are given."""

    @functools.cached_property
    def env(self):
        return self.make()

    @property
    def defaults(self):
        signature = inspect.signature(self.rule).parameters
        return {name: signature[name].default for name in self.tune}

    def policy(self, parameters):
        """Return the rule with these parameters, as `policy(state, step)`."""
        return lambda state, step: self.rule(state, **parameters)

    def play(self, policy, seeds, env=None):
        """Return a row for each seed: the return, then the mean of each limited quantity."""
        env = env or self.env
        rows = np.zeros((len(seeds), 1 + len(self.limits)))
        for row, seed in zip(rows, seeds, strict=True):
            state, _ = env.reset(seed=int(seed))
            for step in range(self.horizon):
                state, reward, terminated, truncated, info = env.step(policy(state, step))
                row += [reward, *(info[name] for name in self.limits)]
                if terminated or truncated:
                    break
            row[1:] /= step + 1
        return rows

    def score(self, policy):
        """Play `policy` on the scoring seeds, which no learner and no reference is tuned on."""
        first = FIRST_SCORING_SEED
        return self.play(policy, range(first, first + self.scoring_episodes))

    def excess(self, means):
        """Return how far the limited quantities pass their bounds, at worst, as a part of them."""
        over = [-np.inf]
        for mean, (low, high) in zip(means, self.limits.values(), strict=True):
            over += [] if low is None else [(low - mean) / abs(low)]
            over += [] if high is None else [(mean - high) / abs(high)]
        return max(over)


def clip(value, low, high):
    return min(max(value, low), high)


@functools.cache
def load(module, *unused, bare=True):
    """Import a simulator's module, with Gymnasium as `gym` and stand-ins for `unused` packages.

    With `bare`, its parent packages' `__init__` files are not run: they register environments
    with the old Gym, or import learners.
    """
    parts = module.split(".")
    for depth in range(1, len(parts) if bare else 0):
        parent = ".".join(parts[:depth])
        if parent not in sys.modules:
            sys.modules[parent] = importlib.util.module_from_spec(importlib.util.find_spec(parent))
            if depth > 1:
                setattr(
                    sys.modules[parent.rpartition(".")[0]], parts[depth - 1], sys.modules[parent]
                )
    stand_ins = {name: MagicMock() for name in unused}
    stand_ins |= {"gym": gymnasium, "gym.utils": gymnasium.utils}
    stand_ins = {name: fake for name, fake in stand_ins.items() if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        return importlib.import_module(module)
    finally:
        for name in stand_ins:  # a stand-in for JAX that is left behind breaks SciPy
            del sys.modules[name]


def seed_globally(seed):
    """Seed NumPy's global generator, for simulators that draw from it, and return a fresh one."""
    rng = np.random.default_rng(seed)
    np.random.seed(rng.integers(2**31))  # noqa: NPY002
    return rng
