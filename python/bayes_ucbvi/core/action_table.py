"""A policy as a plain table: one action for each listed state and step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import Memory
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.files.archive import Record


@dataclass(frozen=True, eq=False)
class ActionTable:
    """A `DecisionRule` that leaves every state that it does not list to the baseline.

    Attributes:
        listed: The indices of its states, sorted.
        chosen: `(layers, listed)` indices of actions, or -1 for the baseline's. The last layer
            serves every later step.
    """

    states: Space
    actions: Space
    listed: Indices
    chosen: Indices

    kind: ClassVar[str] = "table"
    ranks_actions: ClassVar[bool] = False

    @property
    def planned_states(self) -> Floats:
        return self.states.rows(self.listed)

    def act(
        self,
        step: int,
        states: Floats,
        allowed: Flags | None = None,
        memories: Sequence[Memory] | None = None,
    ) -> Floats:
        if not len(self.listed):
            return np.full((len(states), self.actions.width), np.nan)
        index = self.states.index(states)
        place = np.minimum(self.listed.searchsorted(index), len(self.listed) - 1)
        chosen = self.chosen[min(step, len(self.chosen) - 1), place]
        known = (self.listed[place] == index) & (chosen >= 0)
        return np.where(known[:, None], self.actions.grid[chosen], np.nan)

    def to_record(self) -> Record:
        smallest = np.min_scalar_type(-self.actions.size)
        return {}, {"listed": self.listed, "chosen": self.chosen.astype(smallest)}

    @classmethod
    def from_record(cls, problem: Problem, metadata: Any, arrays: Any) -> "ActionTable":
        listed = arrays["listed"].astype(np.int64)
        chosen = checks.whole_numbers("chosen", arrays["chosen"])
        if (
            chosen.shape[1:] != listed.shape
            or not len(chosen)
            or (np.diff(listed) <= 0).any()
            or ((chosen < -1) | (chosen >= problem.actions.size)).any()
        ):
            raise InputError("its actions do not match its states")
        return cls(problem.states, problem.actions, listed, chosen)
