"""How much data stands behind a factored model's prediction, as a pseudo-count."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.state_index import Embedding, NearestNeighbours
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.settings import ModelSettings
from bayes_ucbvi.dynamics.trees import nearest_level

MOST_COUNT = 1e5

_STATE_BINS, _ACTION_BINS = 32, 8  # of a number. Each label has its own
_NEIGHBOURS, _MOST_POINTS = 8, 10_000
_PRIOR_VISITS = 0.3
_FEW_VALUES = 4  # up to which a variable's neighbouring values say little of each other
_ACTION_DISTANCE = 0.3  # beside the same difference in a state


class Support:
    """The count of a pair is the least of several.

    Some count the visits to its action's values and its discrete variables' values, alone and in
    twos. With a `metric`, the others fall as the fourth power of the distance from the data: of the
    pair, times the `skill` with which the model extrapolates, and of the state that it leads to.
    """

    def __init__(
        self,
        problem: Problem,
        data: Transitions,
        levels: Sequence[Floats | None],
        relevant: Flags,
        metric: Embedding | None,
        action_metric: Embedding,
        skill: float,
        settings: ModelSettings,
    ) -> None:
        self._metric, self._action_metric, self._skill = metric, action_metric, skill
        self._settings, self._data = (
            settings,
            data.take(slice(None, None, len(data) // _MOST_POINTS + 1)),
        )
        self._state_bins = {
            place: _bins(own, _STATE_BINS if variable.numeric else len(own))
            for place, (variable, own) in enumerate(
                zip(problem.states.variables, levels, strict=True)
            )
            if own is not None and relevant[place]
        }
        self._action_bins = [
            _bins(np.sort(v.numbers), _ACTION_BINS if v.numeric else len(v.values))
            for v in problem.actions.variables
        ]
        self._tables = self._counted(data)

    def updated(self, data: Transitions) -> "Support":
        """Return it with the visits of newer data. Distances stay as they were."""
        support = copy.copy(self)
        support._tables = self._counted(data)
        return support

    def __call__(self, states: Floats, actions: Floats, after: Floats) -> Floats:
        """Return the pseudo-count of each pair, which leads to about `after`."""
        count = np.full(len(states), MOST_COUNT)
        for table, (group, _) in zip(self._tables, self._groups(states, actions), strict=True):
            np.minimum(count, table[group], out=count)
        if self._metric is not None:
            seen, pairs, reach = self._neighbours
            squares = pairs.nearest(self._pairs(states, actions), _NEIGHBOURS)[1].mean(1)
            arrival = seen.nearest(self._metric(after), 1)[1][:, 0]
            squares = np.maximum(squares / np.sqrt(self._skill), arrival) / reach**2
            np.minimum(count, 1 / (squares**2 + 1 / MOST_COUNT), out=count)
        return np.asarray(np.maximum(count, 1e-6))

    def _counted(self, data: Transitions) -> list[Floats]:
        """Return, by grouping, the pseudo-count of each group."""
        settings, tables = self._settings, []
        worths = settings.action_support, settings.value_support, settings.joint_support
        for group, (values, parts) in self._groups(data.state, data.action):
            visits = np.bincount(group, data.weight, values * parts).reshape(values, parts)
            worth = worths[0 if values == 1 else 1 if parts == 1 else 2]
            # Beside distances, visits need only guard against a value that has hardly been seen.
            count = worth * (visits + _PRIOR_VISITS) ** (1 if self._metric is None else 3)
            if 1 < values <= _FEW_VALUES:
                # An action that seems useless at a value is tried there about as often as the root
                # of its even share, or the model could never learn that it is not.
                due = settings.retries * visits.mean(1, keepdims=True) + 1e-9
                count *= np.minimum((visits + _PRIOR_VISITS) ** 2 / due, 1) ** 2
            tables.append(count.ravel())
        return tables

    def _groups(self, states: Floats, actions: Floats) -> list[tuple[Any, tuple[int, int]]]:
        """Return, by grouping, each pair's group, and its numbers of values and of actions."""
        parts = [
            (nearest_level(b, x), len(b)) for b, x in zip(self._action_bins, actions.T, strict=True)
        ]
        groups = [(part, (1, size)) for part, size in parts]
        for place, bins in self._state_bins.items():
            value = nearest_level(bins, states[:, place])
            groups.append((value, (len(bins), 1)))
            groups += [(value * n + part, (len(bins), n)) for part, n in parts]
        return groups

    def _pairs(self, states: Floats, actions: Floats) -> Floats:
        assert self._metric is not None
        return np.hstack([self._metric(states), _ACTION_DISTANCE * self._action_metric(actions)])

    @cached_property
    def _neighbours(self) -> tuple[NearestNeighbours, NearestNeighbours, float]:
        """The states seen, the pairs, and the reach, which grows where the data is sparse."""
        assert self._metric is not None
        data, points = self._data, self._metric(self._data.state)
        rows = np.arange(0, len(data), len(data) // 1000 + 1)
        found, squares = NearestNeighbours(points).nearest(points[rows], 2 * _NEIGHBOURS)
        other_pass = np.abs(found - rows[:, None]) >= _NEIGHBOURS
        gap = np.sqrt(np.median(np.where(other_pass, squares, squares[:, -1:]).min(1)))
        seen = np.vstack([points[data.step == 0], self._metric(data.next_state)])
        pairs = NearestNeighbours(self._pairs(data.state, data.action))
        return NearestNeighbours(seen), pairs, max(self._settings.reach, 1.5 * gap)


def _bins(levels: Floats, most: int) -> Floats:
    return np.unique(
        levels[np.linspace(0, len(levels) - 1, min(most, len(levels))).round().astype(int)]
    )
