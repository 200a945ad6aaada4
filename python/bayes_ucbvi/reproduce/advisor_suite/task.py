"""A factored MDP on named variables, with its exact model and its simulator.

A function's parameters are its parents: state variables, parts of the action, and `next_x` for the
next value of a variable `x`. So a task's declared structure cannot be narrower than its true one.
A *factor* is such a function as an array, with an axis for every variable, of length 1 if unused.
"""

import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import evaluate, solve

Values = dict[str, Any]
Variables = Mapping[str, Sequence[Any]]
Chances = Iterable[tuple[Any, float]]  # (value, probability); a value may be listed twice

_NOISE_REACH = math.sqrt(3)  # of uniform noise, in standard deviations
_ROUGH_ERROR = 0.25


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FactoredTask:
    """States and actions are numbered in the order of `itertools.product` over their dicts.

    Attributes:
        baseline, allowed: Functions of dicts, as the advisor's are.
        start: Which states an episode may start in. Each is as likely.
        laws: The distribution of each next variable, or tuple of them.
        rewards: The parts whose sum is the reward.
        noise: The standard deviation of the uniform noise on some of those parts.
        ends: The probability that a step ends the episode.
        rough: This task with every rate 25% off, alternately too high and too low.
        misleading: A model of this task whose best policy is bad in truth.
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
    ends: Callable[..., float] = lambda: 0.0
    rough: "FactoredTask | None" = None
    misleading: "FactoredTask | None" = None

    @cached_property
    def state_list(self) -> list[Values]:
        return _combinations(self.states)

    @cached_property
    def action_list(self) -> list[Values]:
        return _combinations(self.actions)

    def state_number(self, state: Values) -> int:
        return self.state_list.index(state)

    def action_number(self, action: Values) -> int:
        return self.action_list.index(action)

    @cached_property
    def variables(self) -> Variables:
        """The axes of a factor: the state's variables, the action's, and the next state's."""
        return {**self.states, **self.actions, **{f"next_{n}": v for n, v in self.states.items()}}

    @cached_property
    def law_factors(self) -> list[Floats]:
        return [self._factor(law, moved) for moved, law in self.laws.items()]

    @cached_property
    def reward_factors(self) -> dict[str, Floats]:
        return {name: self._factor(part) for name, part in self.rewards.items()}

    @cached_property
    def end_factor(self) -> Floats:
        return self._factor(self.ends)

    @cached_property
    def starts(self) -> Indices:
        return np.flatnonzero(self.by_pair(self._factor(self.start))[:, 0])

    @cached_property
    def available(self) -> Flags:
        """`(S, A)`: `allowed` as a table."""
        allowed = self.allowed or (lambda state, action: True)
        return np.array([[allowed(s, a) for a in self.action_list] for s in self.state_list], bool)

    def by_pair(self, factor: Floats) -> Floats:
        """Return a factor that does not depend on the next state as `(S, A)`."""
        return np.broadcast_to(factor, self._pair_shape).reshape(self.available.shape)

    @cached_property
    def joint(self) -> Floats:
        """The factor of each transition's probability, which is 0 after a forbidden action."""
        return np.asarray(self.available.reshape(self._pair_shape) * math.prod(self.law_factors))

    @cached_property
    def mdp(self) -> MDP:
        """The exact model. Its noise has two values, with the simulator's mean and variance."""
        possible, (states, actions) = self.joint > 0, self.available.shape
        steps = np.nonzero(possible.reshape(states, actions, states))
        factors = self.joint, sum(self.reward_factors.values()), self.end_factor
        columns = *steps, *(np.broadcast_to(each, possible.shape)[possible] for each in factors)
        # The axes are the transition, whether it ends the episode, and the noise.
        state, action, after, chance, reward, ending = (each[:, None, None] for each in columns)
        ends = np.array([False, True] if ending.any() else [False])[:, None]
        noise = np.unique(math.hypot(*self.noise.values()) * np.array([-1, 1]))
        chance = chance * np.where(ends, ending, 1 - ending) / len(noise)
        return MDP.from_outcomes(
            *(state, action, after, chance, reward + noise),
            terminated=ends,
            horizon=self.horizon,
            initial_state=np.bincount(self.starts, minlength=states) / len(self.starts),
            states=states,
            actions=actions,
        )

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        """Holds every reward of the model and of the simulator. Rounded outwards to tenths."""
        beyond = _NOISE_REACH * sum(self.noise.values()) - math.hypot(*self.noise.values())
        low, high = self.mdp.outcomes.reward.min() - beyond, self.mdp.outcomes.reward.max() + beyond
        return math.floor(10 * low) / 10, math.ceil(10 * high) / 10

    def simulator(self) -> "FactoredEnv":
        return FactoredEnv(self)

    @cached_property
    def baseline_policy(self) -> Indices:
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

    @property
    def _pair_shape(self) -> list[int]:
        return [*map(len, [*self.states.values(), *self.actions.values()]), *[1] * len(self.states)]

    def _factor(self, function: Callable[..., Any], moved: str | tuple[str, ...] = ()) -> Floats:
        """Tabulate a function, or the law of `moved`. The parameter `*pair` names all parents."""
        parents = list(inspect.signature(function).parameters)
        parents = [*self.states, *self.actions] if parents == ["pair"] else parents
        is_one = isinstance(moved, str)
        drawn = [f"next_{name}" for name in ([moved] if is_one else moved)]
        used: Any = {n: v if n in parents + drawn else [None] for n, v in self.variables.items()}
        factor = np.zeros([len(values) for values in used.values()])
        for given in _combinations({name: used[name] for name in parents}):
            answer = function(*given.values())
            for outcome, amount in answer if drawn else [((), answer)]:
                at = given | dict(zip(drawn, [outcome] if is_one else outcome, strict=True))
                factor[tuple(values.index(at.get(n)) for n, values in used.items())] += amount
        return factor


def with_rates(
    *, misleading: Mapping[str, float], **rates: float
) -> Callable[[Callable[..., FactoredTask]], Callable[[], FactoredTask]]:
    """Fix a task's rates. `misleading` has the arguments that differ in its misleading model."""
    rough = {name: rates[name] * (1 + _ROUGH_ERROR * (-1) ** i) for i, name in enumerate(rates)}
    wrong = {**rates, **misleading}
    return lambda make: (
        lambda: replace(make(**rates), rough=make(**rough), misleading=make(**wrong))
    )


def index_in(factor: Floats, places: Iterable[int]) -> tuple[int, ...]:
    """Return a factor's index where the first variables take the values at these places."""
    return tuple(place % length for place, length in zip(places, factor.shape, strict=False))


class FactoredEnv(gymnasium.Env[Values, Values]):
    """A task's simulator, on dicts. It draws from the task's laws, and not from its model.

    Each `info` has the `reward_parts`, and the `places` of the step's values in `task.variables`.
    """

    def __init__(self, task: FactoredTask) -> None:
        self.task = task
        self.observation_space, self.action_space = (
            gymnasium.spaces.Dict([(name, _OneOf(values)) for name, values in variables.items()])
            for variables in (task.states, task.actions)
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Values, Values]:
        super().reset(seed=seed)
        self._state = self.task.state_list[self.np_random.choice(self.task.starts)]
        self._steps_left = self.task.horizon
        return dict(self._state), {}

    def step(self, action: Values) -> tuple[Values, float, bool, bool, Values]:
        task, random, given = self.task, self.np_random.random, self._state | action
        if task.allowed and not task.allowed(self._state, action):
            raise ValueError(f"the action {action} is not allowed in the state {self._state}")
        places = [values.index(given[n]) for n, values in {**task.states, **task.actions}.items()]
        after = np.zeros(len(task.states), int)
        for law in task.law_factors:
            totals = (chances := law[index_in(law, places)]).cumsum()
            drawn = np.searchsorted(totals / totals[-1], random(), "right")
            after += np.unravel_index(drawn, chances.shape)
        places += after.tolist()
        parts = {name: float(f[index_in(f, places)]) for name, f in task.reward_factors.items()}
        for name, deviation in task.noise.items():
            parts[name] += _NOISE_REACH * deviation * (2 * random() - 1)
        ended = bool(random() < task.end_factor[index_in(task.end_factor, places)])
        self._state = {n: task.states[n][at] for n, at in zip(task.states, after, strict=True)}
        self._steps_left -= 1
        info = {"reward_parts": parts, "places": places}
        return dict(self._state), sum(parts.values()), ended, not (ended or self._steps_left), info


class _OneOf(gymnasium.Space[Any]):
    """A variable's own values. Gymnasium has no space for a list of labels."""

    def __init__(self, values: Sequence[Any]) -> None:
        super().__init__()
        self.values = values

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return self.values[int(self.np_random.integers(len(self.values)))]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _OneOf) and self.values == other.values


def _combinations(variables: Variables) -> list[Values]:
    return [
        dict(zip(variables, row, strict=True)) for row in itertools.product(*variables.values())
    ]
