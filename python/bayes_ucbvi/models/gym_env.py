"""A model as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.data import ModelData


class ModelEnv(gymnasium.Env[int, int]):
    """Simulates `mdp`. `info["action_mask"]` marks the available actions.

    Gymnasium lets a caller take any action in the space, so an unavailable one acts as the
    state's first available action. That leaves the optimal value as it is. Rewards are not
    discounted. The last one includes the final value, discounted by its one step.
    """

    def __init__(self, mdp: ModelData) -> None:
        self.mdp = mdp
        self.observation_space = gymnasium.spaces.Discrete(mdp.states)  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(mdp.actions)  # type: ignore[assignment]
        self._starts = np.flatnonzero(mdp.initial_distribution)
        self._start_totals = mdp.initial_distribution[self._starts].cumsum()
        self._state = 0
        self._step: int | None = None  # None between episodes

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._step = int(self._starts[self._draw(self._start_totals)]), 0
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp, outcomes = self.mdp, self.mdp.outcomes
        if self._step is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset() first")
        if not self.action_space.contains(action):
            raise InputError(f"action must be from 0 to {mdp.actions - 1}, not {action!r}")
        if not mdp.available[self._state, int(action)]:
            action = int(mdp.available[self._state].argmax())
        layer = self._step if mdp.stage_dependent else 0
        pair = (layer * mdp.states + self._state) * mdp.actions + int(action)
        first, last = outcomes.first[pair : pair + 2]
        entry = first + self._draw(outcomes.probability[first:last].cumsum())
        terminated = bool(outcomes.terminated[entry])
        truncated = self._step + 1 == mdp.horizon
        if mdp.horizon == 1:  # a bandit: Gymnasium forbids truncation at the first step
            terminated, truncated = True, False
        self._state, reward = int(outcomes.next_state[entry]), float(outcomes.reward[entry])
        last_step = self._step + 1 == mdp.horizon and not outcomes.terminated[entry]
        if last_step and mdp.final_values is not None:
            reward += mdp.discount * float(mdp.final_values[self._state])
        self._step = None if terminated or truncated else self._step + 1
        return self._state, reward, terminated, truncated, self._info()

    def _draw(self, totals: NDArray[np.float64]) -> int:
        return int(totals[:-1].searchsorted(self.np_random.random(), "right"))

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.mdp.available[self._state].astype(np.int8)}
