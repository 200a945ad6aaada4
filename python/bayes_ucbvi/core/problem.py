"""All that an advisor is told before it has data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core import stored_rules
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.masks import SeenMasks
from bayes_ucbvi.core.objective import Objective, Steps
from bayes_ucbvi.core.rules import Allowed, Rule
from bayes_ucbvi.core.simulators import read_flag, read_number
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.variables import LARGEST, ROUNDING
from bayes_ucbvi.files.archive import Record, nest, under

LAST_STEP = 2**53
MAX_ACTIONS = 4096  # that can be listed, to plan on or to test with `allowed`
MAX_PARAMETERS = 20
MAX_LEAVES = 64

_FORGOTTEN = 10  # half-lives, after which a step is left out
_SETTINGS = "reward_range", "max_return", "terminates", "forget", "leaves"

Limits = Mapping[str, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Problem:
    """A decision problem on named variables. `of` makes one from the arguments of `Advisor`.

    Attributes:
        masks: Those that the simulator has given so far.
        forget: The half-life of what is seen, in steps.
        limits: The lowest and greatest mean, over steps, of each limited quantity.
        tune: The parameters of the baseline that may change.
        leaves: The most leaves that the advice, a decision tree, may have.
        needs_info: Whether each step must report the limited quantities. Equations give their own.
    """

    states: Space
    actions: Space
    objective: Objective
    masks: SeenMasks
    baseline: Rule | None = None
    allowed: Allowed | None = None
    reward_range: tuple[float, float] | None = None
    max_return: float | None = None
    terminates: bool | None = None
    forget: float | None = None
    limits: Limits = field(default_factory=dict)
    tune: Space | None = None
    leaves: int | None = None
    needs_info: bool = True

    @classmethod
    def of(
        cls,
        states: Any,
        actions: Any,
        horizon: Steps | None = None,
        *,
        baseline: Any = None,
        allowed: Any = None,
        reward_range: Any = None,
        max_return: float | None = None,
        terminates: bool | None = None,
        discount: float | None = None,
        average: bool = False,
        forget: float | None = None,
        grid: int | None = None,
        limits: Mapping[str, Any] | None = None,
        tune: Any = None,
        leaves: int | None = None,
    ) -> "Problem":
        """Check the user's arguments. `states`, `actions` and `tune` may be spaces already."""
        states = states if isinstance(states, Space) else Space.of(states, "state")
        actions = actions if isinstance(actions, Space) else Space.of(actions, "action", grid)
        objective = Objective.checked(horizon, discount, average)
        max_return = None if max_return is None else checks.number("max_return", max_return)
        rule = None if baseline is None else Rule(baseline, states, actions)
        if leaves is not None and tune is not None:
            raise InputError("give tune or leaves, not both: a tuned rule is already short")
        return cls(
            states,
            actions,
            objective,
            SeenMasks(states, actions),
            rule,
            None if allowed is None else Allowed(allowed, states, actions),
            None if reward_range is None else checked_reward_range(reward_range),
            max_return,
            _checked_terminates(terminates, objective, max_return),
            None if forget is None else checks.number("forget", forget, 1, 1e15),
            _checked_limits(limits),
            None if tune is None else _checked_parameters(tune, rule),
            None if leaves is None else checks.integer("leaves", leaves, 1, MAX_LEAVES),
        )

    @property
    def horizon(self) -> Steps:
        return self.objective.horizon

    @property
    def per(self) -> str:
        """What a return is for, as `Change.per` has it."""
        objective = self.objective
        return "a step" if objective.average else "in all" if objective.infinite else "an episode"

    @cached_property
    def defaults(self) -> Floats:
        """The baseline's own parameters, as a row of `tune`."""
        assert self.tune is not None and self.baseline is not None
        given = {name: self.baseline.signature[name].default for name in self.tune.names}
        return np.array(self.tune.row(given))

    def rule(self, parameters: Floats) -> Rule:
        """Return the baseline with its parameters set to a row of `tune`."""
        assert self.tune is not None and self.baseline is not None
        return replace(self.baseline, parameters=self.tune.value(parameters))

    def available(self, states: Floats, optimistic: bool = False) -> Flags:
        """Return `(n, A)`: the actions that a plan may use in these states. No row is empty.

        Of the masks seen it takes the actions always allowed or, if `optimistic`, ever allowed.
        """
        table = np.ones((len(states), self.actions.size), np.bool_)
        if self.allowed is not None:
            table = self.allowed.table(states)
            table[~table.any(1), 0] = True
        if self.masks:
            masks = self.masks.possible(states) if optimistic else self.masks.safe(states)
            table &= masks | ~(table & masks).any(1, keepdims=True)
        return table

    def baseline_actions(self, states: Floats, available: Flags, step: int = 0) -> Floats:
        """Return the baseline's action in each state, or else the first that is `available`."""
        first: Floats = self.actions.grid[available.argmax(1)]
        if self.baseline is None:
            return first
        actions = self.baseline.act(step, states)
        usable = ~np.isnan(actions).any(1)
        usable &= available[np.arange(len(states)), self.actions.index(np.nan_to_num(actions))]
        return np.where(usable[:, None], actions, first)

    def evidence(self, data: Transitions) -> Transitions:
        """Return the steps as a model takes them: the old weigh less, and the horizon ends none."""
        if self.forget is not None:
            data = data.take(slice(-math.ceil(_FORGOTTEN * self.forget), None))
            age = np.arange(len(data))[::-1]
            data = replace(data, weight=data.weight * 0.5 ** (age / self.forget))
        last = data.step == self.horizon - 1
        if data.terminated[last].all():  # the simulator calls its time limit a termination
            data = replace(data, terminated=data.terminated & ~last)
        return data

    def extended(self, states: Floats) -> "Problem":
        """Return the problem whose counts' ranges cover these states."""
        wider = self.states.extended(states)
        return self if wider is self.states else replace(self, states=wider)

    def checked_step(self, step: Any) -> int:
        return checks.integer("step", step, 0, min(self.horizon - 1, LAST_STEP))

    def checked_reward(self, reward: Any) -> float:
        number = checks.number("reward", read_number("reward", reward), -LARGEST, LARGEST)
        low, high = self.reward_range or (number, number)
        if not low - ROUNDING * abs(low) <= number <= high + ROUNDING * abs(high):
            raise InputError(f"reward {number:.10g} is outside reward_range ({low:g}, {high:g})")
        return min(max(number, low), high)

    def checked_ending(self, step: int, terminated: Any) -> bool:
        terminated = read_flag("terminated", terminated)
        if terminated and self.objective.average:
            raise InputError(
                f"the task terminated at step {step}, but an average is over a run that never "
                "ends: give a discount instead, or horizon=math.inf alone for the total"
            )
        if terminated and self.terminates is False and step + 1 < self.horizon:
            raise InputError(
                f"an episode terminated at step {step}, but the advisor was made with "
                "terminates=False: leave that out"
            )
        return bool(terminated and self.terminates is not False)

    def checked_info(self, info: Mapping[str, Any] | None) -> tuple[float, ...]:
        """Return each limited quantity of one step's `info`."""
        given = info or {}
        if self.needs_info and (missing := [name for name in self.limits if name not in given]):
            raise InputError(f"limits names {missing[0]!r}, but a step's info does not report it")
        return tuple(
            read_number(f"info[{name!r}]", given[name]) if name in given else math.nan
            for name in self.limits
        )

    def settings(self) -> dict[str, Any]:
        """Return all but the variables, the functions and the masks, as JSON."""
        limits = {
            n: [e if math.isfinite(e) else None for e in ends] for n, ends in self.limits.items()
        }
        return {
            "horizon": "inf" if self.objective.infinite else self.horizon,
            "discount": self.objective.discount,
            "average": self.objective.average,
            **{name: getattr(self, name) for name in _SETTINGS},
            "reward_range": self.reward_range and list(self.reward_range),
            "limits": limits,
        }

    def to_record(self) -> Record:
        metadata = {
            "states": self.states.to_record(),
            "actions": self.actions.to_record(),
            "tune": self.tune and self.tune.to_record(),
            "settings": self.settings(),
            "baseline": self.baseline is not None,
            "allowed": self.allowed is not None,
        }
        arrays = nest("masks", self.masks.to_arrays())
        for name, function in ("baseline", self.baseline), ("allowed", self.allowed):
            if function is not None:
                arrays |= nest(name, stored_rules.to_arrays(function, self.tune is not None))
        return metadata, arrays

    @classmethod
    def from_record(
        cls,
        metadata: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
        baseline: Any = None,
        allowed: Any = None,
    ) -> "Problem":
        """Undo `to_record`. A function that is given must be the one that was stored, if any."""
        states = Space.from_record(metadata["states"], "state")
        actions = Space.from_record(metadata["actions"], "action")
        functions = {"baseline": baseline, "allowed": allowed}
        for name, given in functions.items():
            if metadata[name]:
                stored = states, actions, under(name, arrays)
                functions[name] = stored_rules.restored(name, given, *stored).function
        settings = dict(metadata["settings"])
        settings["horizon"] = Objective.from_record(settings).horizon
        tune = metadata["tune"] and Space.from_record(metadata["tune"], "parameter")
        problem = cls.of(states, actions, **settings, **functions, tune=tune)
        masks = SeenMasks.from_arrays(states, actions, under("masks", arrays))
        return replace(problem, masks=masks)


def checked_reward_range(given: Any) -> tuple[float, float]:
    ends = checks.floats("reward_range", given)
    if ends.shape != (2,) or not ends[0] <= ends[1]:
        raise InputError(f"reward_range must be a pair (lowest, greatest), not {given!r}")
    low, high = (checks.number("reward_range", end, -LARGEST, LARGEST) for end in ends.tolist())
    return low, high


def _checked_terminates(given: Any, objective: Objective, max_return: float | None) -> bool | None:
    terminates = None if given is None else checks.flag("terminates", given)
    if objective.kind == "total" and terminates is False:
        raise InputError(
            "a total with no horizon needs a task that terminates: for one that goes on, "
            "give a discount or average=True"
        )
    if objective.average and (terminates or max_return is not None):
        raise InputError(
            "an average is over a run that never ends: leave out max_return and terminates"
        )
    return not objective.average if objective.kind in ("average", "total") else terminates


def _checked_limits(given: Any) -> Limits:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"limits must be a dictionary, as in {{'short': 0.02}}, not {given!r}")
    limits = {}
    for name, bound in (given or {}).items():
        ends = bound if isinstance(bound, list | tuple) else (None, bound)
        if not isinstance(name, str) or len(ends) != 2 or all(end is None for end in ends):
            raise InputError(
                f"the limit of {name!r} must be a number or (low, high), not {bound!r}"
            )
        low, high = (
            sign * math.inf if end is None else checks.number(f"the limit of {name}", end)
            for sign, end in zip((-1, 1), ends, strict=True)
        )
        if low > high:
            raise InputError(f"the limit of {name} needs low <= high, not {low:g} and {high:g}")
        limits[name] = low, high
    return limits


def _checked_parameters(given: Any, rule: Rule | None) -> Space:
    if rule is None:
        raise InputError("tune needs the rule whose parameters it names: give baseline=")
    if not isinstance(given, Mapping | Space):
        raise InputError(f"tune must be a dictionary of each parameter's values, not {given!r}")
    space = given if isinstance(given, Space) else Space.of(given, "parameter")
    checks.integer("the number of parameters to tune", space.width, 1, MAX_PARAMETERS)
    for variable in space.variables:
        name, argument = variable.name, rule.signature.get(variable.name)
        if argument is None or argument.default is argument.empty:
            raise InputError(
                f"tune names {name}, so the baseline needs it as `{name}=TODAY'S VALUE`"
            )
        try:
            variable.number(argument.default)
        except InputError as error:
            raise InputError(f"tune must cover the baseline's default: {error}") from None
    return space
