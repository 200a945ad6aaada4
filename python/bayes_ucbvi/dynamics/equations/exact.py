"""The exact values of policies under the equations, for the posterior mean or its draws."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.rules import Rule
from bayes_ucbvi.core.simulation import simulate
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.equations.model import EquationsModel
from bayes_ucbvi.dynamics.equations.table import EventTable
from bayes_ucbvi.models import planning, reachable
from bayes_ucbvi.models.mdp import MDP

_WHOLE = {True: 2**23, False: 2**19}  # outcomes, by `vectorized`, up to which all are tabulated
_DEVIATION_DRAWS = 32
_RUNS, _LONG_RUN = 32, 400  # of a simulation, and the steps that stand for an infinite horizon


class SolvableModel(EquationsModel):
    """The model with what planning and judging ask of it. Its copies share their table."""

    def __init__(self, *arguments: Any, initial_state: Any = None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._initial_state = initial_state
        self._tables: dict[str, EventTable] = {}

    def known_starts(self) -> Floats:
        """Return the rows of `initial_state`, or else where the episodes seen began."""
        if self._initial_state is not None:
            return reachable.start_rows(self.problem.states, self._initial_state)
        data, objective = self.data, self.problem.objective
        first = data.state[data.step == 0]
        return first if len(first) or not objective.infinite else data.state[:1]

    def starts(self) -> Floats:
        """Return equally likely starts: those known, or else every state that allows an action."""
        states = self.problem.states
        if len(known := self.known_starts()):
            return known
        if states.is_continuous:
            raise InputError("the equations need a start: give initial_state")
        return states.rows(self._every_state())

    @property
    def sources(self) -> list[Any]:
        """Steps of random actions in this model, for a planner that has no real ones yet."""
        problem, rng, parts = self.problem, np.random.default_rng(0), []
        states = rng.choice(self.starts(), _RUNS)
        for step in range(min(problem.horizon, _RUNS)):
            available = problem.available(states)
            actions = problem.actions.grid[(available * rng.random(available.shape)).argmax(1)]
            found = self.sample(states, actions, rng.random((len(states), self.noise_size)))
            columns = found.reward, found.next_state, found.terminated
            parts.append(
                Transitions.of([step] * len(states), states, actions, *columns, info=found.info)
            )
            states = found.next_state[~found.terminated]
        return [SimpleNamespace(data=parts[0].then(*parts[1:]))]

    def table(self) -> EventTable:
        """Return the table of all declared states, where that is small and valid, or else of those
        that can follow the starts and the states seen.
        """
        problem, equations = self.problem, self.equations
        states = problem.states
        seen = states.index(np.vstack([self.known_starts(), self.data.state]))
        if (table := self._tables.get("all")) and np.isin(seen, table.index).all():
            return table
        table, size = None, states.size * problem.actions.size * equations.events.size
        if not len(seen):
            every = self._every_state()
            with concerning("with no initial_state, every declared state is a start"):
                table = EventTable(equations, self._choices, every, problem.limits)
        elif size <= _WHOLE[equations.vectorized]:
            with suppress(InputError):  # a state that cannot occur may break the equations
                every = np.union1d(seen, self._every_state())
                table = EventTable(equations, self._choices, every, problem.limits)
        self._tables["all"] = table or EventTable(equations, self._choices, seen, problem.limits)
        return self._tables["all"]

    def mean_mdp(self, tables: list[Floats] | None = None) -> tuple[Indices, MDP]:
        """Return the states' indices, and the model of the posterior mean or of `tables`."""
        table, starts = self.table(), self.problem.states.index(self.starts())
        return table.index, table.mdp(tables or self.mean, starts, self.problem.objective)

    def deviations(self, values: Floats) -> Floats:
        """Return `(S, A)`: the posterior deviation of the mean reward plus next `values`."""
        return self.table().deviations(self.draws(_DEVIATION_DRAWS), values)

    def is_exact(self, policy: Policy) -> bool:
        """Return whether a policy's value is solved for, as opposed to simulated."""
        problem, rule = self.problem, policy.problem.baseline
        by_history = rule and (
            rule.takes_memory or (rule.takes_step and problem.objective.infinite)
        )
        return not (problem.states.is_continuous or problem.actions.is_continuous or by_history)

    def evaluate(self, policy: Policy, draws: int = 0) -> tuple[Floats, Mapping[str, Floats]]:
        """Return the value, and each limited quantity's mean, in each draw. 0 asks for the mean.

        Simulated values are noisy, but two policies share their random numbers.
        """
        if self.is_exact(policy):
            solved = (
                planning.evaluate(mdp, table, 1) for _, mdp, table in self.under(policy, draws)
            )
            found = [[solution.value, *solution.info.values()] for solution in solved]
        else:
            found = self._simulated(policy, draws)
        values, *means = np.array(found).T
        return values, dict(zip(self.problem.limits, means, strict=True))

    def under(self, policy: Policy, draws: int) -> Iterator[tuple[Indices, MDP, Indices]]:
        """Yield, for each draw, the states that a policy reaches, their model, and its actions.

        Where the policy is the same at every step, that model has only the one action.
        """
        problem, rule = self.problem, policy.decision or policy.problem.baseline
        space, starts = problem.actions, problem.states.index(self.starts())
        same = problem.objective.infinite or (isinstance(rule, Rule) and not rule.takes_step)

        def chosen(rows: Floats) -> Indices:
            return np.array([space.index(policy.actions(h, rows)) for h in range(problem.horizon)])

        def choices(rows: Floats) -> tuple[Floats, Flags]:
            if same:
                return policy.actions(0, rows)[:, None], np.ones((len(rows), 1), np.bool_)
            return space.grid[None], (chosen(rows)[..., None] == np.arange(space.size)).any(0)

        table = EventTable(self.equations, choices, starts, problem.limits)
        actions = 0 * table.index if same else chosen(problem.states.rows(table.index))
        for tables in self.draws(draws):
            yield table.index, table.mdp(tables, starts, problem.objective), actions

    def _simulated(self, policy: Policy, draws: int) -> list[list[float]]:
        objective, starts, found = self.problem.objective, self.starts(), []
        steps = _LONG_RUN if objective.infinite else objective.horizon
        if objective.kind == "discounted":
            steps = math.ceil(5 / (1 - objective.discount))
        for seed, tables in enumerate(self.draws(draws) * (1 if self.learns else max(draws, 1))):
            first = np.random.default_rng(seed).choice(starts, _RUNS)
            runs = simulate(self.assuming(tables), [policy], first, steps, seed)
            found.append([runs.value.mean(), *(runs.limits[k].mean() for k in self.problem.limits)])
        return found

    def _choices(self, rows: Floats) -> tuple[Floats, Flags]:
        return self.problem.actions.grid[None], self.problem.available(rows, optimistic=True)

    def _every_state(self) -> Indices:
        allowed = self.problem.allowed
        available = allowed.table if allowed else lambda rows: np.ones((len(rows), 1), np.bool_)
        return reachable.start_indices(self.problem.states, None, available)
