"""Dynamic programming in a model: optimistic to explore, and pessimistic to recommend."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from bayes_ucbvi.agents.planning import OptimisticPrior, PseudoCounts, plan
from bayes_ucbvi.base import limits
from bayes_ucbvi.core.action_values import ActionValues, product_of
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import DynamicsModel
from bayes_ucbvi.core.state_index import TableIndex, spread_out
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.optimise import representatives
from bayes_ucbvi.optimise.adaptation import AdaptiveActionValues
from bayes_ucbvi.optimise.discretisation import FiniteModel, PlanningModel
from bayes_ucbvi.optimise.settings import PlannerSettings

MOST_ACTIONS = 4096
MOST_PAIRS = 2_000_000  # of states that recur, times actions

_EXACT_PAIRS = 40_000  # up to which every state is planned
_TO_EXPLORE, _TO_RECOMMEND = (9_000, 200_000, 48), (12_000, 1_500_000, 256)  # pairs, outcomes, each
_MOST_POINTS = 4000  # representative states that one round adds
_STEPS_AHEAD = 150, 300  # on representative states, to explore and to recommend
_MOST_VALUES = 20_000_000, 600_000  # of a plan, and of a stored policy
_DISTINCT_PLANS = 8  # in a batch

_CACHE: "WeakKeyDictionary[Any, dict[Any, Any]]" = WeakKeyDictionary()


class Planner:
    """An `Optimiser` over all policies, for any `DynamicsModel`.

    Args:
        data: The transitions as they were observed. Plans start from their states, so with no real
            ones give a source's.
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
        problem.actions.require_size(MOST_ACTIONS)
        settings = settings or PlannerSettings()
        self._problem, self._data, self._seed = problem, data, seed
        self._threads, self._settings, self._prices = threads, settings, dict(prices or {})
        free = [v.real is not None and v.real.grid is None for v in problem.actions.variables]
        self._refined = [is_free and settings.refines for is_free in free]
        self._axes = [variable.numbers for variable in problem.actions.variables]

    def explore(self, model: DynamicsModel | None, count: int) -> list[Policy]:
        """Return policies that are greedy for an upper quantile of the posterior (Bayes-UCBVI).

        After the first, each is curious about another side of the states and actions. With no
        model they act at random.
        """
        problem, rng = self._problem, np.random.default_rng(self._seed)
        seeds = rng.integers(2**62, size=count).tolist()
        if model is None:
            return [Policy(problem, ActionValues.uniform(problem, seed)) for seed in seeds]
        task, finite = self._exploring_model(model)
        finite = self._priced(finite).masked(task, optimistic=True)
        prior, data = self._prior(finite), self._evidence(model)
        rules = []
        for place in range(min(count, _DISTINCT_PLANS)):
            counts, visits = self._exploring_counts(task, finite, data, place)
            varied = replace(finite, count=counts)
            if (
                getattr(self, "_sparse", False)
                and problem.reward_range
                and problem.terminates is not False
            ):
                prior = replace(
                    prior,
                    terminal_reward_range=(
                        prior.reward_range[0],
                        max(problem.reward_range[1], prior.reward_range[1]),
                    ),
                )
            if place:
                varied = _perturbed(varied, float(np.ptp(prior.reward_range)), rng)
            q = self._solve(task, varied, _STEPS_AHEAD[0], prior, visits)
            rules.append(self._exploring_rule(task, varied, q, prior))
        slips = self._settings.epsilon
        return [
            Policy(
                problem,
                replace(rules[i % len(rules)], seed=seed, epsilon=slips * (i >= len(rules))),
            )
            for i, seed in enumerate(seeds)
        ]

    def recommend(self, model: DynamicsModel | None, caution: float = 1.0) -> Policy:
        """Return the policy that is best for the posterior mean less some standard errors.

        `caution` scales what leaving the baseline costs. At 0 only ties go to the baseline. Asking
        again with another caution reuses the model's predictions.
        """
        if model is None:
            return Policy(self._problem)
        key = (
            "recommend",
            self._settings,
            self._problem.masks,
            len(self._data),
            *self._prices.items(),
        )
        if key not in (cache := _cache_of(model)):
            for old in [old for old in cache if old[0] == "recommend"]:
                del cache[old]
            cache[key] = self._recommending_model(model)
        task, finite, error, q = cache[key]
        if caution and self._problem.baseline is not None:
            toll = self._departure_costs(task, finite, error, q)
            q = self._solve(task, finite.charged(caution * toll), _STEPS_AHEAD[1])
        low, high = np.quantile(
            task.states(finite.index.states), [0.01, 0.99], axis=0, method="nearest"
        )
        return Policy(self._problem, self._rule(task, finite, q), np.array([low, high]))

    def _evidence(self, model: DynamicsModel, data: Transitions | None = None) -> Transitions:
        """Return the real steps or, before there are any, those of the model's sources."""
        data = self._problem.evidence(self._data if data is None else data)
        return data if len(data) else data.then(*(s.data for s in getattr(model, "sources", ())))

    def _exploring_model(self, model: DynamicsModel) -> tuple[PlanningModel, FiniteModel]:
        """Representative states, and their outcomes, are kept until the model is fitted again."""
        fitted = getattr(model, "fitted", model)
        cache, key = (
            _cache_of(fitted) if hasattr(model, "fitted") else {},
            (self._settings, bool(self._problem.masks)),
        )
        if key not in cache:
            data = self._evidence(fitted, getattr(fitted, "data", None))
            task = PlanningModel(self._problem, fitted, data)
            points, most, recurs = self._first_points(task, _TO_EXPLORE)
            finite = None if recurs else FiniteModel.of(task, task.index(points), self._axes, most)
            cache[key] = task.detached(), points, most, finite
        task, points, most, finite = cache[key]
        task = task.attached(self._problem, model)
        return task, finite or FiniteModel.of(task, task.index(points), self._axes, most)

    def _first_points(
        self, task: PlanningModel, budget: tuple[int, int, int]
    ) -> tuple[Floats, int, bool]:
        """Return the states to plan, the outcomes a pair may have, and whether states recur."""
        (pairs, outcomes, widest), grid = budget, product_of(self._axes)
        points = representatives.every_state(task, _EXACT_PAIRS // len(grid))
        rng, recurs = np.random.default_rng(len(task.seen)), True
        if points is None:
            seen = representatives.distinct(task, task.seen)
            recurs = task.is_discrete and 6 * len(seen) < len(task.seen)
            widest = widest if recurs else 8
            probes = rng.choice(task.seen, 32), rng.choice(grid, 32)
            if self._problem.allowed is not None:
                probes = probes[0], grid[task.allowed(probes[0], grid).argmax(1)]
            width = len(task.predict(*probes, widest).pair) / 32
            count = int(
                np.clip(
                    pairs / max(len(grid), 2) / width ** (0.0 if recurs else 0.5), 60, _MOST_POINTS
                )
            )
            points = representatives.wander(task, grid, count, rng)
            if recurs:
                limits.require_memory("this plan", 2000 * len(seen) * len(grid))
                points = representatives.distinct(
                    task, np.vstack([seen[: MOST_PAIRS // len(grid)], points])
                )
        return points, int(np.clip(outcomes // (len(points) * len(grid)), 6, widest)), recurs

    def _recommending_model(
        self, model: DynamicsModel
    ) -> tuple[PlanningModel, FiniteModel, Floats, Floats]:
        """Plan a few times, adding states and actions where the last plan goes."""
        data, settings = self._evidence(model), self._settings
        task, rng = PlanningModel(self._problem, model, data), np.random.default_rng(len(data))
        points, most, recurs = self._first_points(task, _TO_RECOMMEND)
        count, axes, embedding = len(points), self._axes, task.embedding
        best = float((data.reward - _charges(self._prices, data.info)).max())
        for left in reversed(range(1 if recurs else settings.rounds)):
            with_baseline = self._problem.baseline is not None and not left
            finite = FiniteModel.of(task, task.index(points, embedding), axes, most, with_baseline)
            finite = self._priced(finite).masked(task, optimistic=False)
            # A trend is no reason to expect more than any step has paid.
            finite = finite.charged(np.maximum(finite.reward - best, 0) / (1 + finite.count) * 0)
            q = self._solve(task, finite, _STEPS_AHEAD[1])
            if left:
                reached, taken = self._followed(task, self._rule(task, finite, q), count, rng)
                embedding = representatives.focused(task, reached)
                even = spread_out(embedding(reached), count * 7 // 10, rng)
                added = reached[np.union1d(even, rng.permutation(len(reached))[: count * 3 // 10])]
                added = representatives.rounded(task, added, embedding)
                points = representatives.distinct(task, np.vstack([points, added]))
                axes = self._finer_axes(taken)
        error = self._standard_errors(finite, q, float(data.reward.var()))
        toll = settings.pessimism * error
        finite = finite.charged(toll)
        return task.detached(), finite, error, self._solve(task, finite, _STEPS_AHEAD[1])

    def _followed(
        self, task: PlanningModel, rule: ActionValues, count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the points that a rule reaches in the model, and the actions that it chose."""
        steps, grid, own = int(min(self._problem.horizon, _STEPS_AHEAD[0])), rule.grid, []
        origins = task.seen if self._problem.objective.infinite else task.starts
        starts, others = rng.choice(origins, (2, max(100, 2 * count // steps)))
        moved = starts + (starts - others) * rng.uniform(-0.5, 0.2, starts.shape)
        starts = np.where(task.discrete | (task.embedding.periods > 0), starts, moved)
        starts = representatives.rounded(task, starts, task.embedding)
        starts = starts[np.arange(len(moved)) % len(starts)]

        alone = replace(rule, problem=replace(self._problem, baseline=None))

        def act(step: int, points: Floats) -> Floats:
            states = task.states(points)
            allowed = self._problem.available(states)
            own.append(alone.act(step, states, allowed, None))
            anything = (
                allowed[:, self._problem.actions.index(grid)] * rng.random((len(points), len(grid)))
            ).argmax(1)
            slips = rng.random((len(points), 1)) < self._settings.epsilon
            return np.where(slips, grid[anything], own[-1])

        reached = representatives.simulated(task, act, starts, steps, rng)[0]
        return np.vstack([starts, reached]), np.vstack(own)

    def _finer_axes(self, taken: Floats) -> list[Floats]:
        """Move each free axis from an even spacing towards the quantiles of the actions taken."""
        if self._problem.allowed is not None or self._problem.masks:
            return self._axes
        axes = []
        for axis, is_free, column in zip(self._axes, self._refined, taken.T, strict=True):
            if is_free and len(axis) > 3:
                even = np.linspace(axis[0], axis[-1], len(column) // 2 + 2)
                inside = column[(axis[0] < column) & (column < axis[-1])]
                axis = np.quantile(np.append(even, inside), np.linspace(0, 1, len(axis)))
            axes.append(np.unique(axis) if is_free else axis)
        return axes

    def _priced(self, finite: FiniteModel) -> FiniteModel:
        return finite.charged(_charges(self._prices, finite.info))

    def _standard_errors(self, finite: FiniteModel, q: Floats, reward_variance: float) -> Floats:
        """Return the standard error of each pair's reward and next value, at the first step."""
        later = (
            q[1 % len(q)].max(1) * self._problem.objective.discount * (self._problem.horizon > 1)
        )
        variance, doubt = finite.target_variance(later), 1 / (finite.count + 0.25)
        usual = np.average(variance, weights=np.minimum(finite.count, 100) * finite.allowed)
        blind = np.minimum(doubt, 1) ** 2 * (usual + reward_variance) / 10
        return np.asarray(np.sqrt(doubt * (variance + usual) / 2 + blind))

    def _departure_costs(
        self, task: PlanningModel, finite: FiniteModel, error: Floats, q: Floats
    ) -> Floats:
        """Return what each action costs for not being the baseline's, at a caution of 1."""
        settings, space = self._settings, self._problem.actions
        gaps = finite.actions - finite.actions[:, -1:]
        distance = np.zeros(error.shape)
        for variable, gap in zip(space.variables, gaps.transpose(2, 0, 1), strict=True):
            distance += (
                (gap / (np.ptp(variable.numbers) or 1)) ** 2 if variable.numeric else gap != 0
            )
        seen = finite.index.project(task.seen[:: len(task.seen) // 1000 + 1])[0][:, 0]
        values = np.where(finite.allowed, q[0], -np.inf)[seen]
        advantage = np.nan_to_num(values.max(1) - values[:, -1], posinf=0).mean()
        typical = distance[seen, values.argmax(1)].mean() + 1e-9
        early = 20 / max(len(task.starts), len(task.seen) / 100) ** 2
        toll = (settings.loyalty + early) * error * (
            distance > 0
        ) + settings.trust_region * advantage * distance / typical
        return np.asarray(toll - settings.pessimism * error * (distance == 0))

    def _prior(self, finite: FiniteModel) -> OptimisticPrior:
        """Hope for a little more than the model expects where it has data."""
        problem = self._problem
        known = finite.allowed & (finite.count >= min(1, np.median(finite.count[finite.allowed])))
        going = finite.reward[known & (finite.ending < 0.5)]
        going = going if len(going) else np.zeros(1)
        low, high = float(going.min()), float(going.max())
        told = (problem.reward_range if not self._prices else None) or (-np.inf, np.inf)
        spread = high - low
        if spread <= 1e-3 * abs(high):
            spread = abs(high) or (np.ptp(told) if np.isfinite(told).all() else 1)
        hoped = max(high, min(high + self._settings.hope * spread, told[1]))
        least = min(float(finite.reward[finite.allowed].min()), low - 1e-3 * spread)
        final, terminal = finite.final_reward[finite.allowed & (finite.ending > 0)], None
        if len(final) or problem.terminates:
            terminal = min(least, final.min(initial=least)), max(hoped, final.max(initial=hoped))
        steps = min(problem.horizon, _STEPS_AHEAD[0], 1 / max(1 - problem.objective.discount, 1e-9))
        cap = problem.max_return
        usable = cap is not None and cap > max(least, steps * least) and not self._prices
        return OptimisticPrior((least, hoped), terminal, cap if usable else None)

    def _exploring_counts(
        self, task: PlanningModel, finite: FiniteModel, data: Transitions, place: int
    ) -> tuple[Floats, Floats | None]:
        """Return the pseudo-counts to explore on, and the real visits to each planned state."""
        settings, index = self._settings, finite.index
        if not isinstance(index, TableIndex):
            episode = int(np.count_nonzero(self._data.step == 0)) + place
            if self._problem.objective.infinite:
                episode = len(self._data) // 50 + place
            bold = episode < settings.patience / 2 or episode % 3 == 0
            scale = (1 + (episode / settings.patience) ** 2) * (1 if bold else settings.assurance)
            return np.minimum(finite.count * scale, 1e8), None
        found = index.find(task.points(data.state, data.step))
        pair = (found * finite.count.shape[1] + self._problem.actions.index(data.action))[
            found >= 0
        ]
        tries = np.bincount(pair, data.weight[found >= 0], finite.count.size).reshape(
            finite.count.shape
        )
        visits = tries.sum(1)
        # Any untried pair may be an exception, which is worth more of a look as the data grows.
        density = max(visits.sum() / finite.allowed.sum(), 1)
        cap = np.full(tries.shape, settings.untried_count / density**3)
        if self._is_sparse(finite, tries):
            pairs = np.arange(tries.size)
            stays = finite.transitions[pairs, pairs // tries.shape[1]].reshape(tries.shape)
            cap[stays > 0.8] = np.minimum(cap[stays > 0.8], settings.idle_count)
            cap[visits == 0] = settings.unvisited_count
            self._sparse = True
        cap[tries > 0] = np.inf
        return np.minimum(finite.count, cap), visits

    def _is_sparse(self, finite: FiniteModel, tries: Floats) -> bool:
        """Return whether most steps pay what their action usually does, so that no trend leads on."""
        state, action = np.nonzero(tries)
        paid = (finite.reward + finite.ending * (finite.final_reward - finite.reward))[
            state, action
        ]
        usual = np.array(
            [
                np.median(paid[action == a]) if (action == a).any() else 0
                for a in range(tries.shape[1])
            ]
        )
        alike = np.abs(paid - usual[action]) <= 0.01 * np.ptp(paid) + 1e-12
        return bool(alike.mean() > 0.8)

    def _objective(self, task: PlanningModel, finite: FiniteModel, ahead: int) -> Objective:
        """Return the objective, cut to a rolling horizon where it cannot be solved exactly."""
        objective = self._problem.objective
        exact = (
            isinstance(finite.index, TableIndex)
            and len(finite.index.states) * finite.count.shape[1] <= _EXACT_PAIRS
        )
        if objective.infinite and exact:
            return objective
        most = max(_MOST_VALUES[0] // finite.count.size, ahead) if exact or task.clocked else ahead
        return Objective(int(min(objective.horizon, most)), objective.discount)

    def _solve(
        self,
        task: PlanningModel,
        finite: FiniteModel,
        ahead: int,
        prior: OptimisticPrior | None = None,
        visits: Floats | None = None,
    ) -> Floats:
        """Return Q, `(steps, states, columns)`, at the mean or, with a prior, at a quantile."""
        (states, columns), objective = finite.allowed.shape, self._objective(task, finite, ahead)
        entries, count = finite.transitions.tocoo(), finite.count.ravel()
        going, ends = entries.row, np.flatnonzero(finite.ending)
        parts: list[tuple[Any, ...]] = [
            (going, finite.reward.ravel()[going], entries.col, entries.data * count[going], False),
            (
                ends,
                finite.final_reward.ravel()[ends],
                0,
                (finite.ending.ravel() * count)[ends],
                True,
            ),
        ]
        allowed = finite.allowed
        if prior is None and not objective.infinite and self._settings.pessimistic_count:
            # One more state stands for being lost, and pays the worst reward that data supports.
            pairs, known = (
                np.flatnonzero(allowed),
                allowed & (finite.count >= min(1, finite.count.max())),
            )
            worst = finite.reward[known & (finite.ending < 1)].min(
                initial=finite.reward[known].max()
            )
            worst = min(worst, 0) if len(ends) and not task.clocked else worst
            once = min(finite.final_reward[known].min() - worst, 0) * bool(len(ends))
            lost = self._settings.pessimistic_count * (1 - finite.ending.ravel()[pairs])
            parts += [(pairs, finite.reward.ravel()[pairs] + once, states, lost, False)]
            parts += [(np.array([allowed.size]), worst, states, 1.0, False)]
            allowed = np.vstack([allowed, np.arange(columns) == 0])
        pair, reward, after, weight, ended = map(
            np.concatenate, zip(*(np.broadcast_arrays(*p) for p in parts), strict=True)
        )
        counts = PseudoCounts(pair // columns, pair % columns, reward, after, weight, ended)
        return plan(
            counts, allowed, objective, prior=prior, visits=visits, threads=self._threads
        ).q[:, :states]

    def _exploring_rule(
        self, task: PlanningModel, finite: FiniteModel, q: Floats, prior: OptimisticPrior
    ) -> ActionValues:
        if not (self._settings.adapts and isinstance(finite.index, TableIndex)) or task.clocked:
            return replace(self._rule(task, finite, q, exploring=True), reach=np.inf)
        left = _layers(len(q), _MOST_VALUES[0] // 10 // finite.count.size, self._problem)
        q, objective = q[len(q) - np.array(left)], self._problem.objective
        values, gain = q.max(2), 0.0
        if objective.discount == 1 and objective.kind != "total":
            gain = float(np.quantile(finite.reward[finite.allowed], 0.9))
        advantages = _advantages(q, finite)
        return AdaptiveActionValues(
            self._problem, finite.index, finite.axes, advantages, left,
            refined=self._refined, values=values, counts=finite.count + prior.count, gain=gain,
        )  # fmt: skip

    def _rule(
        self, task: PlanningModel, finite: FiniteModel, q: Floats, exploring: bool = False
    ) -> ActionValues:
        """Keep the advantages of as many steps as a small file has room for."""
        index, room = finite.index, 1 if task.clocked else _MOST_VALUES[1] // finite.count.size
        left = _layers(
            len(q), room if isinstance(index, TableIndex) else min(room, 16), self._problem
        )
        advantages = _advantages(q[len(q) - np.array(left)], finite)
        near, squares = index.nearest(index.states, 12)
        if not (isinstance(index, TableIndex) or exploring):
            # Interpolation errs at random, and a maximum feeds on that.
            shares = np.exp(-2 * squares / (squares[:, -1:] + 1e-12))
            shares /= shares.sum(1, keepdims=True)
            starts = np.arange(0, near.size + 1, near.shape[1])
            blur = sparse.csr_array((shares.ravel(), near.ravel(), starts), (len(near), len(near)))
            for _ in range(self._settings.smoothing):
                advantages = np.array([blur @ layer for layer in advantages])
        scale = float(-advantages.min()) / 1000 or 1.0
        return ActionValues(
            self._problem,
            index,
            finite.axes,
            (advantages / scale).astype(np.float16),
            left,
            scale,
            max(1.0, 2 * float(np.sqrt(np.quantile(squares[:, 1 % near.shape[1]], 0.9)))),
            finite.count.max(1) >= 1,
            self._refined,
        )


def _cache_of(model: Any) -> dict[Any, Any]:
    return _CACHE.setdefault(model, {}) if hasattr(model, "fitted") else {}


def _charges(prices: Mapping[str, float], info: Mapping[str, Floats]) -> Floats | float:
    return sum(price * np.nan_to_num(info[name]) for name, price in prices.items() if name in info)


def _advantages(q: Floats, finite: FiniteModel) -> Floats:
    """A state nearby may allow what a planned one does not: that counts as its worst action."""
    q = q - q.max(2, keepdims=True)
    return np.where(finite.allowed, q, q.min(2, keepdims=True, where=finite.allowed, initial=0))


def _layers(steps: int, room: int, problem: Problem) -> Sequence[int]:
    """Return the numbers of steps to go that keep a layer: all, or a geometric series."""
    if problem.objective.infinite or room <= 1:
        return [steps]
    if steps <= room:
        return range(1, steps + 1)
    series = np.geomspace(1, steps, room).round().astype(int)
    return list(np.maximum(series, np.arange(1, room + 1)).tolist())


def _perturbed(finite: FiniteModel, spread: float, rng: np.random.Generator) -> FiniteModel:
    """Tilt the pseudo-counts along a random direction, and move each reward within its error."""
    features = finite.index.embedding(finite.index.states)
    side = features @ rng.normal(size=features.shape[1])
    count = finite.count
    if not isinstance(finite.index, TableIndex):
        count = count * np.exp(2 * (side - side.mean()) / (side.std() or 1))[:, None]
    noise = rng.normal(size=count.shape) + rng.normal(size=count.shape[1])
    shaken = finite.charged(spread / 10 * noise / np.sqrt(count + 1))
    return replace(shaken, count=count.clip(1e-6, 1e8))
