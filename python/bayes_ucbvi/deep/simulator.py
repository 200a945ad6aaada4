"""The calls into an environment. What fails in them, or in its replies, is its own fault."""

from typing import Any

from bayes_ucbvi.base.errors import users_code
from bayes_ucbvi.deep.spaces import Env


def reset(env: Env, seed: int) -> tuple[Any, Any]:
    """The first observation, and the lives left, which are 0 where there are none to count."""
    with users_code("the simulator's reset"):
        observation, info = env.reset(seed=seed)
        return observation, info.get("lives", 0) if info else 0


def step(env: Env, action: int) -> tuple[Any, float, bool, bool, Any]:
    """The observation, the reward, whether it terminated, whether it is over, and the lives."""
    with users_code("the simulator's step"):
        observation, reward, terminated, truncated, info = env.step(action)
        lives = info.get("lives", 0) if info else 0
        return observation, float(reward), bool(terminated), bool(terminated or truncated), lives
