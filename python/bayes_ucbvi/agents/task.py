"""The prior knowledge of a tabular learner: sizes, objective, reward ranges and action mask."""

import enum
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective, Steps
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import engine_model, read_only

Range = tuple[float, float]

_LONGEST_HALF_LIFE = 1e15
_AVERAGE_GOES_ON = (
    "an average is learned on a run that never terminates: make the state where it starts again "
    "the next state, or give a discount"
)
_ARRAYS = "available", "known_rewards", "final_values"


class _Inferred(enum.Enum):
    NOT_SO_FAR = enum.auto()


# A value for `terminates` that was worked out from data: False, until an episode does terminate.
NOT_SO_FAR: Literal[_Inferred.NOT_SO_FAR] = _Inferred.NOT_SO_FAR
Terminates = bool | None | _Inferred


@dataclass(eq=False)
class Task:
    """The sizes, the extreme rewards and the available actions, checked on creation.

    `continuing` and `terminating` are the ranges of the two kinds of reward, or None where a
    model has none of that kind. `terminates` says that some outcome surely terminates. Where
    `terminating` is None, a termination is refused if `refuses_termination`, and otherwise the
    task gives way to it. `forget` is the half-life of what is seen, in steps.
    """

    states: int
    actions: int
    horizon: Steps
    stage_dependent: bool
    continuing: Range | None
    terminating: Range | None
    terminates: bool = False
    max_return: float | None = None
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    available: NDArray[np.bool_] | None = None
    known_rewards: NDArray[np.float64] | None = None
    refuses_termination: bool = False
    discount: float = 1.0
    average: bool = False
    final_values: NDArray[np.float64] | None = None
    forget: float | None = None

    def __post_init__(self) -> None:
        self.states = checks.integer("states", self.states, 1, limits.STATES)
        self.actions = checks.integer("actions", self.actions, 1, limits.ACTIONS)
        aim = Objective.checked(self.horizon, self.discount, self.average)
        self.horizon, self.discount, self.average = aim.horizon, aim.discount, aim.average
        checks.integer("states times actions", self.states * self.actions, 1, limits.OUTCOMES)
        self.stage_dependent = checks.flag("stage_dependent", self.stage_dependent)
        self.terminates = checks.flag("terminates", self.terminates)
        self.refuses_termination = checks.flag("refuses_termination", self.refuses_termination)
        self.continuing = self._range(self.continuing)
        self.terminating = self._range(self.terminating)
        if self.continuing is None and self.terminating is None:
            raise InputError("reward_range must be a pair (lowest, greatest), not None")
        if self.max_return is not None:
            self.max_return = checks.number("max_return", self.max_return)
        self.state_names = _names("state_names", self.state_names, self.states)
        self.action_names = _names("action_names", self.action_names, self.actions)
        self._check_available()
        self._check_known_rewards()
        self._check_final_values()
        self._check_infinite_horizon()
        self.forget = checked_half_life(self.forget)

    @classmethod
    def of_model(
        cls,
        mdp: MDP,
        stage_dependent: bool | None,
        known_rewards: bool,
        max_return: float | None,
        forget: float | None = None,
    ) -> "Task":
        model = engine_model(mdp)
        continuing, terminating = extreme_rewards(mdp)
        task = cls(
            mdp.states,
            mdp.actions,
            mdp.horizon,
            mdp.stage_dependent if stage_dependent is None else stage_dependent,
            continuing,
            terminating,
            terminating is not None,
            max_return,
            mdp.state_names,
            mdp.action_names,
            mdp.available,
            discount=mdp.discount,
            average=mdp.average,
            final_values=mdp.final_values,
            forget=forget,
        )
        if checks.flag("known_rewards", known_rewards):
            task.known_rewards = np.clip(model.mean_rewards(), *task.reward_range)
        return task

    def told(self, terminates: Terminates) -> "Task":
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
    def mask(self) -> NDArray[np.bool_]:
        """The available actions, (S, A)."""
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
        values["horizon"] = Objective.from_record(metadata).horizon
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

    def _check_available(self) -> None:
        if self.available is None:
            return
        given = checks.floats("available", self.available)
        if given.shape != (shape := (self.states, self.actions)):
            raise InputError(f"available must have shape {shape}, not {given.shape}")
        if ((given != 0) & (given != 1)).any():
            raise InputError("available must hold only True and False")
        if not (possible := given.any(1)).all():
            raise InputError(f"available leaves state {possible.argmin()} with no action")
        self.available = None if given.all() else read_only(given != 0)

    def _check_known_rewards(self) -> None:
        if self.known_rewards is None:
            return
        rewards = self.known_rewards = checks.floats("known_rewards", self.known_rewards)
        low, high = self.reward_range
        shapes = [(layers, self.states, self.actions) for layers in (1, self.rows)]
        if rewards.shape not in shapes or not ((rewards >= low) & (rewards <= high)).all():
            raise InputError("known_rewards has the wrong shape, or leaves reward_range")

    def _check_final_values(self) -> None:
        if self.final_values is None:
            return
        if self.infinite:
            raise InputError("final_values are paid at the horizon, but horizon is math.inf")
        values = checks.floats("final_values", self.final_values)
        if values.shape != (self.states,):
            raise InputError(f"final_values must have shape {(self.states,)}, not {values.shape}")
        if not (np.abs(values) <= limits.REWARD).all():
            raise InputError(f"final_values must be finite, and at most {limits.REWARD:g} in size")
        self.final_values = read_only(values.copy()) if values.any() else None

    def _check_infinite_horizon(self) -> None:
        if not self.infinite:
            return
        if self.stage_dependent:
            raise InputError(
                "with no horizon all steps share their counts: pass stage_dependent=False"
            )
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
        raise InputError(
            f"with horizon {objective.horizon:,} a run is counted in episodes: give no steps"
        )
    name, length = ("steps", steps) if objective.infinite else ("episodes", episodes)
    return checks.integer(name, length, least, limits.EPISODES)


def extreme_rewards(mdp: MDP) -> tuple[Range | None, Range | None]:
    """Return the ranges of the continuing and the terminating rewards that an episode can pay."""
    outcomes = mdp.outcomes
    paid: NDArray[np.bool_] | bool = True
    if (never_left := mdp.terminal & (mdp.initial_distribution == 0)).any():
        sizes = np.diff(outcomes.first[:: mdp.actions])
        paid = np.repeat(np.resize(~never_left, len(sizes)), sizes)

    def span(chosen: NDArray[np.bool_]) -> Range | None:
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
