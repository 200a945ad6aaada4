"""Dynamic programming in a model: optimistic to explore, and pessimistic to recommend."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.action_values import ActionValues
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.policy import Optimiser, Policy
from bayes_ucbvi.core.problem import MAX_ACTIONS, Problem
from bayes_ucbvi.core.protocols import DynamicsModel
from bayes_ucbvi.core.state_index import TableIndex
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.optimise import optimism, representatives
from bayes_ucbvi.optimise.finite_model import FiniteModel
from bayes_ucbvi.optimise.planning_model import PlanningModel
from bayes_ucbvi.optimise.representatives import PlanSize
from bayes_ucbvi.optimise.settings import PlannerSettings

_TO_EXPLORE = PlanSize(pairs=9_000, outcomes=200_000, widest=48, steps=150)
_TO_RECOMMEND = PlanSize(pairs=12_000, outcomes=1_500_000, widest=256, steps=300)
_PLANNED_VALUES, _STORED_VALUES, _STORED_LAYERS = 20_000_000, 600_000, 16
DISTINCT_PLANS = 8  # in a batch
_EPISODE = 50  # steps that count as one, where there are no episodes

# What has been worked out from each learned model. It depends on nothing but the model and the key.
_CACHE: "WeakKeyDictionary[Any, dict[str, tuple[Any, Any]]]" = WeakKeyDictionary()


def reseeded(policy: Policy, seed: int) -> Policy:
    """Return an exploring policy that breaks its ties in another way."""
    assert isinstance(policy.decision, ActionValues)
    return Policy(policy.problem, replace(policy.decision, seed=seed))


class Planner(Optimiser):
    """An `Optimiser` over all policies, for any `DynamicsModel`.

    Args:
        data: The transitions as they were observed. Plans start from their states.
        prices: What each unit of a limited quantity takes from the reward.
    """

    def __init__(
        self,
        problem: Problem,
        data: Transitions,
        seed: int = 0,
        threads: int = 1,
        settings: PlannerSettings | None = None,
        prices: Mapping[str, float] | None = None,
    ) -> None:
        problem.actions.require_size(MAX_ACTIONS)
        self._problem, self._data, self._seed, self._threads = problem, data, seed, threads
        self._settings = settings or PlannerSettings()
        self._prices = {name: price for name, price in (prices or {}).items() if price}
        self._axes = [variable.numbers for variable in problem.actions.variables]
        self._free = [
            self._settings.refines and variable.real is not None and variable.real.grid is None
            for variable in problem.actions.variables
        ]

    def explore(self, model: DynamicsModel | None, count: int) -> list[Policy]:
        """Return policies that are greedy for an upper quantile of the posterior (Bayes-UCBVI).

        After the first, each is curious about another side of the states, and past a few they are
        repeats with some random actions. With no model they act at random.
        """
        problem, rng = self._problem, np.random.default_rng(self._seed)
        seeds = rng.integers(2**62, size=count).tolist()
        if model is None:
            return [Policy(problem, ActionValues.uniform(problem, seed)) for seed in seeds]
        rules = self._optimistic_rules(model, min(count, DISTINCT_PLANS), rng)
        slips = [self._settings.epsilon * (place >= len(rules)) for place in range(count)]
        return [
            Policy(problem, replace(rules[place % len(rules)], seed=seed, epsilon=slips[place]))
            for place, seed in enumerate(seeds)
        ]

    def recommend(self, model: DynamicsModel | None, caution: float = 1.0) -> Policy:
        """Return the policy that is best for the posterior's mean under a pessimistic prior.

        `caution` scales what leaving the baseline costs. At 0 only ties go to the baseline. Asking
        again with another caution reuses the model's predictions.
        """
        if model is None:
            return Policy(self._problem)
        key = self._problem.masks, len(self._data), self._prices
        task, finite, costs = self._cached(model, "recommend", key, self._recommending)
        rule = self._rule(task, finite, self._pessimistic_q(task, finite.charged(caution * costs)))
        seen = np.quantile(task.states(finite.index.states), [0.01, 0.99], 0, method="nearest")
        return Policy(self._problem, rule, seen)

    def _cached(self, model: Any, name: str, key: Any, make: Any) -> Any:
        held, key = (
            _CACHE.setdefault(model, {}) if hasattr(model, "fitted") else {},
            (self._settings, key),
        )
        if name not in held or held[name][0] != key:
            task, *rest = make(model)
            held[name] = (
                key,
                (task.on(task.problem, None), *rest),
            )  # or the model would never be freed
        return held[name][1]

    def _evidence(self, model: DynamicsModel, data: Transitions) -> Transitions:
        """Return the real steps or, before there are any, those of the model's sources."""
        if not len(data := self._problem.evidence(data)):
            data = data.then(*(source.data for source in getattr(model, "sources", ())))
        if not len(data):
            raise InputError("a plan needs at least one transition, to know where episodes start")
        return data

    def _charges(self, info: Mapping[str, Floats]) -> Floats | float:
        return sum(price * np.nan_to_num(info.get(name, 0)) for name, price in self._prices.items())

    def _objective(self, task: PlanningModel, finite: FiniteModel, size: PlanSize) -> Objective:
        """Return the objective, cut to a rolling horizon where it cannot be solved exactly."""
        objective, pairs = self._problem.objective, finite.count.size
        exact = task.is_discrete and pairs <= 2 * representatives.EXACT_PAIRS
        if objective.infinite and exact:
            return objective
        most = max(size.steps, _PLANNED_VALUES // pairs * (exact or task.clocked))
        return Objective(int(min(objective.horizon, most)), objective.discount)

    def _layers(self, steps: int, room: int) -> list[int]:
        """Return the numbers of steps to go that keep a layer: all, or a geometric series."""
        if self._problem.objective.infinite or room <= 1:
            return [steps]
        series = np.geomspace(1, steps, min(room, steps)).round().astype(int)
        return list(np.maximum(series, np.arange(len(series)) + 1).tolist())

    def _rule(
        self, task: PlanningModel, finite: FiniteModel, q: Floats, smooth: bool = True
    ) -> ActionValues:
        """Keep the advantages of as many steps as a small file has room for."""
        index, room = finite.index, _STORED_VALUES // finite.count.size * (not task.clocked)
        left = self._layers(len(q), room if task.is_discrete else min(room, _STORED_LAYERS))
        advantages, blur = finite.advantages(q[len(q) - np.array(left)]), index.blur()
        # Interpolation errs at random, and a maximum feeds on that.
        for _ in range(self._settings.smoothing * (smooth and not task.is_discrete)):
            advantages = np.array([blur @ layer for layer in advantages])
        advantages[advantages > -self._settings.tie * finite.reward[finite.known].std()] = 0
        scale = float(-advantages.min()) / 1000 or 1.0
        stored = (advantages / scale).astype(np.float16)
        reach = max(1.0, 2 * index.spacing) if smooth else np.inf
        known = finite.count.max(1) >= 1
        return ActionValues(
            self._problem, index, finite.axes, stored, left, scale, reach, known, self._free
        )

    def _exploring(
        self, fitted: DynamicsModel
    ) -> tuple[PlanningModel, Floats, int, FiniteModel | None]:
        """Return the points to explore on and, unless new visits change them, their outcomes."""
        data = self._evidence(fitted, getattr(fitted, "data", self._data))
        grid, is_deterministic = self._problem.actions.grid, getattr(fitted, "is_deterministic", 0)
        # Where one try settles a pair, a variable may be idle only until the right pair is tried.
        searches = self._problem.states.size * len(grid) <= representatives.EXACT_PAIRS
        task = PlanningModel(self._problem, fitted, data, not (is_deterministic and searches))
        points, most, recurs = representatives.first_points(task, grid, _TO_EXPLORE)
        finite = None if recurs else FiniteModel.of(task, task.index(points), self._axes, most)
        return task, points, most, finite

    def _optimistic_rules(
        self, model: DynamicsModel, count: int, rng: np.random.Generator
    ) -> list[ActionValues]:
        problem, settings, fitted = self._problem, self._settings, getattr(model, "fitted", model)
        task, points, most, finite = self._cached(
            fitted, "explore", bool(problem.masks), self._exploring
        )
        task, data = task.on(problem, model), problem.evidence(self._data)
        finite = finite or FiniteModel.of(task, task.index(points), self._axes, most)
        finite = finite.charged(self._charges(finite.info)).masked(task, optimistic=True)
        visits, sparse = None, False
        if isinstance(finite.index, TableIndex):
            tries = finite.tries(task, data)
            visits, sparse = tries.sum(1), optimism.is_sparse(finite, tries, settings.sparse_share)
            finite = optimism.with_exceptions(finite, tries, sparse, settings)
            finite = optimism.with_neglect(finite, tries, problem.actions, settings.neglect)
        objective, rules = self._objective(task, finite, _TO_EXPLORE), []
        told = replace(problem, reward_range=None, max_return=None) if self._prices else problem
        steps = min(objective.horizon, 1 / max(1 - objective.discount, 1e-9))
        prior = optimism.optimistic_prior(told, finite, steps, settings.optimism, sparse)
        episode = len(self._data) // _EPISODE if problem.objective.infinite else self._data.episodes
        values = None
        for place in range(count):
            own = finite
            if not task.is_discrete:
                own = optimism.with_assurance(finite, episode + place, settings)
            own = own if values is None else optimism.perturbed(own, values, rng)
            q = own.optimistic_q(objective, prior, visits, self._threads)
            values = np.where(own.allowed, q[0], -np.inf).max(1) if values is None else values
            if settings.adapts and task.is_discrete and not task.clocked:
                rules.append(self._adaptive_rule(own, q, prior.count))
            else:
                rules.append(self._rule(task, own, q, smooth=False))
        return rules

    def _adaptive_rule(self, finite: FiniteModel, q: Floats, prior_count: float) -> ActionValues:
        left, objective = (
            self._layers(len(q), _STORED_VALUES // finite.count.size),
            self._problem.objective,
        )
        q, adds = q[len(q) - np.array(left)], objective.discount == 1 and objective.kind != "total"
        return optimism.AdaptiveActionValues(
            *(self._problem, finite.index, finite.axes, finite.advantages(q), left),
            refined=self._free,
            values=q.max(2),
            counts=finite.count + prior_count,
            gain=adds * float(finite.reward[finite.known].max()),
        )

    def _pessimistic_q(self, task: PlanningModel, finite: FiniteModel) -> Floats:
        objective = self._objective(task, finite, _TO_RECOMMEND)
        count = self._settings.pessimistic_count / task.skill
        guesses = np.zeros(finite.count.shape)
        if task.is_deterministic and isinstance(finite.index, TableIndex):
            untried = finite.tries(task, self._problem.evidence(self._data)) == 0
            guesses = self._settings.guess_count * untried
        return finite.pessimistic_q(objective, count, guesses, self._threads)

    def _recommending(
        self, model: DynamicsModel
    ) -> tuple[PlanningModel, FiniteModel, Floats | float]:
        """Plan a few times, adding states and actions where the last plan goes.

        Also return what leaving the baseline costs each pair.
        """
        problem, settings, data = self._problem, self._settings, self._evidence(model, self._data)
        task, rng = PlanningModel(problem, model, data), np.random.default_rng(len(data))
        size = _TO_RECOMMEND._replace(pairs=settings.pairs)
        points, most, recurs = representatives.first_points(task, problem.actions.grid, size)
        count, axes, embedding = len(points), self._axes, task.embedding
        paid = data.reward - self._charges(data.info)
        for left in reversed(range(1 if recurs else settings.rounds)):
            with_baseline = problem.baseline is not None and not left
            finite = FiniteModel.of(task, task.index(points, embedding), axes, most, with_baseline)
            # Under one price all states may change their minds at once, far past a limit.
            spread = 1 + settings.price_spread * np.cos(np.arange(len(points)))[:, None]
            finite = finite.charged(self._charges(finite.info) * spread)
            finite = finite.masked(task, optimistic=False)
            # A trend with little support is no reason to expect more than any step has paid.
            finite = finite.charged(np.maximum(finite.reward - paid.max(), 0) * (finite.count < 1))
            if left:
                rule = self._rule(task, finite, self._pessimistic_q(task, finite))
                rule = replace(rule, problem=replace(problem, baseline=None))
                added, embedding, taken = representatives.along(
                    task, rule, count, settings.epsilon, rng
                )
                points = representatives.distinct(task, np.vstack([points, added]))
                axes = self._finer_axes(taken)
        return task, finite, self._departure_costs(task, finite, paid) if with_baseline else 0.0

    def _finer_axes(self, taken: Floats) -> list[Floats]:
        """Move each free axis from an even spacing towards the quantiles of the actions taken."""
        axes = list(self._axes)
        for place, (axis, column) in enumerate(zip(axes, taken.T, strict=True)):
            if self._free[place] and self._problem.allowed is None and not self._problem.masks:
                even = np.linspace(axis[0], axis[-1], len(column) // 2 + 2)
                inside = column[(axis[0] < column) & (column < axis[-1])]
                shares = np.linspace(0, 1, len(axis) + 4 * (len(axes) == 1))
                axes[place] = np.unique(np.quantile(np.append(even, inside), shares))
        return axes

    def _departure_costs(self, task: PlanningModel, finite: FiniteModel, paid: Floats) -> Floats:
        """Charge a standard error for leaving the baseline, and the square of the distance."""
        settings, distance = self._settings, np.zeros(finite.count.shape)
        gaps = (finite.actions - finite.actions[:, -1:]).transpose(2, 0, 1)
        for variable, gap in zip(self._problem.actions.variables, gaps, strict=True):
            distance += (
                (gap / (np.ptp(variable.numbers) or 1)) ** 2 if variable.numeric else gap != 0
            )
        seen = finite.index.project(task.seen[:: len(task.seen) // 1000 + 1])[0][:, 0]
        values = finite.advantages(self._pessimistic_q(task, finite)[:1])[0, seen]
        advantage, typical = -values[:, -1].mean(), distance[seen, values.argmax(1)].mean()
        error = np.hypot(paid.std(), advantage) / np.sqrt(np.minimum(finite.count, len(paid)) + 1)
        region = settings.trust_region * advantage * distance / (typical or 1)
        return np.asarray(settings.loyalty * error * (distance > 0) + region)
