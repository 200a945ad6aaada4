"""The learned model: rivals mixed by held-out likelihood, under each pair's own visits."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.problem import MAX_ACTIONS, Problem
from bayes_ucbvi.core.protocols import SampledOutcomes, WeightedOutcomes
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.conditionals import levels_of
from bayes_ucbvi.dynamics.empirical_bayes import PairPosterior
from bayes_ucbvi.dynamics.factored import FactoredModel
from bayes_ucbvi.dynamics.mixtures import mixture_shares
from bayes_ucbvi.dynamics.outliers import without_wild_readings
from bayes_ucbvi.dynamics.predictions import Component, Predictions, Query, Score, mixed
from bayes_ucbvi.dynamics.settings import ModelSettings
from bayes_ucbvi.dynamics.tabular import ExactModel, PooledModel

_NEGLIGIBLE = 0.05  # a share of the learned rivals that is not worth its time
_SMALL = 5000  # rows, up to which a surprise is worth a new fit


class Source(NamedTuple):
    """Rough knowledge of the task: borrowed transitions or, if `exact`, an MDP's outcomes, whose
    weights are their probabilities.
    """

    name: str
    data: Transitions
    exact: bool = False


class Structure:
    """The costly part of a learned model, which later data leaves as it is until the next fit.

    Attributes:
        used: The transitions as they were fitted: aged, and without `wild_readings`.
        rivals: Each source's model, and then those learned from the data.
        shares: The weight of each in the mixture that best predicts held-out data.
        possible: How many values the discrete variables can take together.
        held_out, fitted: The mixture's score of each of `used`, without and with that row.
    """

    def __init__(
        self,
        problem: Problem,
        data: Transitions,
        sources: Sequence[Source],
        seed: int,
        settings: ModelSettings,
    ) -> None:
        self.factored, states = None, problem.states
        data, self.wild_readings = without_wild_readings(
            problem.evidence(data), states.continuous, settings.outlier_ratio
        )
        self.used, every = data, data.then(*(source.data for source in sources))
        if not len(every):
            raise InputError("a model needs at least one transition, or a source to borrow from")
        columns = zip(states.variables, every.state.T, every.next_state.T, strict=True)
        levels = [levels_of(*column) for column in columns]
        if any(source.exact for source in sources):
            levels = [np.sort(variable.numbers) for variable in states.variables]
        self.continuous = np.array([own is None for own in levels])
        self.possible = min(math.prod(float(len(own)) for own in levels if own is not None), 1e200)
        unforgetting = replace(problem, forget=None)
        self.rivals: list[Component] = [
            ExactModel(source.data)
            if source.exact
            else FactoredModel(problem, unforgetting.evidence(source.data), levels, settings, seed)
            for source in sources
        ]
        prior = [settings.source_rows / len(sources) for _ in sources]
        self.shares = np.ones(len(sources)) / max(len(sources), 1)
        self.held_out = self.fitted = Score(np.ones(0), np.zeros((0, 1)))
        self.log_likelihood = np.zeros(0)
        if not len(data):
            return
        scores = [rival.score(data) for rival in self.rivals]
        self.factored = FactoredModel(problem, data, levels, settings, seed)
        learned: list[FactoredModel | PooledModel] = [self.factored]
        if settings.pooled_actions and not (self.continuous.any() or problem.limits):
            learned.append(PooledModel(data, self.possible))
        self.rivals += learned
        scores += [rival.held_out for rival in learned]
        logs = self._log_likelihoods(data, scores, settings.resolution)
        shares = mixture_shares(logs, np.array([*prior, 1.0, 0.01][: len(scores)]), data.weight)
        own = shares[len(sources) :]
        total = own.sum()
        own[own < _NEGLIGIBLE * total] = 0
        own *= total / own.sum()
        self.shares, self.held_out = shares, blended(scores, shares)
        used = [
            rival.score(data) for rival, share in zip(self.rivals, shares, strict=True) if share
        ]
        self.fitted = blended(used, shares[shares > 0])
        self.log_likelihood = np.logaddexp.reduce(logs + np.log(shares + 1e-300), axis=1)

    def _log_likelihoods(self, data: Transitions, scores: list[Score], resolution: float) -> Floats:
        """Return `(rows, rivals)`. Errors are Student's t of 4 degrees, on one scale for all."""
        targets = np.column_stack([(data.next_state - data.state)[:, self.continuous], data.reward])
        least = np.min([np.mean(score.errors**2, axis=0) for score in scores], axis=0)
        variance = least + resolution**2 * targets.var(0) + 1e-200
        constant = np.log(3 / 8) - np.log(variance) / 2
        densities = [
            (constant - 2.5 * np.log1p(s.errors**2 / (4 * variance))).sum(1) for s in scores
        ]
        return np.asarray(densities + np.log([score.probability for score in scores])).T


def blended(scores: Sequence[Score], shares: Floats) -> Score:
    """Return the score of a mixture."""
    return Score(*(np.tensordot(shares, part, 1) for part in zip(*scores, strict=True)))


class LearnedModel:
    """A `DynamicsModel` of any problem, learned from transitions. `fit_model` makes one."""

    def __init__(
        self, problem: Problem, sources: Sequence[Source], seed: int, settings: ModelSettings
    ) -> None:
        self.problem, self.sources, self._seed, self._settings = problem, sources, seed, settings

    @property
    def noise_size(self) -> int:
        """How many uniform numbers `sample` needs for each pair."""
        return 2 * self.problem.states.width + 2

    @property
    def relevant(self) -> Flags:
        """The state variables that bear on the return: all, unless the factors are trusted."""
        found = [rival.relevant for rival in self._rivals if isinstance(rival, FactoredModel)]
        trusted = (
            self.pairs is None or np.median(self.pairs.untried) > self._settings.concentrations[1]
        )
        if trusted and len(found) == len(self._rivals):
            return np.asarray(np.any(found, axis=0))
        return np.ones(self.problem.states.width, bool)

    @property
    def stage_dependent(self) -> bool:
        """Whether the step was found to matter."""
        return any(isinstance(r, FactoredModel) and r.stage_dependent for r in self._rivals)

    @property
    def skill(self) -> float:
        """How many times smaller than the continuous variables' changes its squared errors are."""
        return self.structure.factored.skill if self.structure.factored else 1.0

    @property
    def is_deterministic(self) -> bool:
        """Whether pairs have recurred, and each has always led to the same state and reward."""
        return bool(self.structure.factored and self.structure.factored.is_deterministic)

    @property
    def fitted(self) -> Self:
        """The model as it was fitted to `data`, before any update."""
        return self._fitted or self

    def fit(self, data: Transitions) -> Self:
        """Fit the model to these transitions alone, and return it."""
        self.structure = Structure(self.problem, data, self.sources, self._seed, self._settings)
        self.data, self._shares = data, self.structure.shares[self.structure.shares > 0]
        self._fitted: Self | None = None
        self._count(data)
        return self

    def updated(self, data: Transitions) -> Self:
        """Return this structure with the visits of `data`, which begins with what was fitted."""
        if len(data) == len(self.data) or self.structure.continuous.any():
            return self.fitted
        model = copy.copy(self)
        model._fitted = self.fitted
        model._count(data)
        return model

    def is_outdated_by(self, data: Transitions) -> bool:
        """Return whether `data`, which begins with what was fitted, calls for a new fit.

        It does once it has grown by `refit_growth`, or holds a step that the model ruled out.
        """
        old, used = len(self.data), self.structure.used
        remembered = min(old, (self.problem.forget or np.inf) / np.log(2))
        if len(data) == old or len(data) - old >= (self._settings.refit_growth - 1) * remembered:
            return len(data) > old
        if old > _SMALL:
            return False
        new = self.problem.evidence(data).take(slice(old - len(data), None))
        now, before = self._score(new), self.structure.fitted
        logs, missed = np.log(before.probability), 2 * np.abs(before.errors[:, -1]).max()
        unlikely = np.log(now.probability.min()) < logs.mean() - 3 * logs.std() - 3
        misses = (
            np.abs(now.errors[:, -1]).max() > missed + self._settings.resolution * used.reward.std()
        )
        return bool(misses or (unlikely and 3 * np.exp(logs.mean()) > 1))

    def predict(
        self, states: Floats, actions: Floats, step: int | Indices = 0, most: int = 64
    ) -> WeightedOutcomes:
        """Return the predictive distribution of each pair, thinned to about `most` outcomes."""
        query = Query(states, actions, np.broadcast_to(step, len(states)), most)
        parts, rough = [rival.outcomes(query) for rival in self._rivals], len(self.sources)
        counts = np.array([r.support(query, p) for r, p in zip(self._rivals, parts, strict=True)])
        # Where one rival has little data the others speak, whatever its share is elsewhere.
        outcomes, shares = self._mixed(parts, counts / (counts + 1)), self._shares
        # A source may be wrong just where it sends nobody, so its word is never worth much.
        lent = np.minimum(counts[:rough].T, self._settings.source_count * shares[:rough] ** 2)
        count = lent.sum(1) + shares[rough:] @ counts[rough:] / (shares[rough:].sum() or 1)
        if self.pairs is not None:
            outcomes, count = self.pairs(query, outcomes, count)
        return WeightedOutcomes(*outcomes[:5], np.maximum(count, 1e-6), self._info(outcomes, query))

    def sample(
        self, states: Floats, actions: Floats, noise: Floats, step: int | Indices = 0
    ) -> SampledOutcomes:
        """Draw an outcome of each pair, by `(n, noise_size)` uniforms."""
        query = Query(states, actions, np.broadcast_to(step, len(states)), 1, noise[:, :-1])
        parts, says = (
            [rival.outcomes(query) for rival in self._rivals],
            np.ones((len(self._rivals), len(states))),
        )
        for say, rival, part in zip(says, self._rivals, parts, strict=True):
            say *= rival.support(query, part) > 0 if isinstance(rival, ExactModel) else 1
        outcomes = self._mixed(parts, says)
        if self.pairs is not None:
            outcomes = self.pairs(query, outcomes, np.zeros(len(states)))[0]
        if len(outcomes.pair) > len(states):
            outcomes = outcomes.drawn(noise[:, -1])
        return SampledOutcomes(*outcomes[1:4], self._info(outcomes, query))

    def held_out_log_likelihood(self) -> Floats:
        """Return, for each step fitted, its log density under a fit that did not see it."""
        return self.structure.log_likelihood

    def _info(self, outcomes: Predictions, query: Query) -> dict[str, Floats]:
        """A quantity that no step has reported is taken as 0."""
        return {n: outcomes.info.get(n, np.zeros(len(query.states))) for n in self.problem.limits}

    def _mixed(self, parts: list[Predictions], says: Floats) -> Predictions:
        weights = self._shares[:, None] ** 2 * says + 1e-200
        return mixed(parts, weights / weights.sum(0))

    def _score(self, data: Transitions) -> Score:
        return blended([rival.score(data) for rival in self._rivals], self._shares)

    def _count(self, data: Transitions) -> None:
        """Count the visits of `data`: in the factored model's support, and in each pair."""
        structure, new, actions = self.structure, len(data) - len(self.data), self.problem.actions
        data = self.problem.evidence(data) if new else structure.used
        self._rivals = [
            rival.updated(data) if rival is structure.factored and new else rival
            for rival in compress(structure.rivals, structure.shares)
        ]
        self.pairs: PairPosterior | None = None
        if structure.continuous.any() or not len(data) or actions.size > MAX_ACTIONS:
            return
        # A pool holds a pair's own visits, so it is judged without them.
        pooled = isinstance(self._rivals[-1], PooledModel)
        scores = [structure.held_out, structure.held_out if pooled else structure.fitted]
        if new:
            later = self._score(data.take(slice(-new, None)))
            joined = (map(np.concatenate, zip(score, later, strict=True)) for score in scores)
            scores = [Score(*(column[-len(data) :] for column in score)) for score in joined]
        levels = np.array(self._settings.concentrations)
        self.pairs = PairPosterior(actions, data, scores[0], scores[1], levels, structure.possible)


def fit_model(
    problem: Problem,
    data: Transitions,
    sources: Sequence[Source] = (),
    seed: int = 0,
    settings: ModelSettings | None = None,
) -> LearnedModel:
    """Learn a model of `problem` from `data` and any rough `sources`.

    The result depends on the arguments alone. `data` is as it was observed: forgetting is applied
    here.
    """
    return LearnedModel(problem, tuple(sources), seed, settings or ModelSettings()).fit(data)
