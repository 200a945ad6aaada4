"""A dynamics model as a finite MDP, on exact or representative states."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayes_ucbvi.core.action_values import product_of
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import DynamicsModel, WeightedOutcomes
from bayes_ucbvi.core.state_index import Embedding, InterpolatedIndex, TableIndex, periods_of
from bayes_ucbvi.core.transitions import Transitions

_LARGEST_WHOLE = 256  # the range of whole numbers that are looked up, though declared continuous


class PlanningModel:
    """A problem and its model on *points*: states, with the step appended where that matters.

    Attributes:
        clocked: Whether points hold the step.
        seen, starts: The points in the data, and those where its episodes began.
        kept: The variables of a point that bear on the return.
        discrete: The variables of a point that take whole or listed values.
    """

    def __init__(self, problem: Problem, model: DynamicsModel, data: Transitions) -> None:
        self.problem, self.model, space = problem, model, problem.states
        timed = getattr(model, "stage_dependent", False) or getattr(
            problem.baseline, "takes_step", 0
        )
        self.clocked = bool(timed) and not problem.objective.infinite
        before, after = (
            self.points(data.state, data.step),
            self.points(data.next_state, data.step + 1),
        )
        going_on = ~data.terminated & (data.step + 1 < problem.horizon)
        self.seen, self.starts = (
            np.vstack([before, after[going_on]]),
            before[data.step == data.step.min()],
        )
        self.kept = np.ones(before.shape[1], bool)
        if problem.allowed is None and not problem.masks:
            self.kept[: space.width] = getattr(model, "relevant", True)
        whole = ~(self.seen % 1).any(0) & (np.ptp(self.seen, axis=0) <= _LARGEST_WHOLE)
        self.discrete = np.append(~space.continuous, [True] * self.clocked).astype(bool) | whole
        # The ends of listed values give a scale to a variable that has not moved yet.
        ends = np.tile(np.median(self.seen, axis=0), (2, 1))
        for place in np.flatnonzero(~space.continuous & (np.ptp(data.state, axis=0) == 0)):
            ends[:, place] = space.variables[place].numbers[[0, -1]]
        low, high = np.quantile(self.seen, [0.02, 0.98], axis=0)
        margin = np.where(self.discrete | (high == low), np.inf, 2 * (high - low))
        usual = np.vstack([self.seen.clip(low - margin, high + margin), ends])
        periods = periods_of(space, data.state, data.next_state)
        self.embedding = Embedding.of(space, usual, periods).weighted(self.kept)

    def attached(self, problem: Problem, model: Any) -> "PlanningModel":
        """Return the same points and metric, with a later problem and model."""
        task = copy.copy(self)
        task.problem, task.model = problem, model
        return task

    def detached(self) -> "PlanningModel":
        """Return it without the model, so that a cache under that model does not keep it alive."""
        return self.attached(self.problem, None)

    @property
    def is_discrete(self) -> bool:
        return bool(self.discrete[self.kept].all())

    def points(self, states: Floats, step: np.ndarray) -> Floats:
        """Return the points of these states at these steps."""
        return np.column_stack([states, step]) if self.clocked else states

    def states(self, points: Floats) -> Floats:
        """Return the states of these points."""
        return points[:, : self.problem.states.width]

    def index(self, points: Floats, embedding: Embedding | None = None) -> InterpolatedIndex:
        """Return the index of these points."""
        if self.is_discrete:
            return TableIndex(points, self.embedding, self.kept)
        return InterpolatedIndex(points, embedding or self.embedding)

    def allowed(self, points: Floats, grid: Floats) -> Flags:
        """Return `(points, grid)`: what the user's function allows. Masks are applied later."""
        if self.problem.allowed is None:
            return np.ones((len(points), len(grid)), bool)
        table = self.problem.allowed.table(self.states(points))[:, self.problem.actions.index(grid)]
        table[~table.any(1), 0] = True
        return table

    def baseline(self, points: Floats) -> Floats:
        """Return the baseline's action at each point."""
        problem, states = self.problem, self.states(points)
        available, actions = (
            problem.available(states),
            np.empty((len(points), problem.actions.width)),
        )
        steps = points[:, -1] if self.clocked else np.zeros(len(points))
        for step in np.unique(steps):
            at = steps == step
            actions[at] = problem.baseline_actions(states[at], available[at], int(step))
        return actions

    def predict(self, points: Floats, actions: Floats, most: int) -> WeightedOutcomes:
        """Return the model's outcomes, with points as their next states."""
        if not self.clocked:
            return self.model.predict(points, actions, most=most)
        step = points[:, -1].astype(np.int64)
        found = self.model.predict(points[:, :-1], actions, step=step, most=most)
        later = step[found.pair] + 1
        ended = found.terminated | (later >= self.problem.horizon)
        return found._replace(next_state=self.points(found.next_state, later), terminated=ended)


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
        pair, ended, size = pairs[found.pair], found.terminated, allowed.size

        def by_pair(weights: Floats) -> Floats:
            return np.bincount(pair, weights, size).reshape(allowed.shape).astype(float)

        def spread(values: Floats) -> Floats:
            table = np.zeros(allowed.shape)
            table[allowed] = values
            return table

        going = np.flatnonzero(~ended)
        places, weights = index.project(found.next_state[going])
        row, column = np.nonzero(weights)
        entries = weights[row, column] * found.probability[going][row]
        transitions = sparse.csr_array(
            (entries, (pair[going][row], places[row, column])), (size, len(points))
        )
        ending, going_on = by_pair(found.probability * ended), by_pair(found.probability * ~ended)
        paid = found.probability * found.reward
        return cls(
            index,
            axes,
            actions,
            allowed,
            transitions,
            by_pair(paid * ~ended) / np.maximum(going_on, 1e-300),
            by_pair(paid * ended) / np.maximum(ending, 1e-300),
            np.minimum(ending, 1),
            spread(found.pseudo_count.clip(1e-6, 1e8)),
            {name: spread(values) for name, values in found.info.items()},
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
        allowed = self.allowed & np.take_along_axis(
            available, places.reshape(self.allowed.shape), 1
        )
        return replace(self, allowed=np.where(allowed.any(1, keepdims=True), allowed, self.allowed))

    def target_variance(self, values: Floats) -> Floats:
        """Return the variance, over each pair's outcomes, of its reward plus the next value."""
        values, level = values - values.mean(), values.mean()
        first, second = (
            (self.transitions @ x).reshape(self.allowed.shape) for x in (values, values**2)
        )
        final = self.final_reward - self.reward - level
        mean = first + self.ending * final
        return np.asarray(np.maximum(second + self.ending * final**2 - mean**2, 0))
