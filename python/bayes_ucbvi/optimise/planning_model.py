"""A problem and its model as a planner sees them."""

import copy
from typing import Any

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import DynamicsModel, WeightedOutcomes
from bayes_ucbvi.core.state_index import Embedding, InterpolatedIndex, TableIndex, periods_of
from bayes_ucbvi.core.transitions import Transitions

_LARGEST_WHOLE = 256  # the range of whole numbers that are looked up, though declared continuous
_PROBES = 1000  # states at which the baseline is asked whether it reads a variable


class PlanningModel:
    """A model on *points*: states, with the step appended where that matters.

    Attributes:
        clocked: Whether points hold the step.
        seen, starts: The points in the data, and those where its episodes began.
        kept: The variables of a point that bear on the return, or that the baseline reads.
        discrete: The variables of a point that take whole or listed values.
    """

    def __init__(
        self, problem: Problem, model: DynamicsModel, data: Transitions, abstracts: bool = True
    ) -> None:
        """Unless it `abstracts`, variables are kept though they seem not to matter."""
        self.problem, self.model, space = problem, model, problem.states
        timed = problem.baseline is not None and problem.baseline.takes_step
        timed |= getattr(model, "stage_dependent", False)
        self.clocked = timed and not problem.objective.infinite
        before = self.points(data.state, data.step)
        going_on = ~data.terminated & (data.step + 1 < problem.horizon)
        self.seen = np.vstack([before, self.points(data.next_state, data.step + 1)[going_on]])
        self.starts = before[(data.step == data.step.min()) | problem.objective.infinite]
        self.kept = np.ones(before.shape[1], bool)
        if abstracts and problem.allowed is None and not problem.masks:
            self.kept[: space.width] = getattr(model, "relevant", True)
        if problem.baseline is not None:  # its value rests on all that it reads
            dropped = np.flatnonzero(~self.kept).tolist()
            self.kept[dropped] = [self._sways_baseline(variable) for variable in dropped]
        self.discrete = ~(self.seen % 1).any(0) & (np.ptp(self.seen, axis=0) <= _LARGEST_WHOLE)
        self.discrete[: space.width] |= ~space.continuous
        # A wild reading must not set a variable's scale.
        low, high = np.quantile(self.seen, [0.02, 0.98], axis=0)
        margin = np.where(self.discrete | (high == low), np.inf, high - low)
        usual = self.seen.clip(low - margin, high + margin)
        periods = periods_of(space, data.state, data.next_state)
        self.embedding = Embedding.of(space, usual, periods).weighted(self.kept)
        self.skill: float = getattr(model, "skill", 1.0)
        self.is_deterministic: bool = getattr(model, "is_deterministic", False)
        self.is_discrete = bool(self.discrete[self.kept].all())

    def on(self, problem: Problem, model: Any) -> "PlanningModel":
        """Return the same points and metric, with a later problem and model."""
        task = copy.copy(self)
        task.problem, task.model = problem, model
        return task

    def points(self, states: Floats, step: Indices) -> Floats:
        """Return the points of these states at these steps."""
        return np.column_stack([states, step]) if self.clocked else states

    def states(self, points: Floats) -> Floats:
        """Return the states of these points."""
        return points[:, : self.problem.states.width]

    def index(self, points: Floats, embedding: Embedding | None = None) -> InterpolatedIndex:
        """Return the index of these points."""
        if self.is_discrete:
            return TableIndex(points, embedding or self.embedding, self.kept)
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
        steps = points[:, -1] if self.clocked else np.zeros(len(points))
        actions = np.empty((len(points), problem.actions.width))
        for step in np.unique(steps):
            here = states[steps == step]
            found = problem.baseline_actions(here, problem.available(here), int(step))
            actions[steps == step] = found
        return actions

    def _sways_baseline(self, variable: int) -> bool:
        points = self.seen[:: len(self.seen) // _PROBES + 1]
        shuffled = points.copy()
        np.random.default_rng(0).shuffle(shuffled[:, variable])
        return not np.array_equal(self.baseline(points), self.baseline(shuffled))

    def predict(self, points: Floats, actions: Floats, most: int) -> WeightedOutcomes:
        """Return the model's outcomes, with points as their next states."""
        if not self.clocked:
            return self.model.predict(points, actions, most=most)
        step = points[:, -1].astype(np.int64)
        found = self.model.predict(points[:, :-1], actions, step=step, most=most)
        later = step[found.pair] + 1
        ended = found.terminated | (later >= self.problem.horizon)
        return found._replace(next_state=self.points(found.next_state, later), terminated=ended)
