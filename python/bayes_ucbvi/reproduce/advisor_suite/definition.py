"""A factored MDP: its variables, conditional distributions and rewards, and their tables."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.reproduce.advisor_suite.factors import (
    NEXT,
    Chances,
    FactorTable,
    Values,
    Variables,
    combinations,
    tabulate,
    tabulate_law,
)

# Noise is uniform, so it reaches this many standard deviations.
NOISE_REACH = math.sqrt(3)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FactoredMDP:
    """States and actions are numbered in the order of `itertools.product` over their dicts.

    `baseline` and `allowed` take dicts, as the advisor's do. The other functions name their parents
    as parameters.

    Attributes:
        start: Which states an episode may start in. Each is as likely.
        laws: The distribution of each next variable, or tuple of them, in the order drawn.
        rewards: The parts whose sum is the reward.
        noise: The standard deviation of the uniform noise on some of those parts.
        ends: The probability that a step ends the episode.
    """

    states: Variables
    actions: Variables
    horizon: int
    baseline: Callable[[Values], Values]
    allowed: Callable[[Values, Values], bool] | None = None
    kind: Literal["structured", "meaningless", "hidden"] = "structured"
    start: Callable[..., bool]
    laws: Mapping[Any, Callable[..., Chances]]
    rewards: Mapping[str, Callable[..., float]]
    noise: Mapping[str, float] = field(default_factory=dict)
    ends: Callable[..., float] | None = None

    @property
    def terminates(self) -> bool:
        return self.ends is not None

    @cached_property
    def state_list(self) -> list[Values]:
        return combinations(self.states)

    @cached_property
    def action_list(self) -> list[Values]:
        return combinations(self.actions)

    def state_number(self, state: Values) -> int:
        return _number(self.states, state)

    def action_number(self, action: Values) -> int:
        return _number(self.actions, action)

    @cached_property
    def variables(self) -> Variables:
        """The state's variables, the action's parts, and the next state's variables."""
        following = {NEXT + name: values for name, values in self.states.items()}
        return {**self.states, **self.actions, **following}

    @cached_property
    def law_factors(self) -> list[FactorTable]:
        return [tabulate_law(moved, law, self.variables) for moved, law in self.laws.items()]

    @cached_property
    def reward_factors(self) -> dict[str, FactorTable]:
        return {name: tabulate(part, self.variables) for name, part in self.rewards.items()}

    @cached_property
    def end_factor(self) -> FactorTable:
        return tabulate(self.ends or (lambda: 0.0), self.variables)

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        chosen = tabulate(self.start, self.states).spread(list(self.states))
        return np.flatnonzero(np.broadcast_to(chosen, [len(v) for v in self.states.values()]))

    @cached_property
    def available(self) -> NDArray[np.bool_]:
        """`(S, A)`: `allowed` as a table."""
        allowed = self.allowed or (lambda state, action: True)
        return np.array([[allowed(s, a) for a in self.action_list] for s in self.state_list], bool)

    def possible_steps(self) -> tuple[dict[str, NDArray[np.intp]], NDArray[np.float64]]:
        """Return each possible transition's position in each variable, and its probability."""
        axes = list(self.variables)
        shape = [len(values) for values in self.variables.values()]
        joint = self.available.reshape(shape[: -len(self.states)] + [1] * len(self.states)) * 1.0
        for law in self.law_factors:
            joint = joint * law.spread(axes)
        found = np.nonzero(joint)
        return dict(zip(axes, found, strict=True)), np.asarray(joint[found], np.float64)


def _number(variables: Variables, setting: Values) -> int:
    number = 0
    for name, values in variables.items():
        number = number * len(values) + values.index(setting[name])
    return number
