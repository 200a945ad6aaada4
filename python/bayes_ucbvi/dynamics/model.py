"""The learned model: rivals mixed by held-out likelihood, under each pair's own visits."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import SampledOutcomes, WeightedOutcomes
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.conditionals import levels_of
from bayes_ucbvi.dynamics.factored import FactoredModel
from bayes_ucbvi.dynamics.mixtures import mixture_shares
from bayes_ucbvi.dynamics.outcomes import Component, Outcomes, Query, Score, mixed
from bayes_ucbvi.dynamics.outliers import without_wild_readings
from bayes_ucbvi.dynamics.settings import ModelSettings
from bayes_ucbvi.dynamics.tabular import ExactModel, PooledModel
from bayes_ucbvi.dynamics.trust import PairPosterior

_NEGLIGIBLE = 0.05  # a share of the learned rivals that is not worth its time
_SMALL = 5000  # rows, up to which a surprise is worth a new fit
_MOST_ACTIONS = 4096  # for which each pair's own visits are kept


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
        data: The transitions as they were given.
        rivals: Each source's model, and then those learned from the data.
        shares: The weight of each in the mixture that best predicts held-out data.
        possible: How many values the discrete variables can take together.
        held_out: The mixture's score of each transition that was used.
    """

    def __init__(
        self,
        problem: Problem,
        data: Transitions,
        sources: Sequence[Source],
        seed: int,
        settings: ModelSettings,
    ) -> None:
        self.data, self.factored, states = data, None, problem.states
        data, self.wild_readings = without_wild_readings(
            problem.evidence(data), states.continuous, settings.outlier_ratio
        )
        self.used, every = data, data.then(*(source.data for source in sources))
        if not len(every):
            raise InputError("a model needs at least one transition, or a source to borrow from")
        columns = zip(states.variables, every.state.T, every.next_state.T, strict=True)
        levels = [levels_of(*column) for column in columns]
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
        self.held_out, self.log_likelihood = Score(np.ones(0), np.zeros((0, 1))), np.zeros(0)
        if not len(data):
            return
        scores = [rival.score(data) for rival in self.rivals]
        self.factored = FactoredModel(problem, data, levels, settings, seed)
        learned: list[FactoredModel | PooledModel] = [self.factored]
        if settings.pooled_actions and not self.continuous.any():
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
        return np.transpose(densities + np.log([score.probability for score in scores]))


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
        trusted = self.pairs is None or np.median(self.pairs.untried) > 5
        found = [
            rival.relevant if trusted and isinstance(rival, FactoredModel) else True
            for rival, _ in self._rivals
        ]
        return np.any(np.broadcast_arrays(self.structure.continuous & False, *found), axis=0)

    @property
    def stage_dependent(self) -> bool:
        """Whether the step was found to matter."""
        return any(isinstance(r, FactoredModel) and r.stage_dependent for r, _ in self._rivals)

    @property
    def fitted(self) -> Self:
        """The model as it was fitted to `data`, before any update."""
        return self._fitted or self

    def fit(self, data: Transitions) -> Self:
        """Fit the model to these transitions alone, and return it."""
        self.structure = Structure(self.problem, data, self.sources, self._seed, self._settings)
        self._count(data)
        self.data, self._fitted = data, None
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
        structure, old = self.structure, len(self.structure.data)
        remembered = min(old, (self.problem.forget or np.inf) / np.log(2))
        if len(data) == old or len(data) - old >= (self._settings.refit_growth - 1) * remembered:
            return len(data) > old
        if old > _SMALL:
            return False
        new = self.problem.evidence(data).take(slice(old - len(data), None))
        score, before = self._score(new), structure.held_out
        missed = np.abs(score.errors[:, -1]).max() - 2 * np.abs(before.errors[:, -1]).max()
        first_endings = new.terminated.any() and structure.used.terminated.sum() < 3
        return bool(
            first_endings
            or missed > self._settings.resolution * np.std(structure.used.reward)
            or score.probability.min()
            < 2 * np.quantile(before.probability, 0.002)
            < 0.01 * np.median(before.probability)
            > 0.005
        )

    def predict(
        self, states: Floats, actions: Floats, step: int | Indices = 0, most: int = 64
    ) -> WeightedOutcomes:
        """Return the predictive distribution of each pair, thinned to about `most` outcomes."""
        query = Query(states, actions, np.broadcast_to(step, len(states)), most)
        parts = [rival.outcomes(query) for rival, _ in self._rivals]
        counts = np.array(
            [r.support(query, p) for (r, _), p in zip(self._rivals, parts, strict=True)]
        )
        shares = np.array([[share] for _, share in self._rivals])
        # Where one rival has little data the others speak, whatever its share is elsewhere.
        say = shares**2 * counts / (counts + 1) + 1e-200
        rough = slice(len(self.sources))
        counts[rough] = np.minimum(counts[rough], self._settings.source_count * shares[rough] ** 2)
        outcomes, count = mixed(parts, say / say.sum(0)), counts[rough].sum(0)
        own = shares[len(self.sources) :]
        count = count + (own * counts[len(self.sources) :]).sum(0) / (own.sum() or 1)
        if self.pairs is not None:
            outcomes, count = self.pairs(query, outcomes, count)
        return WeightedOutcomes(*outcomes[:5], np.maximum(count, 1e-6), self._info(outcomes, query))

    def sample(
        self, states: Floats, actions: Floats, noise: Floats, step: int | Indices = 0
    ) -> SampledOutcomes:
        """Draw an outcome of each pair, by `(n, noise_size)` uniforms."""
        query = Query(states, actions, np.broadcast_to(step, len(states)), 1, noise[:, :-1])
        parts = [rival.outcomes(query) for rival, _ in self._rivals]
        say = (
            np.array(
                [
                    share**2
                    * (
                        rival.support(query, part) > 0
                        if isinstance(rival, ExactModel)
                        else np.ones(len(states))
                    )
                    for (rival, share), part in zip(self._rivals, parts, strict=True)
                ]
            )
            + 1e-200
        )
        outcomes = mixed(parts, say / say.sum(0))
        if self.pairs is not None:
            outcomes = self.pairs(query, outcomes, np.zeros(len(states)))[0]
        if len(outcomes.pair) > len(states):
            outcomes = outcomes.drawn(noise[:, -1])
        return SampledOutcomes(*outcomes[1:4], self._info(outcomes, query))

    def held_out_log_likelihood(self) -> Floats:
        """Return, for each step fitted, its log density under a fit that did not see it."""
        return self.structure.log_likelihood

    def _info(self, outcomes: Outcomes, query: Query) -> dict[str, Floats]:
        """A quantity that no step has reported is taken as 0."""
        return {n: outcomes.info.get(n, np.zeros(len(query.states))) for n in self.problem.limits}

    def _score(self, data: Transitions) -> Score:
        shares = np.array([share for _, share in self._rivals])
        return blended([rival.score(data) for rival, _ in self._rivals], shares)

    def _count(self, data: Transitions) -> None:
        structure, new = self.structure, len(data) - len(self.structure.data)
        data = self.problem.evidence(data) if new else structure.used
        self._rivals = [
            (rival.updated(data) if rival is structure.factored and new else rival, share)
            for rival, share in zip(structure.rivals, structure.shares, strict=True)
            if share
        ]
        self.pairs: PairPosterior | None = None
        actions = self.problem.actions
        if structure.continuous.any() or not len(data) or actions.size > _MOST_ACTIONS:
            return
        fitted = self._score(data)
        kept = max(len(data) - new, 0)  # rows that were fitted, and are not yet forgotten
        held_out = Score(
            *(
                np.concatenate([before[len(before) - kept :], now[kept:]])
                for before, now in zip(structure.held_out, fitted, strict=True)
            )
        )
        if isinstance(self._rivals[-1][0], PooledModel):  # its own visits are much of a pool
            fitted = held_out
        levels = np.array(self._settings.concentrations)
        self.pairs = PairPosterior(actions, data, held_out, fitted, levels, structure.possible)


def fit_model(
    problem: Problem,
    data: Transitions,
    sources: Sequence[Source] = (),
    seed: int = 0,
    threads: int = 1,
    settings: ModelSettings | None = None,
) -> LearnedModel:
    """Learn a model of `problem` from `data` and any rough `sources`.

    The result depends on the arguments alone. `data` is as it was observed: forgetting is applied
    here.
    """
    return LearnedModel(problem, tuple(sources), seed, settings or ModelSettings()).fit(data)
