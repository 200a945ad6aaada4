"""All that an advisor is told before it has data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.rows import Floats, Rows
from bayes_ucbvi.advisor.rules import Rules
from bayes_ucbvi.advisor.variables import Space
from bayes_ucbvi.agents.task import checked_half_life
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective, Steps

Transition = tuple[int, int, int, float, int, bool]

LAST_STEP = 2**53  # with no horizon
LARGEST_REWARD = 1e100  # so that sums of squares stay finite
_ROUNDING = 1.2e-7  # of a reward that was made in single precision
_FORGOTTEN = 10  # half-lives, after which a row is left out
_EPISODE = 20  # steps that count as one, where there are no episodes


@dataclass(eq=False)
class Setting:
    rules: Rules
    horizon: Steps
    reward_range: tuple[float, float] | None
    max_return: float | None
    terminates: bool | None
    seed: int
    threads: int
    discount: float = 1.0
    average: bool = False
    forget: float | None = None

    def __post_init__(self) -> None:
        aim = self.objective = Objective.checked(self.horizon, self.discount, self.average)
        self.horizon, self.discount, self.average = aim.horizon, aim.discount, aim.average
        self.forget = checked_half_life(self.forget)
        if (given := self.reward_range) is not None:
            ends = checks.floats("reward_range", given)
            if ends.shape != (2,) or not ends[0] <= ends[1]:
                raise InputError(f"reward_range must be a pair (lowest, greatest), not {given!r}")
            low, high = (checks.number("reward_range", e, -1e100, 1e100) for e in ends.tolist())
            self.reward_range = low, high
        if self.max_return is not None:
            self.max_return = checks.number("max_return", self.max_return)
        if self.terminates is not None:
            self.terminates = checks.flag("terminates", self.terminates)
        self.seed = checks.seed(self.seed)
        self._check_objective()

    def _check_objective(self) -> None:
        aim = self.objective
        if self.states.is_measured and not (aim.plain and self.forget is None):
            raise InputError(
                "a state with measurements needs a finite horizon, and takes no discount or "
                "forget: list each variable's values instead"
            )
        if aim.kind == "total" and self.terminates is False:
            raise InputError(
                "a total with no horizon needs a task that terminates: for one that goes on, "
                "give a discount or average=True"
            )
        if aim.average and (self.terminates or self.max_return is not None):
            raise InputError(
                "an average is over a run that never ends: leave out max_return and terminates"
            )
        if aim.kind in ("average", "total"):
            self.terminates = not aim.average

    @property
    def layers(self) -> int:
        """The first axis of a plan's tables."""
        return 1 if self.objective.infinite else int(self.horizon)

    @property
    def episode_steps(self) -> int:
        return _EPISODE if self.objective.infinite else int(self.horizon)

    @property
    def takes_trials(self) -> bool:
        """A trial compares whole episodes of a task that stays the same."""
        return not self.objective.infinite and self.forget is None

    def remembered(self, steps: int) -> float:
        """The total weight of so many steps, roughly."""
        return steps if self.forget is None else min(steps, self.forget / math.log(2))

    def evidence(self, rows: Rows) -> Rows:
        """The rows as a model takes them: no time limit is an ending, and the old weigh less."""
        if self.forget is not None:
            rows = rows.take(slice(-math.ceil(_FORGOTTEN * self.forget), None))
            rows = rows._replace(
                weight=rows.weight * 0.5 ** (np.arange(rows.size)[::-1] / self.forget)
            )
        return rows.without_time_limits(self.horizon)

    @property
    def states(self) -> Space:
        return self.rules.states

    @property
    def actions(self) -> Space:
        return self.rules.actions

    def step(self, step: Any) -> int:
        return checks.integer("step", step, 0, min(self.horizon - 1, LAST_STEP))

    def transition(
        self, step: Any, state: Any, action: Any, reward: Any, next_state: Any, terminated: Any
    ) -> Transition:
        """Coded, if every part of it is possible."""
        step, state, action = self.step(step), self.states.code(state), self.actions.code(action)
        try:
            after = self.states.code(next_state)
        except InputError as error:
            raise InputError(f"in the next state, {error}") from None
        return step, state, action, self.reward(reward), after, self.ending(step, terminated)

    def reward(self, reward: Any) -> float:
        if isinstance(reward, np.ndarray | np.bool_ | bool) and np.size(reward) == 1:
            reward = math.nan if np.ma.is_masked(reward) else np.asarray(reward).item() * 1
        number = checks.number("reward", reward, -LARGEST_REWARD, LARGEST_REWARD)
        low, high = self.reward_range or (number, number)
        if not low - _ROUNDING * abs(low) <= number <= high + _ROUNDING * abs(high):
            raise InputError(f"reward {number:.10g} is outside reward_range ({low:g}, {high:g})")
        return min(max(number, low), high)

    def ending(self, step: int, terminated: Any) -> bool:
        if np.ndim(terminated) or terminated not in (True, False):
            raise InputError(f"terminated must be True or False, not {terminated!r}")
        if terminated and self.average:
            raise InputError(
                f"the task terminated at step {step}, but an average is over a run that never "
                "ends: give a discount instead, or horizon=math.inf alone for the total"
            )
        if terminated and self.terminates is False and step + 1 < self.horizon:
            raise InputError(
                f"an episode terminated at step {step}, but the advisor was made with "
                "terminates=False: leave that out"
            )
        return bool(terminated) and self.terminates is not False

    def plausible_rewards(self, seen: Floats, beyond: float) -> tuple[float, float]:
        """The rewards seen, widened by `beyond` times their spread, within the range given.

        A loose range would make every doubt look worth a trial.
        """
        low, high = float(seen.min()), float(seen.max())
        if high - low <= 1e-9 * abs(high):
            spread = max(abs(high), float(np.ptp(self.reward_range or (0, 0)))) or 1
            return low - spread, high + spread
        floor, ceiling = self.reward_range or (-math.inf, math.inf)
        margin = beyond * (high - low)
        return min(low, max(low - margin, floor)), max(high, min(high + margin, ceiling))

    def usable_cap(self, rewards: tuple[float, float]) -> float | None:
        """`max_return`, unless these rewards could not stay under it."""
        steps: float = min(
            self.horizon, 1 / (1 - self.discount) if self.discount < 1 else LAST_STEP
        )
        lowest = max(rewards[0], steps * rewards[0])
        return None if self.max_return is None or self.max_return <= lowest else self.max_return

    def to_record(self) -> dict[str, Any]:
        names = "discount", "average", "forget", "reward_range", "max_return", "terminates", "seed"
        return self.objective.to_record() | {name: getattr(self, name) for name in names}

    @classmethod
    def from_record(cls, rules: Rules, record: dict[str, Any], threads: int) -> "Setting":
        given: dict[str, Any] = record | {"horizon": Objective.from_record(record).horizon}
        return cls(rules, **given, threads=threads)
