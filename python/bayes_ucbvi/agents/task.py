"""The prior knowledge of a tabular learner: sizes, objective, reward ranges and action mask."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.objective import Objective, Steps
from bayes_ucbvi.models import options
from bayes_ucbvi.models.layout import Layout
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import engine_model, read_only

Range = tuple[float, float]

_LONGEST_HALF_LIFE = 1e15
_AVERAGE_GOES_ON = (
    "an average is learned on a run that never terminates: make the state where it starts again "
    "the next state, or give a discount"
)
_ARRAYS = "available", "known_rewards", "final_values"
_SHARED_WITH_MODELS = (
    *("states", "actions", "horizon", "discount", "average"),
    *("state_names", "action_names", "available", "final_values"),
)
# A value for `terminates` that was worked out from data: False, until an episode does terminate.
NOT_SO_FAR: Any = object()


@dataclass(eq=False)
class Task:
    """What a learner is told, checked on creation. The engine reads these attributes by name.

    Attributes:
        continuing, terminating: The ranges of the two kinds of reward, or None where a model has
            none of that kind.
        terminates: Whether some outcome surely terminates.
        refuses_termination: Whether a termination is an error where `terminating` is None.
            Otherwise the task gives way to it.
        forget: The half-life of what is seen, in steps.
    """

    states: int
    actions: int
    continuing: Range | None
    terminating: Range | None
    horizon: Steps
    stage_dependent: bool = False
    terminates: bool = False
    max_return: float | None = None
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    available: Flags | None = None
    known_rewards: Floats | None = None
    refuses_termination: bool = False
    discount: float = 1.0
    average: bool = False
    final_values: Floats | None = None
    forget: float | None = None

    def __post_init__(self) -> None:
        self.states = checks.integer("states", self.states, 1, limits.STATES)
        self.actions = checks.integer("actions", self.actions, 1, limits.ACTIONS)
        aim = Objective.checked(self.horizon, self.discount, self.average)
        self.horizon, self.discount, self.average = aim.horizon, aim.discount, aim.average
        checks.integer("states times actions", self.states * self.actions, 1, limits.OUTCOMES)
        for name in "stage_dependent", "terminates", "refuses_termination":
            setattr(self, name, checks.flag(name, getattr(self, name)))
        self.continuing = self._range(self.continuing)
        self.terminating = self._range(self.terminating)
        if self.continuing is None and self.terminating is None:
            raise InputError("reward_range must be a pair (lowest, greatest), not None")
        if self.max_return is not None:
            self.max_return = checks.number("max_return", self.max_return)
        self.state_names = _names("state_names", self.state_names, self.states)
        self.action_names = _names("action_names", self.action_names, self.actions)
        self.forget = checked_half_life(self.forget)
        self._check_arrays()
        if self.infinite:
            self._check_infinite_horizon()

    @classmethod
    def of_model(cls, mdp: MDP, staged: bool | None, known_rewards: bool, **told: Any) -> "Task":
        """Return what a learner may know of a model. `told` are further fields."""
        model, (continuing, terminating) = engine_model(mdp), extreme_rewards(mdp)
        task = cls(
            **{name: getattr(mdp, name) for name in _SHARED_WITH_MODELS},
            stage_dependent=mdp.stage_dependent if staged is None else staged,
            continuing=continuing,
            terminating=terminating,
            terminates=terminating is not None,
            **told,
        )
        if checks.flag("known_rewards", known_rewards):
            task.known_rewards = np.clip(model.mean_rewards(), *task.reward_range)
        return task

    def told(self, terminates: bool | None) -> "Task":
        """Return this task, which allows for termination, with what is known of that."""
        kind = self.objective.kind
        if kind == "total" and not isinstance(terminates, bool | np.bool_):
            terminates = True
        elif kind == "discounted" and terminates is None:
            terminates = NOT_SO_FAR  # a run that pays costs would never stop looking for an end
        if terminates is None:
            return self
        if terminates is NOT_SO_FAR:
            steps = self.horizon
            if self.discount < 1:
                steps = (1 - self.discount**steps) / (1 - self.discount)
            lowest = steps * self.reward_range[0]
            capped = self.max_return is not None and self.max_return < lowest
            return self if capped else replace(self, terminating=None)
        if checks.flag("terminates", terminates):
            return replace(self, terminates=True)
        return replace(self, terminating=None, refuses_termination=True)

    def allowing_termination(self, cause: str) -> "Task":
        """Return this task, once `cause` has shown that an episode can terminate."""
        if self.average:
            raise InputError(f"{cause}, but {_AVERAGE_GOES_ON}")
        if self.refuses_termination:
            raise InputError(
                f"{cause}, but the agent was made with terminates=False: leave that out, or, "
                "where only a time limit ended the episode, pass terminated=False"
            )
        return replace(self, terminating=self.terminating or self.continuing)

    @property
    def objective(self) -> Objective:
        return Objective(self.horizon, self.discount, self.average)

    @property
    def infinite(self) -> bool:
        return self.horizon == math.inf

    @property
    def rows(self) -> int:
        """The steps that the engine's tables have. An infinite horizon has one."""
        return 1 if self.infinite else int(self.horizon)

    @property
    def reward_range(self) -> Range:
        ends = (*(self.continuing or ()), *(self.terminating or ()))
        return min(ends), max(ends)

    @property
    def layers(self) -> int:
        """The steps that keep counts of their own."""
        return self.rows if self.stage_dependent else 1

    @property
    def layout(self) -> Layout:
        return Layout(self.states, self.actions, None, self.state_names, self.action_names)

    @property
    def mask(self) -> Flags:
        """The available actions, `(S, A)`."""
        everything = np.broadcast_to(np.True_, (self.states, self.actions))
        return everything if self.available is None else self.available

    def to_record(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return the fields. The metadata of an array says whether there is one."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: values[name] for name in _ARRAYS if values[name] is not None}
        held = {name: name in arrays for name in _ARRAYS}
        return values | held | {"horizon": "inf" if self.infinite else self.horizon}, arrays

    @classmethod
    def from_record(cls, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Task":
        values = {field.name: metadata[field.name] for field in fields(cls)}
        values |= {name: arrays[name] if metadata[name] else None for name in _ARRAYS}
        values["horizon"] = math.inf if values["horizon"] == "inf" else values["horizon"]
        return cls(**values)

    def _range(self, pair: Any) -> Range | None:
        if pair is None:
            return None
        ends = checks.floats("reward_range", pair)
        if ends.shape != (2,) or ends[0] > ends[1]:
            raise InputError(f"reward_range must be a pair (lowest, greatest), not {pair!r}")
        reach = limits.INFINITE_HORIZON_REWARD if self.infinite else limits.REWARD / self.horizon
        low, high = (checks.number("reward_range", float(end), -reach, reach) for end in ends)
        return low, high

    def _check_arrays(self) -> None:
        none_end = np.broadcast_to(np.False_, self.states)
        if self.available is not None:
            available = options.available(self.available, self.layout, none_end)
            self.available = None if available.all() else read_only(available)
        if self.final_values is not None:
            if self.infinite:
                raise InputError("final_values are paid at the horizon, but horizon is math.inf")
            values = options.final_values(self.final_values, self.layout, none_end)
            self.final_values = None if values is None else read_only(values)
        if self.known_rewards is not None:
            rewards = self.known_rewards = checks.floats("known_rewards", self.known_rewards)
            shapes = [(layers, self.states, self.actions) for layers in (1, self.rows)]
            if rewards.shape not in shapes or (rewards != rewards.clip(*self.reward_range)).any():
                raise InputError("known_rewards has the wrong shape, or leaves reward_range")

    def _check_infinite_horizon(self) -> None:
        if self.stage_dependent:
            raise InputError("with no horizon all steps share counts: pass stage_dependent=False")
        if self.objective.kind == "total" and self.terminating is None:
            raise InputError(
                "a total with no horizon needs a task that terminates: for one that goes on, "
                "give a discount or average=True"
            )
        if self.average:
            if self.terminates:
                raise InputError(f"the task terminates, but {_AVERAGE_GOES_ON}")
            if self.max_return is not None:
                raise InputError("max_return bounds a sum of rewards, so an average takes none")
            self.terminating = None


def checked_half_life(forget: Any) -> float | None:
    return None if forget is None else checks.number("forget", forget, 1, _LONGEST_HALF_LIFE)


def run_length(objective: Objective, episodes: Any, steps: Any, least: int = 1) -> int:
    """Return the episodes of a run or, with an infinite horizon, its steps."""
    if objective.infinite and (episodes is not None or steps is None):
        raise InputError("with no horizon a run is counted in steps: give steps=, and no episodes")
    if not objective.infinite and steps is not None:
        raise InputError("with a horizon a run is counted in episodes: give no steps")
    name, length = ("steps", steps) if objective.infinite else ("episodes", episodes)
    return checks.integer(name, length, least, limits.EPISODES)


def extreme_rewards(mdp: MDP) -> tuple[Range | None, Range | None]:
    """Return the ranges of the continuing and the terminating rewards that an episode can pay."""
    outcomes = mdp.outcomes
    paid: Flags | bool = True
    if (never_left := mdp.terminal & (mdp.initial_distribution == 0)).any():
        sizes = np.diff(outcomes.first[:: mdp.actions])
        paid = np.repeat(np.resize(~never_left, len(sizes)), sizes)

    def span(chosen: Flags) -> Range | None:
        low = float(outcomes.reward.min(where=chosen, initial=math.inf))
        high = float(outcomes.reward.max(where=chosen, initial=-math.inf))
        return (low, high) if low <= high else None

    return span(~outcomes.terminated & paid), span(outcomes.terminated & paid)


def _names(what: str, given: Iterable[str] | None, size: int) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = tuple(map(str, given)) if isinstance(given, Iterable) else ()
    if len(names) != size or len(set(names)) != size:
        raise InputError(f"{what} must be {size} distinct names")
    return names
