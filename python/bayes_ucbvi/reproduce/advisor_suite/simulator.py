"""A task as a Gymnasium environment. It draws from the task's laws, not from its model."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.reproduce.advisor_suite.definition import NOISE_REACH, FactoredMDP
from bayes_ucbvi.reproduce.advisor_suite.factors import NEXT, Values, Variables, combinations


class OneOf(gymnasium.Space[Any]):
    """A variable's own values. Gymnasium has no space for a list of labels."""

    def __init__(self, values: Sequence[Any]) -> None:
        super().__init__()
        self.values = values

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return self.values[int(self.np_random.integers(len(self.values)))]

    def contains(self, x: Any) -> bool:
        return x in self.values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OneOf) and self.values == other.values


class FactoredEnv(gymnasium.Env[Values, Values]):
    """Observations and actions are dicts. `info["reward_parts"]` has the terms of each reward."""

    def __init__(self, task: FactoredMDP) -> None:
        self.task = task
        self.observation_space, self.action_space = _space(task.states), _space(task.actions)
        self._laws = []
        for law in task.law_factors:
            totals = law.table.reshape(*law.table.shape[: len(law.parents)], -1).cumsum(-1)
            outcomes = combinations({name: range(len(task.variables[name])) for name in law.draws})
            self._laws.append((law._replace(table=totals / totals[..., -1:]), outcomes))
        self._state: Values = {}
        self._steps_left = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self.task.state_list[self.np_random.choice(self.task.starts)]
        self._steps_left = self.task.horizon
        return dict(self._state), {}

    def step(self, action: Values) -> tuple[Values, float, bool, bool, dict[str, Any]]:
        task, random = self.task, self.np_random.random
        if not self._steps_left:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset")
        if task.allowed and not task.allowed(self._state, action):
            raise InputError(f"the action {action} is not allowed in the state {self._state}")
        places = {name: task.variables[name].index(x) for name, x in (self._state | action).items()}
        for totals, outcomes in self._laws:
            places |= outcomes[np.searchsorted(totals.at(places), random(), "right")]
        parts = {name: float(part.at(places)) for name, part in task.reward_factors.items()}
        for name, deviation in task.noise.items():
            parts[name] += NOISE_REACH * deviation * (2 * random() - 1)
        terminated = bool(random() < task.end_factor.at(places))
        self._state = {name: values[places[NEXT + name]] for name, values in task.states.items()}
        self._steps_left = 0 if terminated else self._steps_left - 1
        truncated = not terminated and not self._steps_left
        info = {"reward_parts": parts}
        return dict(self._state), sum(parts.values()), terminated, truncated, info


def _space(variables: Variables) -> gymnasium.Space[Values]:
    return gymnasium.spaces.Dict([(name, OneOf(values)) for name, values in variables.items()])
