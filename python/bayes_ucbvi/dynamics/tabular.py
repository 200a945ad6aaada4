"""Models that count outcomes: of each state-action pair, or of each state over all its actions."""

import numpy as np

from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.state_index import places_among, row_keys
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.predictions import Predictions, Query, Score, mixed
from bayes_ucbvi.dynamics.pseudo_counts import MOST_COUNT

_BACKINGS = 0.1, 1, 3, 10, 30, 100  # weights of all states' outcomes in one state's pool
_MOST_SAY = 30.0  # visits that one pair adds to its state's pool


class CountTable:
    """The distinct outcomes of each group of rows, where a group is a value of `keys`.

    Attributes:
        group, outcome: Those of each row.
        first: A row of each distinct outcome. They are in the order of their groups.
        weight, reward: The total weight and the mean reward of each distinct outcome.
        total: The weight of each group, and then a 0 for any other.
    """

    def __init__(self, data: Transitions, keys: np.ndarray, weight: Floats) -> None:
        self._data = data
        self._keys, self.group = np.unique(keys, return_inverse=True)
        self._ends, end = np.unique(row_keys(data.next_state, data.terminated), return_inverse=True)
        codes = self.group * len(self._ends) + end
        self._codes, self.first, self.outcome = np.unique(codes.astype(np.uint64), True, True)
        self.weight = np.bincount(self.outcome, weight).astype(float)
        self.reward = np.bincount(self.outcome, weight * data.reward) / self.weight
        self.total = np.append(np.bincount(self.group, weight), 0)
        self.mean_reward = np.append(
            np.bincount(self.group, weight * data.reward) / self.total[:-1], 0
        )
        self._sizes = np.append(np.bincount(self.group[self.first]), 0)

    def find(self, keys: np.ndarray) -> Indices:
        """Return each key's group, or -1."""
        return places_among(self._keys, keys)

    def outcomes(self, groups: Indices) -> Predictions:
        """Return the empirical distribution of each of these groups. Group -1 has no outcomes."""
        sizes = self._sizes[groups]
        pair = np.arange(len(groups)).repeat(sizes)
        starts = (self._sizes.cumsum() - self._sizes)[groups] - (sizes.cumsum() - sizes)
        held = np.arange(len(pair)) + starts[pair]
        rows, probability = self.first[held], self.weight[held] / self.total[groups][pair]
        after, ended = self._data.next_state[rows], self._data.terminated[rows]
        return Predictions(pair, after, self.reward[held], ended, probability, {})

    def lookup(self, groups: Indices, data: Transitions) -> tuple[Floats, Floats]:
        """Return the weight of each row's outcome in its group, and the mean reward there."""
        end = places_among(self._ends, row_keys(data.next_state, data.terminated))
        codes = np.where(end < 0, -1, groups * len(self._ends) + end)
        held = places_among(self._codes, codes.astype(np.uint64))
        reward = np.where(held < 0, self.mean_reward[groups], self.reward[held])
        return np.where(held < 0, 0, self.weight[held]), reward


class ExactModel:
    """An MDP, as rows whose weights are probabilities. It has no say on the pairs that it lacks."""

    def __init__(self, data: Transitions) -> None:
        self._table = CountTable(data, row_keys(data.state, data.action), data.weight)

    def outcomes(self, query: Query) -> Predictions:
        """Return its outcomes. A pair that it lacks stays where it is, and is paid nothing."""
        groups = self._table.find(row_keys(query.states, query.actions))
        count = len(groups)
        still = Predictions(
            np.arange(count), query.states, np.zeros(count), groups < -1, np.ones(count), {}
        )
        known = groups >= 0
        return mixed([self._table.outcomes(groups), still], np.array([known, ~known], float))

    def support(self, query: Query, outcomes: Predictions) -> Floats:
        """Return a full count for the pairs that it has."""
        return np.where(self._table.find(row_keys(query.states, query.actions)) < 0, 0, MOST_COUNT)

    def score(self, data: Transitions) -> Score:
        """Return how it predicts these transitions."""
        groups = self._table.find(row_keys(data.state, data.action))
        weight, reward = self._table.lookup(groups, data)
        probability = weight / (self._table.total[groups] + 1e-300)
        return Score(np.maximum(probability, 1e-5), (data.reward - reward)[:, None])


class PooledModel:
    """Each state's outcomes over all its actions, backed off to those of all states.

    It wins where states are mere labels and most actions do the same.

    Attributes:
        held_out: The score of each row, by the state's other actions alone.
    """

    def __init__(self, data: Transitions, states: float) -> None:
        """`states` is how many there could be."""
        self._possible = states
        pairs = CountTable(data, row_keys(data.state, data.action), data.weight)
        # An action that is often played must not speak for the rest.
        say = _MOST_SAY / (_MOST_SAY + pairs.total[pairs.group])
        self._states = pools = CountTable(data, row_keys(data.state), data.weight * say)
        self._all = every = CountTable(data, np.zeros(len(data), np.uint64), data.weight)
        own, visits = pairs.weight[pairs.outcome], pairs.total[pairs.group]
        alike = np.maximum(pools.weight[pools.outcome] - own * say, 0)
        others = np.maximum(pools.total[pools.group] - visits * say, 0)
        usual = self._usual(every.weight[every.outcome] - own, visits)
        chances = [(alike + backing * usual) / (others + backing) for backing in _BACKINGS]
        best = int(np.argmax([data.weight * say @ np.log(chance) for chance in chances]))
        self._backing = _BACKINGS[best]
        paid = own * pairs.reward[pairs.outcome]
        here = pools.weight[pools.outcome] * pools.reward[pools.outcome] - say * paid
        elsewhere = every.weight[every.outcome] - own + 1e-6
        anywhere = (every.weight * every.reward)[every.outcome] - paid + 1e-6 * every.mean_reward[0]
        reward = (here + 1e-3 * anywhere / elsewhere) / (alike + 1e-3)
        self.held_out = Score(chances[best], (data.reward - reward)[:, None])

    def outcomes(self, query: Query) -> Predictions:
        """Return the pool of each pair's state."""
        _, first, back = np.unique(row_keys(query.states), True, True)
        groups = self._states.find(row_keys(query.states[first]))
        total, uniforms = self._states.total[groups], query.uniforms(1)[first, 0]
        parts = [self._states.outcomes(groups), self._all.outcomes(np.zeros(len(first), np.int64))]
        own = total / (total + self._backing)
        pools = mixed(parts, np.array([own, 1 - own]))
        pools = pools.thinned(query.most, uniforms) if query.noise is None else pools
        sizes = np.bincount(pools.pair)
        pair = np.arange(len(back)).repeat(sizes[back])
        starts = (sizes.cumsum() - sizes)[back] - (sizes[back].cumsum() - sizes[back])
        return pools.take(np.arange(len(pair)) + starts[pair])._replace(pair=pair)

    def support(self, query: Query, outcomes: Predictions) -> Floats:
        """Return the square of the visits in each pair's pool.

        All of a state's actions share the pool's error, so it should draw a plan to a state that
        is little known, but soon give way to how far each action may differ from the pool.
        """
        return np.asarray(self._states.total[self._states.find(row_keys(query.states))] ** 2 + 0.1)

    def score(self, data: Transitions) -> Score:
        """Return how it predicts these transitions."""
        groups = self._states.find(row_keys(data.state))
        alike, here = self._states.lookup(groups, data)
        seen, anywhere = self._all.lookup(np.zeros(len(data), np.int64), data)
        total = self._states.total[groups] + self._backing
        probability = (alike + self._backing * self._usual(seen, 0.0)) / total
        return Score(probability, (data.reward - np.where(alike > 0, here, anywhere))[:, None])

    def _usual(self, weight: Floats, left_out: Floats | float) -> Floats:
        """Return an outcome's probability in any state, by Witten-Bell smoothing."""
        kinds, seen = len(self._all.weight), self._all.total[0] - left_out
        return np.asarray((np.maximum(weight, 0) + kinds / self._possible) / (seen + kinds))
