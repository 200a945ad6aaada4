"""The baseline with affine corrections to what it reads and to what it gives.

Shifting an input moves a rule's thresholds and targets, and scaling one changes its gains. So these
corrections tune a rule whose constants the user has not named (residual policy learning, Silver et
al., 2018, with an affine residual).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import Memory
from bayes_ucbvi.core.rules import Rule
from bayes_ucbvi.files.archive import Record


@dataclass(frozen=True, eq=False)
class AdjustedRule(Rule):
    """`affine`, `(2, variables)`, has a slope and an intercept for each state variable, and then
    for each part of the action. `point` is where a search found them.
    """

    affine: Floats = field(kw_only=True)
    point: tuple[float, ...] = ()

    kind: ClassVar[str] = "adjusted rule"

    @classmethod
    def of(cls, baseline: Rule, affine: Floats, point: tuple[float, ...] = ()) -> "AdjustedRule":
        return cls(baseline.function, baseline.states, baseline.actions, affine=affine, point=point)

    def action(self, step: int, state: Sequence[float], memory: Memory) -> tuple[float, ...]:
        action = self.act(step, np.array([state]), None, [memory])[0]
        if np.isnan(action).any():  # the rule fails on the corrected state, which is imagined
            return super().action(step, state, memory)
        return tuple(action.tolist())

    def act(
        self,
        step: int,
        states: Floats,
        allowed: Flags | None = None,
        memories: Sequence[Memory] | None = None,
    ) -> Floats:
        (slope, gain), (shift, offset) = (np.split(row, [self.states.width]) for row in self.affine)
        actions = super().act(step, self.states.clip(slope * states + shift), None, memories)
        corrected = self.actions.clip(gain * np.nan_to_num(actions) + offset)
        return np.where(np.isnan(actions), np.nan, corrected)

    def lines(self) -> Iterator[str]:
        yield "your rule, corrected:"
        names = [*self.states.names, *self.actions.names]
        for place, (name, (slope, shift)) in enumerate(zip(names, self.affine.T, strict=True)):
            if (slope, shift) != (1, 0):
                what = f"give it {name} as" if place < self.states.width else f"take its {name} as"
                yield f"    {what} {slope:.4g} * {name} {'+-'[int(shift < 0)]} {abs(shift):.4g}"

    def to_record(self) -> Record:
        return {"point": list(self.point)}, {"affine": self.affine}

    @classmethod
    def from_record(cls, problem: Problem, metadata: Any, arrays: Any) -> "AdjustedRule":
        affine = arrays["affine"].reshape(2, problem.states.width + problem.actions.width)
        if problem.baseline is None or not np.isfinite(affine).all():
            raise InputError("it holds impossible corrections to a rule")
        return cls.of(problem.baseline, affine, tuple(map(float, metadata["point"])))
