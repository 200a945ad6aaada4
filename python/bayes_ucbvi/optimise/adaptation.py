"""An exploring plan that learns within its episode, by temporal differences."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayes_ucbvi.core.action_values import ActionValues
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.protocols import Memory

Row = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class AdaptiveActionValues(ActionValues):
    """A plan tries a pair in the hope of the best. Once the episode has shown what the pair does,
    that hope is marked down, so that it does not walk into one wall until the horizon.

    Attributes:
        values: `(layers, states)`: the optimistic value of each planned state.
        counts: `(states, grid)`: the pseudo-count of each pair, with that of the optimistic prior.
        gain: What one more step adds to the values, where a layer serves several.
    """

    values: Floats = field(kw_only=True)
    counts: Floats = field(kw_only=True)
    gain: float = field(kw_only=True)

    def notice(
        self,
        memory: Memory,
        step: int,
        state: Row,
        action: Row,
        reward: float,
        after: Row,
        ended: bool,
    ) -> None:
        """Move the pair's value towards what the step has shown, by its share of the count."""
        objective = self.problem.objective
        if ended or step + 1 >= objective.horizon:
            return
        here, there = (self._place(*pair) for pair in ((step, state), (step + 1, after)))
        column = int(np.abs(self.grid - action).sum(1).argmin())
        lowered, visits = memory.setdefault(here, np.zeros((2, len(self.grid))))
        visits[column] += 1
        later = self._q(step + 1, there, memory).max() * objective.discount
        surprise = self._q(step, here, memory)[column] - reward - later
        surprise += self.gain * (self.layer(step) == self.layer(step + 1))
        lowered[column] += surprise / (visits[column] + self.counts[here, column])

    def _place(self, step: int, state: Row | Floats) -> int:
        assert self.index is not None
        found, weights = self.index.project(self._points(step, np.array([state])))
        return int(found[0, weights[0].argmax()])

    def _q(self, step: int, place: int, memory: Memory) -> Floats:
        layer, lowered = self.layer(step), memory[place][0] if place in memory else 0
        return np.asarray(self.values[layer, place] + self.advantages[layer, place] - lowered)

    def _values(self, step: int, states: Floats, memories: Sequence[Memory] | None) -> Floats:
        values = super()._values(step, states, None)
        for row, state, memory in zip(values, states, memories or (), strict=False):
            if memory and (place := self._place(step, state)) in memory:
                row -= memory[place][0]
        return values
