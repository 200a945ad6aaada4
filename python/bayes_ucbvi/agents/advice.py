"""What an agent's data says to do in each state, for a person to read."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.agent import Agent

if TYPE_CHECKING:
    from bayes_ucbvi.evaluation.change import Change

_CELLS_TO_DRAW = 10**8
_SWEEPS_WITH_NO_END = 100  # that a plan costs about as much as


class Row(NamedTuple):
    state: str | int
    try_next: str | int
    best_so_far: str | int | None  # None where the state has no data
    visits: int
    low: float
    high: float


class Advice:
    """`low` and `high` bound the expected return of doing the best so far, from then on."""

    def __init__(self, agent: Agent, level: float, draws: int | None = None) -> None:
        """By default, a large agent gets fewer `draws`, since each is a whole plan."""
        infinite = agent.task.objective.infinite
        sweeps = _SWEEPS_WITH_NO_END if infinite else agent.horizon
        affordable = _CELLS_TO_DRAW // (sweeps * agent.states * agent.actions)
        self.draws = min(max(affordable, 100), 1000) if draws is None else draws
        self._states: Sequence[str | int] = agent.state_names or range(agent.states)
        self._actions: Sequence[str | int] = agent.action_names or range(agent.actions)
        best = agent.recommend()
        low, high = agent.state_intervals(best, level, draws=self.draws)
        tables: Any = best, low, high, agent.visits, agent.q_values
        layered = [table[None] for table in tables] if infinite else tables
        self._best, self._low, self._high, self._visits, self._q_values = layered

    def rows(self, step: int) -> Iterator[Row]:
        q, visits = self._q_values[step], self._visits[step]
        # Of equally promising actions, the least tried one teaches the most.
        try_next = np.where(q == q.max(1, keepdims=True), visits, np.inf).argmin(1)
        columns = try_next, self._best[step], visits.sum(1), self._low[step], self._high[step]
        for state, (bold, best, seen, low, high) in zip(
            self._states, zip(*(column.tolist() for column in columns), strict=True), strict=True
        ):
            best_so_far = self._actions[best] if seen else None
            yield Row(state, self._actions[bold], best_so_far, seen, low, high)

    def changes(self, change: "Change", first_step: int) -> list[dict[str, Any]]:
        """Where the changed policy comes and leaves the baseline, the most valuable first."""
        steps, states = np.nonzero(change.worth)
        order = np.argsort(-change.worth[steps, states], kind="stable")
        found = []
        for step, state in zip(steps[order].tolist(), states[order].tolist(), strict=True):
            old, new = change.baseline[step, state], change.policy[step, state]
            found.append(
                {
                    "step": step + first_step,
                    "state": {"state": self._states[state]},
                    "from": self._shares(old),
                    "to": self._actions[int((new - old).argmax())],
                    "shares": self._shares(new),
                    "worth": float(change.worth[step, state]),
                }
            )
        return found

    def _shares(self, row: NDArray[np.float64]) -> dict[str | int, float]:
        return {self._actions[a]: float(row[a]) for a in np.flatnonzero(row).tolist()}
