"""Choosing an action's row: by a decision rule, within what is allowed, or else by the baseline."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import DecisionRule, Memory
from bayes_ucbvi.core.rules import Rule


class Controller:
    """The part of a `Policy` that works on rows of floats."""

    def __init__(
        self, problem: Problem, decision: DecisionRule | None = None, seen: Floats | None = None
    ) -> None:
        """With no `decision` it is the baseline. `seen`, `(2, variables)`, has the least and
        greatest states of the data, roughly, for tables and plots.
        """
        self.problem, self.decision, self.seen = problem, decision, seen
        self._memory: Memory = {}

    @property
    def horizon(self) -> Steps:
        """The most steps in an episode, or `math.inf`."""
        return self.problem.horizon

    @property
    def parameters(self) -> dict[str, Any]:
        """The values of a tuned rule's parameters. It is empty for any other policy."""
        if isinstance(self.decision, Rule) and self.decision.parameters:
            return dict(self.decision.parameters)
        tune = self.problem.tune
        return {} if tune is None else dict(tune.value(self.problem.defaults))

    @property
    def takes_memory(self) -> bool:
        """Whether its action depends on the earlier steps of the episode."""
        return self.problem.baseline is not None and self.problem.baseline.takes_memory

    def choose(
        self, step: int, state: tuple[float, ...], mask: Flags | None, memory: Memory
    ) -> tuple[float, ...]:
        """Return the action's row in a state that has occurred. The user's functions may raise."""
        problem, decision = self.problem, self.decision
        baseline = problem.baseline
        if isinstance(decision, Rule):
            baseline, decision = decision, None
        # A rule with a memory must see every step, even those that it does not decide.
        usual = baseline.action(step, state, memory) if baseline and baseline.takes_memory else None
        if mask is None and problem.masks:
            mask = problem.masks.safe(np.array([state]))[0]
            if problem.allowed is not None and not (mask & problem.allowed.flags(state)).any():
                mask = None
        if decision is not None:
            permitted = self._permitted(state, mask) if decision.ranks_actions else None
            rows = np.array([state]), None if permitted is None else permitted[None]
            chosen = decision.act(self._layer(step), *rows, [memory.setdefault(DecisionRule, {})])
            decides = not np.isnan(chosen[0, 0])
            for action in (chosen[0], *self._nearest_on_grid(chosen)) if decides else ():
                if self._allows(state, action, mask):
                    return tuple(action.tolist())
        if baseline is not None:
            usual = usual or baseline.action(step, state, memory)
            if self._allows(state, usual, mask):
                return usual
        permitted = self._permitted(state, mask)
        first = 0 if permitted is None else permitted.argmax()
        return tuple(problem.actions.rows(np.array([first]))[0].tolist())

    def actions(
        self, step: int, states: Floats, memories: Sequence[Memory] | None = None
    ) -> Floats:
        """Return `choose` for many states that may be imagined, so that no failure is raised."""
        problem, decision, space = self.problem, self.decision, self.problem.actions
        baseline = decision if isinstance(decision, Rule) else problem.baseline
        available = problem.available(states) if problem.allowed or problem.masks else None

        def usable(actions: Floats) -> Floats:
            if available is None:
                return actions
            allowed = available[np.arange(len(states)), space.index(np.nan_to_num(actions))]
            return np.where(allowed[:, None], actions, np.nan)

        actions = np.full((len(states), space.width), np.nan)
        if decision is not None and decision is not baseline:
            own = memories and [memory.setdefault(DecisionRule, {}) for memory in memories]
            actions = usable(decision.act(self._layer(step), states, available, own))
        if baseline is not None and (baseline.takes_memory or np.isnan(actions).any()):
            actions = np.where(
                np.isnan(actions), usable(baseline.act(step, states, None, memories)), actions
            )
        if np.isnan(actions).any():
            first = np.zeros(1, np.int64) if available is None else available.argmax(1)
            actions = np.where(np.isnan(actions), space.rows(first), actions)
        return actions

    def _layer(self, step: int) -> int:
        return step if step < self.horizon else 0

    def _nearest_on_grid(self, actions: Floats) -> Sequence[Floats]:
        """A continuous action may be forbidden where the grid's, which was planned, is not."""
        space = self.problem.actions
        needed = space.is_continuous and self.problem.allowed
        return list(space.rows(space.index(actions))) if needed else ()

    def _allows(self, state: tuple[float, ...], action: Any, mask: Flags | None) -> bool:
        problem = self.problem
        if mask is not None and not mask[problem.actions.index(np.array([action]))[0]]:
            return False
        return problem.allowed is None or problem.allowed.allows(state, action)

    def _permitted(self, state: tuple[float, ...], mask: Flags | None) -> Flags | None:
        if (allowed := self.problem.allowed) is not None:
            mask = allowed.flags(state) if mask is None else allowed.flags(state) & mask
        if mask is not None and not mask.any():
            raise InputError(f"no action is allowed where {self.problem.states.describe(state)}")
        return mask
