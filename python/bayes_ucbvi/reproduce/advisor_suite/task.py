"""A task on named variables: what a user would tell the advisor, and the truth behind it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import evaluate, solve
from bayes_ucbvi.reproduce.advisor_suite.definition import NOISE_REACH, FactoredMDP
from bayes_ucbvi.reproduce.advisor_suite.factors import Values

if TYPE_CHECKING:
    import gymnasium

ROUGH_ERROR = 0.25


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FactoredTask(FactoredMDP):
    """A definition with its exact model, its simulator, and its rough and misleading models."""

    make_rough: Callable[[], "FactoredTask"] | None = None
    make_misleading: Callable[[], "FactoredTask"] | None = None

    @cached_property
    def rough(self) -> "FactoredTask | None":
        """This task with every rate 25% off, alternately too high and too low."""
        return self.make_rough() if self.make_rough else None

    @cached_property
    def misleading(self) -> "FactoredTask | None":
        """A model of this task whose best policy is bad in truth."""
        return self.make_misleading() if self.make_misleading else None

    @cached_property
    def mdp(self) -> MDP:
        """The exact model. Its noise has two values, with the simulator's mean and variance."""
        (places, chance), (states, actions) = self.possible_steps(), self.available.shape
        shape = [len(values) for values in self.variables.values()]
        flat = np.ravel_multi_index(tuple(places.values()), shape)
        state, action, next_state = np.unravel_index(flat, (states, actions, states))
        reward = sum((part.at(places) for part in self.reward_factors.values()), 0 * chance)
        # The axes are the step, whether it ends the episode, and the noise.
        ends = np.array([False, True] if self.terminates else [False])[:, None]
        ending = np.reshape(self.end_factor.at(places), (-1, 1, 1))
        noise = np.unique(math.hypot(*self.noise.values()) * np.array([-1, 1]))
        return MDP.from_outcomes(
            state[:, None, None],
            action[:, None, None],
            next_state[:, None, None],
            chance[:, None, None] * np.where(ends, ending, 1 - ending) / len(noise),
            reward[:, None, None] + noise,
            terminated=ends,
            horizon=self.horizon,
            initial_state=np.bincount(self.starts, minlength=states) / len(self.starts),
            states=states,
            actions=actions,
        )

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        """Holds every reward of the model and of the simulator. Rounded outwards to tenths."""
        beyond = NOISE_REACH * sum(self.noise.values()) - math.hypot(*self.noise.values())
        low, high = self.mdp.outcomes.reward.min() - beyond, self.mdp.outcomes.reward.max() + beyond
        return math.floor(10 * low) / 10, math.ceil(10 * high) / 10

    def simulator(self) -> "gymnasium.Env[Values, Values]":
        from bayes_ucbvi.reproduce.advisor_suite.simulator import FactoredEnv

        return FactoredEnv(self)

    @cached_property
    def baseline_policy(self) -> NDArray[np.intp]:
        """`(S,)`: `baseline` as a table."""
        return np.array([self.action_number(self.baseline(state)) for state in self.state_list])

    @cached_property
    def best_value(self) -> float:
        return solve(self.mdp).value

    @cached_property
    def random_value(self) -> float:
        """The expected return of choosing evenly among the allowed actions."""
        return evaluate(self.mdp, self.available / self.available.sum(1, keepdims=True)).value

    def shortfall(self, policy: ArrayLike) -> float:
        """Return a policy's normalised loss: 0 for the best policy, and 1 for random actions."""
        lost = self.best_value - evaluate(self.mdp, policy).value
        return lost / (self.best_value - self.random_value)


def with_rates(
    *, misleading: Mapping[str, float], **rates: float
) -> Callable[[Callable[..., FactoredTask]], Callable[[], FactoredTask]]:
    """Fix a task's rates. `misleading` has the arguments that differ in its misleading model."""
    rough = {
        name: rate * (1 + ROUGH_ERROR * (-1) ** place)
        for place, (name, rate) in enumerate(rates.items())
    }

    def decorate(build: Callable[..., FactoredTask]) -> Callable[[], FactoredTask]:
        @wraps(build)
        def make() -> FactoredTask:
            return replace(
                build(**rates),
                make_rough=lambda: build(**rough),
                make_misleading=lambda: build(**{**rates, **misleading}),
            )

        return make

    return decorate
