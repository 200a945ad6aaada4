"""The exact values of policies under the equations, for the posterior mean or its draws."""

import math
from collections.abc import Mapping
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
_KEPT = 2**23  # outcomes, in the tables of rules that may be evaluated again
_RUNS, _LONG_RUN = 32, 400  # of a simulation, and the steps that stand for an infinite horizon


class SolvableModel(EquationsModel):
    """The model with what planning and evaluation ask of it."""

    def known_starts(self) -> Floats:
        """Return the rows of `initial_state`, or else where the episodes seen began."""
        if self.initial_state is not None:
            return reachable.start_rows(self.problem.states, self.initial_state)
        first = self.data.state[self.data.step == 0]
        return first if len(first) or not self.problem.objective.infinite else self.data.state[:1]

    def starts(self) -> Floats:
        """Return equally likely starts: those known, or else every state that allows an action."""
        if len(known := self.known_starts()):
            return known
        if self.problem.states.is_continuous:
            raise InputError("the equations need a start: give initial_state")
        return self.problem.states.rows(self._every_state())

    @property
    def sources(self) -> list[Any]:
        """Steps of random actions in this model, for a planner that has no real ones yet."""
        problem, rng, parts = self.problem, np.random.default_rng(0), []
        states = rng.choice(self.starts(), _RUNS)
        for step in range(min(problem.horizon, _RUNS)):
            available = problem.available(states)
            actions = problem.actions.grid[(available * rng.random(available.shape)).argmax(1)]
            after, reward, ended, info = self.sample(
                states, actions, rng.random((len(states), self.noise_size))
            )
            steps = [step] * len(states)
            parts.append(Transitions.of(steps, states, actions, reward, after, ended, info=info))
            states = after[~ended]
        return [SimpleNamespace(data=parts[0].then(*parts[1:]))]

    def table(self) -> EventTable:
        """Return the table of all declared states, where that is small and valid, or else of those
        that can follow the starts and the states seen.
        """
        problem, equations = self.problem, self.equations
        seen = problem.states.index(np.vstack([self.known_starts(), self.data.state]))
        if (table := self._tables.get("all")) and np.isin(seen, table.index).all():
            return table

        def choices(rows: Floats) -> tuple[Floats, Flags]:
            return problem.actions.grid[None], problem.available(rows, optimistic=True)

        table, size = None, problem.states.size * problem.actions.size * equations.events.size
        if not len(seen) or size <= _WHOLE[equations.vectorized]:
            every = np.union1d(seen, self._every_state())
            # A state that cannot occur may break the equations.
            with suppress(InputError) if len(seen) else concerning(reachable.NO_START):
                table = EventTable(equations, choices, every, problem.limits)
        self._tables["all"] = table or EventTable(equations, choices, seen, problem.limits)
        return self._tables["all"]

    def mdp(self, table: EventTable | None = None) -> MDP:
        """Return the model of the posterior mean on a table's states, by default on all."""
        starts = self.problem.states.index(self.starts())
        return (table or self.table()).mdp(self.mean, starts, self.problem.objective)

    def is_exact(self, policy: Policy) -> bool:
        """Return whether a policy's value is solved for, as opposed to simulated."""
        problem, rule = self.problem, policy.problem.baseline
        if rule and (rule.takes_memory or (rule.takes_step and problem.objective.infinite)):
            return False
        return not (problem.states.is_continuous or problem.actions.is_continuous)

    def evaluate(self, policy: Policy, draws: int = 0) -> tuple[Floats, Mapping[str, Floats]]:
        """Return the value, and each limited quantity's mean, in each draw. 0 asks for the mean.

        Simulated values are noisy, but two policies share their random numbers.
        """
        models, starts = list(map(self.assuming, self.draws(draws))), self.starts()
        if self.is_exact(policy):
            table, actions = self.under(policy)
            solved = (planning.evaluate(model.mdp(table), actions, 1) for model in models)
            found = [[solution.value, *solution.info.values()] for solution in solved]
        else:
            objective, found = self.problem.objective, []
            steps = _LONG_RUN if objective.infinite else objective.horizon
            if objective.kind == "discounted":
                steps = math.ceil(5 / (1 - objective.discount))
            for seed, model in enumerate(models * (1 if self.learns else max(draws, 1))):
                first = np.random.default_rng(seed).choice(starts, _RUNS)
                value, limits, _ = simulate(model, [policy], first, steps, seed)
                found.append([each.mean() for each in (value, *limits.values())])
        values, *means = np.array(found).T
        return values, dict(zip(self.problem.limits, means, strict=True))

    def under(self, policy: Policy) -> tuple[EventTable, Indices]:
        """Return the table of the states that a policy reaches, and its actions there.

        Where the policy is the same at every step, that table has only the one action.
        """
        problem, rule = self.problem, policy.decision or policy.problem.baseline
        space, starts = problem.actions, np.unique(problem.states.index(self.starts()))
        same = problem.objective.infinite or (isinstance(rule, Rule) and not rule.takes_step)

        def chosen(rows: Floats) -> Indices:
            return np.array([space.index(policy.actions(h, rows)) for h in range(problem.horizon)])

        def choices(rows: Floats) -> tuple[Floats, Flags]:
            if same:
                return policy.actions(0, rows)[:, None], np.ones((len(rows), 1), np.bool_)
            return space.grid[None], (chosen(rows)[..., None] == np.arange(space.size)).any(0)

        key = None
        if isinstance(rule, Rule) and rule.function is getattr(problem.baseline, "function", None):
            key = repr(rule.parameters), bytes(starts)
        table = self._tables.get(key) or EventTable(self._memoised, choices, starts, problem.limits)
        if key and table.size * len(self._tables) <= _KEPT:
            self._tables[key] = table
        return table, 0 * table.index if same else chosen(problem.states.rows(table.index))

    def _every_state(self) -> Indices:
        allowed = self.problem.allowed
        available = allowed.table if allowed else lambda rows: np.ones((len(rows), 1), np.bool_)
        return reachable.start_indices(self.problem.states, None, available)
