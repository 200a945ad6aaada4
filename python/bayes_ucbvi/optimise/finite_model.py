"""A dynamics model as a finite MDP, which the engine solves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayes_ucbvi.agents.planning import OptimisticPrior, PseudoCounts, plan
from bayes_ucbvi.core.action_values import product_of
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.state_index import InterpolatedIndex, TableIndex
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.optimise.planning_model import PlanningModel

COUNTS = 1e-6, 1e8  # the least and the greatest pseudo-count


@dataclass(frozen=True, eq=False)
class FiniteModel:
    """The outcomes of each planned state and each action of a grid, and then of the baseline's.

    Arrays by pair are `(states, columns)`.

    Attributes:
        actions: `(states, columns, variables)`.
        transitions: `(pairs, states)`: the probability of going on to each planned state.
        reward, final_reward: The mean reward of a step that goes on, and of one that ends.
        ending: The probability that the step ends the episode.
        count: The pseudo-count of the prediction.
    """

    index: InterpolatedIndex
    axes: Sequence[Floats]
    actions: Floats
    allowed: Flags
    transitions: sparse.csr_array
    reward: Floats
    final_reward: Floats
    ending: Floats
    count: Floats
    info: Mapping[str, Floats]

    @classmethod
    def of(
        cls,
        task: PlanningModel,
        index: InterpolatedIndex,
        axes: Sequence[Floats],
        most: int,
        with_baseline: bool = False,
    ) -> "FiniteModel":
        """Predict up to `most` outcomes of each allowed pair, and project them on `index`."""
        points, grid = index.states, product_of(axes)
        actions, allowed = np.tile(grid, (len(points), 1, 1)), task.allowed(points, grid)
        if with_baseline:
            actions = np.concatenate([actions, task.baseline(points)[:, None]], axis=1)
            allowed = np.column_stack([allowed, np.ones(len(points), bool)])
        pairs = np.flatnonzero(allowed)
        found = task.predict(points[pairs // allowed.shape[1]], actions[allowed], most)
        pair, ended, chance = pairs[found.pair], found.terminated, found.probability

        def table(values: Floats, at: Any = pair) -> Floats:
            return np.bincount(at, values, allowed.size).reshape(allowed.shape).astype(float)

        def mean_reward(among: Flags) -> Floats:
            return table(chance * among * found.reward) / np.maximum(table(chance * among), 1e-300)

        places, weights = index.project(found.next_state[~ended])
        row, column = np.nonzero(weights)
        entries = weights[row, column] * chance[~ended][row]
        where = pair[~ended][row], places[row, column]
        transitions = sparse.csr_array((entries, where), (allowed.size, len(points)))
        outcomes = mean_reward(~ended), mean_reward(ended), np.minimum(table(chance * ended), 1)
        count = table(found.pseudo_count, pairs).clip(*COUNTS)
        info = {name: table(values, pairs) for name, values in found.info.items()}
        return cls(index, axes, actions, allowed, transitions, *outcomes, count, info)

    @property
    def known(self) -> Flags:
        """The allowed pairs with a pseudo-count of 1, or else the better supported half."""
        return np.asarray(
            self.allowed & (self.count >= min(1, np.median(self.count[self.allowed])))
        )

    def charged(self, cost: Floats | float) -> "FiniteModel":
        """Return it with a cost taken from each pair's rewards."""
        return replace(self, reward=self.reward - cost, final_reward=self.final_reward - cost)

    def masked(self, task: PlanningModel, optimistic: bool) -> "FiniteModel":
        """Return it without the actions that the simulator's masks forbid."""
        if not task.problem.masks:
            return self
        available = task.problem.available(task.states(self.index.states), optimistic)
        places = task.problem.actions.index(self.actions.reshape(self.allowed.size, -1))
        left = self.allowed & np.take_along_axis(available, places.reshape(self.allowed.shape), 1)
        return replace(self, allowed=np.where(left.any(1, keepdims=True), left, self.allowed))

    def tries(self, task: PlanningModel, data: Transitions) -> Floats:
        """Return the weight of the steps that took each pair, where the index is a table."""
        assert isinstance(self.index, TableIndex)
        found, space = self.index.find(task.points(data.state, data.step)), task.problem.actions
        tries = np.zeros((len(self.count), space.size))
        np.add.at(tries, (found, space.index(data.action)), data.weight * (found >= 0))
        columns = space.index(self.actions.reshape(self.count.size, -1))
        return np.take_along_axis(tries, columns.reshape(self.count.shape), 1)

    def optimistic_q(
        self, objective: Objective, prior: OptimisticPrior, visits: Floats | None, threads: int
    ) -> Floats:
        """Return Q, `(steps, states, columns)`, at an upper quantile of the Dirichlet posterior."""
        counts = self._pseudo_counts()
        return plan(counts, self.allowed, objective, prior=prior, visits=visits, threads=threads).q

    def pessimistic_q(
        self, objective: Objective, count: float, guesses: Floats, threads: int
    ) -> Floats:
        """Return Q at the posterior's mean, under the mirror image of the optimistic prior.

        Each pair has `count` visits to one more state, which pays the worst known reward for good,
        and `guesses` to one that pays its own action's worst. Under an average, where that would
        swamp all else, a visit pays the worst once.
        """
        (states, columns), known = self.allowed.shape, self.known
        pairs, unsure = np.flatnonzero(self.allowed), np.flatnonzero(guesses * self.allowed)
        own = self.reward.min(0, where=known & (self.ending < 1), initial=np.inf)
        worst = own.min() if own.min() < np.inf else 0.0
        once = self.final_reward[known & (self.ending > 0)].min(initial=worst)
        if objective.infinite and objective.discount == 1:
            counts = self._pseudo_counts((pairs, once, pairs // columns, count, False))
            return plan(counts, self.allowed, objective, threads=threads).q
        pays = np.append(worst, np.where(own < np.inf, own, worst)[: columns * bool(len(unsure))])
        pays = np.minimum(pays, 0) if self.ending.any() or objective.kind == "total" else pays
        sinks, sink = states + np.arange(len(pays)), 1 + unsure % columns
        counts = self._pseudo_counts(
            (pairs, once, states, count * (1 - self.ending.take(pairs)), False),
            (unsure, pays[sink], sinks[sink], guesses.take(unsure), False),
            (sinks * columns, pays, sinks, 1.0, False),
        )
        allowed = np.vstack([self.allowed, *[np.arange(columns) == 0] * len(sinks)])
        return plan(counts, allowed, objective, threads=threads).q[:, :states]

    def advantages(self, q: Floats) -> Floats:
        """Return Q less its maximum. A forbidden action, which may be allowed nearby, is worst."""
        q = q - q.max(2, keepdims=True)
        worst = np.where(self.allowed, q, 0).min(2, keepdims=True)
        return np.asarray(np.where(self.allowed, q, worst))

    def _pseudo_counts(self, *more: tuple[Any, ...]) -> PseudoCounts:
        """Join its outcomes and `more`, each as pair, reward, next state, weight and ending."""
        entries, ends = self.transitions.tocoo(), np.flatnonzero(self.ending)
        going, count = entries.row, self.count.ravel()
        parts = [
            (going, self.reward.take(going), entries.col, entries.data * count[going], False),
            (ends, self.final_reward.take(ends), 0, self.ending.take(ends) * count[ends], True),
            *more,
        ]
        columns = zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
        pair, *outcome = map(np.concatenate, columns)
        return PseudoCounts(*divmod(pair, self.allowed.shape[1]), *outcome)
