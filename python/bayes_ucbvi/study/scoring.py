"""The wrapper between any kind of learner and its simulator, which scores and counts episodes."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from bayes_ucbvi.agents.regret import step_regrets
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.replay_check import checksum
from bayes_ucbvi.core.simulators import OnFailure, call, read_flag, read_number, unpacked
from bayes_ucbvi.core.variables import NotFiniteError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import solve

Gap = Callable[[int, Any, Any], float]
"""What an action loses against the best, from the step, the state and the action."""

_MAX_FAILURES_IN_A_ROW = 20


class Paused(BaseException):
    """A run was stopped just before a reset. No learner takes this for a failed episode."""


class ScoredEnv(gymnasium.Env[Any, Any]):
    """A simulator, which need not be a `gymnasium.Env`, whose episodes end at the horizon.

    Attributes:
        returns: Each episode's or, with an infinite horizon, each step's reward.
        regret: The sum of each one's gaps, if those are known.
        failures: The episodes that failed. Each changes the seeds of all later resets.
        has_failed: Whether the last call raised the error of a failed episode.
        should_pause: Asked before each reset but the first.
    """

    def __init__(
        self,
        env: Any,
        objective: Objective,
        gap: Gap | None = None,
        on_failure: OnFailure = "raise",
        failures: int = 0,
    ) -> None:
        self.env = env
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.returns: list[float] = []
        self.regret: list[float] = []
        self.failures, self.has_failed = failures, False
        self.should_pause: Callable[[], bool] = bool
        self._objective, self._gap, self._on_failure = objective, gap, on_failure
        self._state: Any = None
        self._step, self._earned, self._lost, self._in_a_row = 0, 0.0, 0.0, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if self.returns and self.should_pause():
            raise Paused
        if self.failures:
            seed = np.random.SeedSequence([seed or 0, self.failures]).generate_state(1).item()
        self._state, self.has_failed = None, False
        self._step, self._earned, self._lost = 0, 0.0, 0.0
        try:
            answer = call("the simulator", self.env.reset, seed=seed)
            state, info = unpacked(answer, "reset", "state, info")
            self._state = _finite(state)
        except Exception as error:
            self._count(error)
            raise
        return state, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        aim = self._objective
        try:
            state, reward, terminated, truncated, info = self._checked_step(action)
        except Exception as error:
            self._count(error)
            if isinstance(self._on_failure, str) or not self.has_failed or self.reason_to_stop():
                raise
            state, reward, info, self.has_failed = self._state, self._on_failure, {}, False
            terminated, truncated = not aim.average, aim.average
        else:
            if terminated or truncated or aim.infinite:
                self._in_a_row = 0
        weight = 1.0 if aim.infinite else aim.discount**self._step
        self._earned += weight * reward
        if self._gap:
            self._lost += weight * self._gap(self._step, self._state, action)
        self._state, self._step = state, self._step + 1
        if terminated or truncated or aim.infinite:
            self.returns.append(self._earned)
            if self._gap:
                self.regret.append(self._lost)
            self._earned = self._lost = 0.0
        return state, reward, terminated, truncated, info

    def reason_to_stop(self) -> str | None:
        """Return what to tell the user if the last failure stops the run, and otherwise None."""
        if self._on_failure == "raise":
            return (
                "an episode failed: a run that is stored goes on with another seed, and "
                "on_failure (--on-failure) can be 'skip', or a reward that ends such episodes"
            )
        # A learner may take a while to avoid a penalised step, but cannot avoid a failed reset.
        if self._in_a_row >= _MAX_FAILURES_IN_A_ROW and (
            self._on_failure == "skip" or self._state is None
        ):
            return f"{self._in_a_row} episodes in a row failed, so the run was stopped"
        return None

    def _checked_step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        answer = call("the simulator", self.env.step, action)
        state, reward, terminated, truncated, info = unpacked(
            answer, "step", "state, reward, terminated, truncated, info"
        )
        truncated = read_flag("truncated", truncated) or self._step + 1 == self._objective.horizon
        reward = read_number("reward", reward)
        return _finite(state), reward, read_flag("terminated", terminated), truncated, info

    def _count(self, error: Exception) -> None:
        self.has_failed = simulators.is_failure(error)
        self.failures += self.has_failed
        self._in_a_row += self.has_failed


def action_gaps(mdp: MDP, threads: int) -> Gap:
    """Return V* minus Q*. Its expected sum over an episode is the regret of the policy played."""
    best = solve(mdp, threads)
    gaps = step_regrets(mdp, best, threads) if mdp.objective.infinite else None

    def gap(step: int, state: int, action: int) -> float:
        if gaps is not None:
            return float(gaps[state, action])
        q = best.q_values[step, state]
        return float(q.max() - q[action])

    return gap


def _finite(state: Any) -> Any:
    if type(state) is not int and not math.isfinite(checksum(state)):
        raise NotFiniteError(f"the simulator's state must be finite, not {state!r}")
    return state
