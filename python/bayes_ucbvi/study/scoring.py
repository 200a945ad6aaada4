"""One scorer for every kind of learner, between it and the simulator."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from bayes_ucbvi.agents.regret import step_regrets
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import solve

Loss = Callable[[int, int, int], float]
"""What an action loses against the best, from the step, the state and the action."""


class PausedError(Exception):
    """A run was stopped just before a reset."""


class Scored(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Ends episodes at the horizon, and lists each one's return, and its regret if there is a
    `loss`. With no horizon, it lists each step's. `pause()` is asked before each reset.
    """

    def __init__(self, env: Any, objective: Objective, loss: Loss | None = None) -> None:
        super().__init__(env if isinstance(env, gymnasium.Env) else _AsGymnasium(env))
        self.returns: list[float] = []
        self.regret: list[float] = []
        self.pause: Callable[[], bool] = bool
        self._objective, self._loss = objective, loss
        self._state: Any = None
        self._step, self._earned, self._lost = 0, 0.0, 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if self.returns and self.pause():
            raise PausedError
        start = self.env.reset(seed=seed, **{} if options is None else {"options": options})
        self._state, info = _answer(start, "reset", "state, info")
        self._step, self._earned, self._lost = 0, 0.0, 0.0
        return self._state, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Any]:
        state, reward, terminated, truncated, info = _answer(
            self.env.step(action), "step", "state, reward, terminated, truncated, info"
        )
        aim = self._objective
        weight = 1.0 if aim.infinite else aim.discount**self._step
        self._earned += weight * _number(reward)
        if self._loss:
            self._lost += weight * self._loss(self._step, self._state, action)
        self._state, self._step = state, self._step + 1
        truncated = truncated or self._step == aim.horizon
        if terminated or truncated or aim.infinite:
            self.returns.append(self._earned)
            if self._loss:
                self.regret.append(self._lost)
            self._earned = self._lost = 0.0
        return state, reward, terminated, truncated, info


def losses(mdp: MDP, threads: int) -> Loss:
    """V* less Q*. Over an episode, its expected sum is the regret of whatever chose the actions."""
    best = solve(mdp, threads)
    gaps = step_regrets(mdp, best, threads) if mdp.objective.infinite else None

    def loss(step: int, state: int, action: int) -> float:
        if not mdp.available[state, action]:  # the model's simulator then takes its first
            action = int(mdp.available[state].argmax())
        if gaps is not None:
            return float(gaps[state, action])
        q = best.q_values[step, state]
        return float(q.max() - q[action])

    return loss


class _AsGymnasium(gymnasium.Env[Any, Any]):
    """A simulator that has Gymnasium's methods and spaces, but not its base class."""

    def __init__(self, simulator: Any) -> None:
        self._simulator = simulator
        self.observation_space = simulator.observation_space
        self.action_space = simulator.action_space

    def reset(self, **keywords: Any) -> Any:
        return self._simulator.reset(**keywords)

    def step(self, action: Any) -> Any:
        return self._simulator.step(action)


def _answer(answer: Any, method: str, parts: str) -> tuple[Any, ...]:
    if not isinstance(answer, tuple) or len(answer) != parts.count(",") + 1:
        raise InputError(f"the simulator's {method} must return ({parts}), not {answer!r}")
    return answer


def _number(reward: Any) -> float:
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise InputError(f"the simulator's reward must be a number, not {reward!r}") from None
