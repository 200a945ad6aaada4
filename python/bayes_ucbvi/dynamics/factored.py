"""A dynamic Bayesian network: a conditional distribution for each variable, and for the reward.

A discrete variable may read the next values of the discrete ones before it. The noise of the
continuous ones is joined by a Gaussian copula. Termination and the reward read the next state.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.state_index import Embedding, periods_of, row_keys, spread_out
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.batch import FOLDS, Batch, Combination, Examples, negated, single
from bayes_ucbvi.dynamics.conditionals import ContinuousConditional, DiscreteConditional
from bayes_ucbvi.dynamics.constraints import Constraints
from bayes_ucbvi.dynamics.outliers import RobustRegression
from bayes_ucbvi.dynamics.predictions import Predictions, Query, Score
from bayes_ucbvi.dynamics.pseudo_counts import Support
from bayes_ucbvi.dynamics.rare_events import EventModel
from bayes_ucbvi.dynamics.regression import Regression
from bayes_ucbvi.dynamics.settings import ModelSettings
from bayes_ucbvi.dynamics.trees import LEAST_PROBABILITY

_MOST_ROWS, _MOST_CANDIDATES = 5000, 40_000  # that are fitted, and that those are chosen from
_FULL_EFFORT = 8  # variables, past which each gets a smaller search
_MOST_PAIRED = 10  # numbers whose differences the reward may read
_DRAWS, _ORDERS = 6, 16  # of continuous noise for one pair, and the orders that they come in
_CACHED_PAIRS = 256


class FactoredModel:
    """Fitted once. `levels` has each variable's values, or None for a continuous one.

    Attributes:
        discrete, continuous: The conditional of each variable, by its place.
        held_out: The score of `data`, by parts that had not seen each row.
        relevant: The variables that the actions move, or that the return depends on.
        skill: The least, over the continuous ones, of a step's variance over its error's.
    """

    def __init__(
        self,
        problem: Problem,
        data: Transitions,
        levels: Sequence[Floats | None],
        settings: ModelSettings,
        seed: int,
    ) -> None:
        states, actions = self._spaces = problem.states, problem.actions
        self.periods = periods_of(states, data.state, data.next_state)
        self._embedding = Embedding.of(
            states, np.vstack([data.state, data.next_state]), self.periods
        )
        ends = [[v.numbers.min(), v.numbers.max()] for v in actions.variables]
        self._action_embedding = Embedding.of(actions, np.transpose(ends))
        self._timed, self._next = not problem.objective.infinite, states.width + actions.width + 1
        self.rows, examples = self._examples(data, np.random.default_rng(seed))
        some = data.take(self.rows)
        pairs = len(np.unique(row_keys(some.state, some.action)))
        moves = some.state, some.action, some.next_state, some.terminated
        is_sure = len(np.unique(row_keys(*moves))) == pairs <= len(some) - 20
        # Where nothing is random, a rare event has a cause, and one sight of it is proof.
        self._tree_weight = settings.deterministic_weight if is_sure else 1
        self.is_deterministic = is_sure and len(np.unique(row_keys(*moves, some.reward))) == pairs
        given = [single(column) for column in range(self._next - 1)]
        self._fit_variables(examples, some, levels, given, settings)
        self._fit_rewards(examples, some, given, list(problem.limits), settings)
        self.relevant = self._relevant()
        moving = [place for place in self.continuous if self.relevant[place]]
        errors = np.array([self.continuous[place].error for place in moving])
        blur = errors / (some.next_state[:, moving].std(0) + 1e-100)
        self._is_noisy = bool(blur @ blur > 0.04**2)
        changes = (some.next_state - some.state)[:, moving].var(0) + 1e-200
        self.skill = skill = 1 / np.clip(max(errors**2 / changes, default=1), 1e-3, 1)
        metric = self._embedding.weighted(self.relevant) if moving else None
        self._support = Support(
            problem, data, levels, self.relevant, metric, self._action_embedding, skill, settings
        )
        self._cache: dict[bytes, Predictions] = {}
        self.held_out = self._held_out(data, some)

    @property
    def parents(self) -> dict[int, set[int]]:
        """The columns that each state variable depends on."""
        every = {place: part.parents for place, part in self.discrete.items()}
        return dict(sorted((every | {v: c.parents for v, c in self.continuous.items()}).items()))

    @property
    def stage_dependent(self) -> bool:
        """Whether any part reads the step."""
        read = self.reward_parents.union(*(p for v, p in self.parents.items() if self.relevant[v]))
        return self._next - 1 in read

    def updated(self, data: Transitions) -> "FactoredModel":
        """Return the same predictions, with the support of newer data."""
        model = copy.copy(self)
        model._support = self._support.updated(data)
        return model

    def outcomes(self, query: Query) -> Predictions:
        """Return its predictions. The last large one is kept, as each episode's plan asks again."""
        if query.noise is not None or len(query.states) < _CACHED_PAIRS:
            return self._outcomes(query)
        key = row_keys(*query[:3], np.full(len(query.step), query.most)).tobytes()
        if (found := self._cache.get(key)) is None:
            self._cache.clear()
            found = self._cache[key] = self._outcomes(query)
        return found

    def support(self, query: Query, outcomes: Predictions) -> Floats:
        """Return the pseudo-count that the data gives each prediction."""
        firsts = outcomes.pair.searchsorted(np.arange(len(query.states)))
        return self._support(query.states, query.actions, outcomes.next_state[firsts])

    def score(self, data: Transitions) -> Score:
        """Return how it predicts these transitions."""
        batch, after = self._batch(data), data.next_state
        chance = np.zeros(len(data)) if self.ending is None else self.ending(batch)
        probability = np.maximum(np.where(data.terminated, chance, 1 - chance), LEAST_PROBABILITY)
        for place, conditional in self.discrete.items():
            probability *= conditional.probability(batch, after[:, place])
        errors = [c.errors(batch, after[:, place]) for place, c in self.continuous.items()]
        missed = data.reward - self._rewards(batch, data.terminated)
        return Score(np.maximum(probability, 1e-200), np.column_stack([*errors, missed]))

    def _batch(self, given: Transitions | Query) -> Batch:
        states, actions = given[:2] if isinstance(given, Query) else (given.state, given.action)
        own, other = self._embedding, self._action_embedding
        features = np.hstack([own(states), other(actions)])
        owners = np.append(own.owners, other.owners + states.shape[1])
        batch = Batch(np.vstack([states.T, actions.T, given.step * self._timed]), features, owners)
        if isinstance(given, Transitions):
            batch.later = dict(enumerate(np.ascontiguousarray(given.next_state.T), self._next))
        return batch

    def _examples(self, data: Transitions, rng: np.random.Generator) -> tuple[Indices, Examples]:
        """Choose the rows to fit, the most spread out first, and fold them by blocks of time."""
        # A heavy row is likelier to be a candidate, and then counts for less (Horvitz-Thompson).
        chance = np.minimum(data.weight * (_MOST_CANDIDATES / data.weight.sum()), 1)
        chance = chance if len(data) > _MOST_CANDIDATES else np.ones(len(data))
        rows = np.flatnonzero(rng.random(len(data)) < chance)
        order = spread_out(self._batch(data.take(rows)).features, len(rows), rng, twins=True)
        rows, rest = np.split(rows[order], [_MOST_ROWS])
        weight = data.weight / chance * chance.mean()
        if data.terminated[rows].sum() < _MOST_ROWS / 20:  # rare endings are all kept
            weight[data.terminated] *= len(rows) / len(order)
            rows = np.append(rows, rest[data.terminated[rest]])
        # A pair that recurs stays in the fold of its first visit, so that it is truly held out.
        _, first, pair = np.unique(row_keys(data.state, data.action), True, True)
        fold = first[pair] // max(len(data) // (8 * FOLDS), 1) % FOLDS
        variables = [v for space in self._spaces for v in space.variables]
        labels = {place for place, variable in enumerate(variables) if not variable.numeric}
        labels |= {self._next + place for place in labels if place < data.state.shape[1]}
        effort = min(_FULL_EFFORT / data.state.shape[1], 1) ** 0.5
        batch = self._batch(data.take(rows))
        return rows, Examples(batch, weight[rows], fold[rows], frozenset(labels), effort)

    def _fit_variables(
        self,
        examples: Examples,
        data: Transitions,
        levels: Sequence[Floats | None],
        given: list[Combination],
        settings: ModelSettings,
    ) -> None:
        self.discrete: dict[int, DiscreteConditional] = {}
        self.continuous: dict[int, ContinuousConditional] = {}
        weight = self._tree_weight
        earlier: list[Combination] = []
        for place, (variable, own) in enumerate(
            zip(self._spaces[0].variables, levels, strict=True)
        ):
            if own is None:
                self.continuous[place] = ContinuousConditional(
                    variable, place, self.periods[place], examples, given, settings
                )
                continue
            columns = given + earlier[-2 * _FULL_EFFORT :] * (weight == 1)
            self.discrete[place] = DiscreteConditional(
                own, place, examples, columns, weight, settings
            )
            earlier.append(single(self._next + place))
            if place not in examples.labels and len(own) > 2:
                anchor = self.discrete[place].anchor
                start = single(place) if anchor is None else anchor.column
                earlier.append(single(self._next + place) + negated(start))
        scores = np.array([c.normal_scores for c in self.continuous.values()]).reshape(
            -1, len(data)
        )
        shrunk = scores @ scores.T + (20 + len(scores)) * np.eye(len(scores))
        sizes = np.sqrt(shrunk.diagonal())
        self._copula = np.linalg.cholesky(shrunk / np.outer(sizes, sizes))
        plain = [
            place for place in self.continuous if settings.constraints and not self.periods[place]
        ]
        self._constraints = Constraints(data.next_state, plain)

    def _fit_rewards(
        self,
        examples: Examples,
        data: Transitions,
        given: list[Combination],
        reported: list[str],
        settings: ModelSettings,
    ) -> None:
        places, ended = range(data.state.shape[1]), data.terminated
        later = [single(self._next + place) for place in places]
        numbers = [place for place in places if place not in examples.labels]
        changes = [((self._next + place, 1.0), (place, -1.0)) for place in numbers]
        anchors = []
        for place, conditional in self.discrete.items():
            if conditional.anchor is not None:  # such as the sales, and the stock that they leave
                minus = negated(conditional.anchor.column)
                others = tuple(term for term in minus if term[0] != place)
                anchors += [minus, later[place] + minus, later[place] + others]
        gaps = _differences(examples, given) + _differences(examples, later + given[len(later) :])
        columns = list(dict.fromkeys(given + later + changes + anchors + gaps))
        going_on = ~ended if (~ended).mean() > 0.2 else np.ones(len(data), bool)
        self.reward = RobustRegression(
            examples.take(going_on), data.reward[going_on], columns, settings
        )
        self._held_out_reward = self.reward(examples.batch)
        self._held_out_reward[going_on] = self.reward.held_out_mean
        self.reward_outliers = self.rows[going_on][self.reward.is_outlier]
        self.reward_parents = set(self.reward.parents)
        self.ending: EventModel | None = None
        if ended.any():
            inputs = self._arrival if self.continuous else None
            heavy = examples._replace(weight=self._tree_weight * examples.weight)
            self.ending = EventModel(heavy, ended, later + given, inputs, settings)
            extra = (data.reward - self._held_out_reward)[ended]
            self._on_ending = Regression(examples.take(ended), extra, columns, settings)
            self._held_out_reward[ended] += self._on_ending.held_out
            self.reward_parents |= self._on_ending.parents
        self._info = {}
        for name in reported:
            values = data.info.get(name, np.full(len(data), np.nan))
            if (known := ~np.isnan(values)).any():
                self._info[name] = RobustRegression(
                    examples.take(known), values[known], columns, settings
                )

    def _arrival(self, batch: Batch) -> tuple[Floats, list[int]]:
        """Return the features of each row's next state, and their columns."""
        after = np.column_stack([batch.later[column] for column in sorted(batch.later)])
        return self._embedding(after), (self._embedding.owners + self._next).tolist()

    def _rewards(self, batch: Batch, terminated: Flags) -> Floats:
        reward = self.reward(batch)
        if self.ending is not None and terminated.any():
            reward[terminated] += self._on_ending(batch.take(terminated))
        return reward

    def _relevant(self) -> Flags:
        width, parents = len(self._spaces[0].variables), self.parents

        def variables(columns: set[int]) -> set[int]:
            return {c % self._next for c in columns if c % self._next < width}

        steered = {
            v for v, read in parents.items() if any(width <= c < self._next - 1 for c in read)
        }
        for _ in range(width):
            steered |= {v for v, read in parents.items() if variables(read) & steered}
        paid = self.reward_parents.union(*(part.parents for part in self._info.values()))
        needed = steered | variables(paid | (self.ending.parents if self.ending else set()))
        for _ in range(width):
            needed = needed.union(*(variables(parents[v]) for v in needed))
        return np.array([place in needed or not needed for place in range(width)])

    def _held_out(self, data: Transitions, some: Transitions) -> Score:
        ending = np.ones(len(some)) if self.ending is None else self.ending.held_out
        probability = np.prod([ending, *(part.held_out for part in self.discrete.values())], 0)
        errors = [c.residual for c in self.continuous.values()]
        score = Score(np.ones(len(data)), np.zeros((len(data), len(errors) + 1)))
        if len(some) < len(data):
            score = self.score(data)
        score.probability[self.rows] = np.maximum(probability, 1e-200)
        score.errors[self.rows] = np.column_stack([*errors, some.reward - self._held_out_reward])
        return score

    def _outcomes(self, query: Query) -> Predictions:
        batch, width = self._batch(query), len(self.relevant)
        uniforms, probability = query.uniforms(2 * width + 1), np.ones(len(batch))
        # Variables with no bearing on the return get one draw for each row, and no more branches.
        for place, conditional in self.discrete.items():
            most = query.most if self.relevant[place] else 0
            row, value, probability = conditional.branch(
                batch, probability, most, uniforms[:, place]
            )
            batch = batch.branched(row) if query.noise is None else batch
            batch.later[self._next + place] = value
        if self.continuous:
            batch, probability = self._with_continuous(batch, probability, query, uniforms)
        terminated = np.zeros(len(batch), bool)
        if self.ending is not None and query.noise is not None:
            terminated = uniforms[:, -1] < self.ending(batch)
        elif self.ending is not None:
            chance = self.ending(batch)
            split = np.column_stack([1 - chance, chance])
            row, ended = np.nonzero(split > 1e-6)
            batch, terminated = batch.branched(row), ended == 1
            probability = (
                probability[row] * split[row, ended] / (split * (split > 1e-6)).sum(1)[row]
            )
        pair = np.arange(len(batch)) if batch.pair is None else batch.pair
        after = np.column_stack([batch.later[self._next + place] for place in range(width)])
        info: dict[str, Any] = {
            name: np.bincount(pair, probability * f(batch)) for name, f in self._info.items()
        }
        return Predictions(
            pair, after, self._rewards(batch, terminated), terminated, probability, info
        )

    def _with_continuous(
        self, batch: Batch, probability: Floats, query: Query, uniforms: Floats
    ) -> tuple[Batch, Floats]:
        """Give each row next values: a draw or, to predict, a Latin hypercube over its pair."""
        places, width = np.array(list(self.continuous)), len(self.relevant)
        levels, jumps, weight = uniforms[:, places], uniforms[:, width + places], None
        if query.noise is None:
            draws = min(query.most, _DRAWS) if self._is_noisy else 1
            copies = np.maximum(np.rint(probability * draws), 1).astype(np.int64)
            batch = batch.branched(np.arange(len(batch)).repeat(copies))
            weight = probability = (probability / copies).repeat(copies)
            assert batch.pair is not None
            count = np.minimum(np.bincount(batch.pair)[batch.pair], 4 * _DRAWS)[:, None]
            rank = (np.arange(len(batch)) - batch.pair.searchsorted(batch.pair))[:, None] % count
            strata = _orders()[count, (batch.by_row(levels) * _ORDERS).astype(np.int64), rank]
            levels, jumps = (strata + 0.5) / count, (batch.by_row(jumps) + rank / count) % 1
        normals = ndtri(levels.clip(1e-9, 1 - 1e-9)) @ self._copula.T
        after = np.zeros((len(batch), width))
        for i, (place, conditional) in enumerate(self.continuous.items()):
            after[:, place] = conditional.draw(batch, normals[:, i], jumps[:, i], weight)
        if self._constraints:
            after = self._spaces[0].clip(self._constraints.project(after))
        later = batch.later | {self._next + place: after[:, place] for place in self.continuous}
        return replace(batch, later=later), probability


def _differences(examples: Examples, columns: Sequence[Combination]) -> list[Combination]:
    """Return the differences of numbers whose ranges overlap, as a stock's and a demand's do."""
    ranges = {
        column[0][0]: (values.min(), values.max())
        for column in columns
        if column[0][0] not in examples.labels
        and len(np.unique(values := examples.batch[column])) > 3
    }
    found: list[Combination] = []
    for (one, a), (other, b) in combinations(ranges.items(), 2):
        if 4 * (min(a[1], b[1]) - max(a[0], b[0])) >= max(a[1] - a[0], b[1] - b[0]):
            found.append(((one, 1.0), (other, -1.0)))
    return found[: _MOST_PAIRED**2 // 2]


@cache
def _orders() -> Indices:
    """Return random permutations, `(length, variant, place)`, padded to one size."""
    most, rng = 4 * _DRAWS, np.random.default_rng(0)
    keys = rng.random((most + 1, _ORDERS, most)) + (
        np.arange(most) >= np.arange(most + 1)[:, None, None]
    )
    return keys.argsort(2)
