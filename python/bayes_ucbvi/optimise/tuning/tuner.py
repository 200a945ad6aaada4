"""The optimiser whose policies are the user's rule, with other parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import DynamicsModel, PlayedEpisode
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.optimise.limits import DRAWS, is_solved
from bayes_ucbvi.optimise.tuning.acquisition import Response, Results
from bayes_ucbvi.optimise.tuning.cube import UnitCube
from bayes_ucbvi.optimise.tuning.emulator import Emulator, emulate
from bayes_ucbvi.optimise.tuning.settings import TuningSettings

_CURVE = 41  # the most values at which a parameter's effect is given
_FINALISTS = 5
_Z_90 = 1.645

# A tuner lives for one episode, and a search in a model serves many.
_EMULATORS: WeakKeyDictionary[DynamicsModel, dict[Any, Emulator]] = WeakKeyDictionary()


class ParameterEffect(NamedTuple):
    """The gain over the default rule as one parameter takes `values`, with the others as advised.

    `low` and `high` are a 90% posterior interval at each value. Large losses are understated,
    since the surrogate compresses them.
    """

    name: str
    values: list[Any]
    mean: Floats
    low: Floats
    high: Floats
    default: Any
    chosen: Any


@dataclass(frozen=True, eq=False)
class RuleTuner:
    """Bayesian optimisation of real returns, with the return in a dynamics model as a regressor.

    Its answers depend on its attributes and the model alone. With no model, it is plain Bayesian
    optimisation with common random numbers.

    Attributes:
        data: The steps to which the model was fitted. Simulations start where its episodes did.
        history: The real episodes of the rule, in order.
        fitted: How many of those there were when the model was fitted. By default, all.
        trusted: Whether the model is known to be right, so that real returns are not needed.
    """

    problem: Problem
    data: Transitions
    history: Sequence[PlayedEpisode]
    seed: int
    settings: TuningSettings = field(default_factory=TuningSettings)
    fitted: int | None = None
    trusted: bool = False

    def explore(self, model: DynamicsModel | None, count: int) -> list[Policy]:
        """Return policies with high upper quantiles, among those expected to keep to the limits.

        The first episode on each simulator seed is instead the likely best, for comparison.
        """
        if self.trusted:
            return [self._most_promising(model)] * count
        settings, played, response = self.settings, len(self.history), self._response(model)
        rng = np.random.default_rng([self.seed, played])
        anchor = response.best(response.points, self._default, 0, 0)
        region = self._region(response, anchor)
        points, spent = [] if played else [self._default], response.points[:0]
        if played and len({settings.seed_number(self.problem, played - i) for i in (0, 1)}) > 1:
            candidates = response.search(anchor, region, 0, 0, rng)
            points.append(response.best(candidates, anchor, -settings.pessimism, 0))
        elif played and (seed := self.history[-1].seed) is not None:
            spent = response.points[[e.seed == seed for e in self.history[-settings.max_history :]]]
        while count > len(points):
            candidates = response.search(anchor, region, settings.optimism, 0, rng)
            wanted = min(count - len(points), 2 * settings.population)
            points.extend(response.batch(candidates, wanted, settings.optimism, spent))
        return [self._policy(point) for point in points]

    def recommend(self, model: DynamicsModel | None) -> Policy:
        """Return the best by a lower quantile, of those played or, under limits, near them."""
        return self._policy(self._advice(model)[1])

    def effects(self, model: DynamicsModel | None) -> list[ParameterEffect]:
        """Return each parameter's effect on the return."""
        (response, advised), cube, found = self._advice(model), self._cube, []
        ends = np.array([self._row(self._default), self._row(advised)])
        for axis, variable in enumerate(cube.space.variables):
            points = np.tile(advised, (_CURVE, 1))
            points[:, axis] = np.linspace(0, 1, _CURVE)
            rows = np.tile(ends[1], (_CURVE + 2, 1))
            rows[:, axis] = np.r_[cube.rows(points)[:, axis], ends[:, axis]]
            rows = np.unique(rows, axis=0)
            points = np.vstack([self._default, cube.points(rows)])
            mean, variance = (part[1:] for part in response.value.belief(points, relative=True))
            error, values = _Z_90 * np.sqrt(variance), variable.values_of(rows[:, axis])
            marks = variable.values_of(ends[:, axis])
            found.append(
                ParameterEffect(variable.name, values, mean, mean - error, mean + error, *marks)
            )
        return found

    @cached_property
    def _cube(self) -> UnitCube:
        assert self.problem.tune is not None
        return UnitCube(self.problem.tune)

    @cached_property
    def _default(self) -> Floats:
        return np.asarray(self._cube.points(self.problem.defaults[None])[0])

    def _row(self, point: Floats) -> Floats:
        """Return a point's row. A default that it keeps is not rounded."""
        rounded = self._cube.rows(point[None])[0]
        return np.where(point == self._default, self.problem.defaults, rounded)

    def _policy(self, point: Floats) -> Policy:
        return Policy(self.problem, self.problem.rule(self._row(point)))

    def _region(self, response: Response, centre: Floats) -> Floats:
        """Return the trust region. It widens with the data, and fast while all results tie."""
        growth = len(response.points) ** (0.25 if response.scale else 1)
        return self._cube.region(centre, self.settings.reach * growth)

    def _most_promising(self, model: Any) -> Policy:
        """Return the finalist of a trusted model whose gain has the greatest upper quantile."""
        if model is None or self.problem.limits or not is_solved(self.problem, model):
            return self.recommend(model)
        finalists = [self._policy(point) for point in self._emulator(model).ranked[:_FINALISTS]]
        values = np.array([model.evaluate(policy, DRAWS)[0] for policy in finalists])
        gains = values - values[0]
        return finalists[int((gains.mean(1) + self.settings.optimism * gains.std(1)).argmax())]

    def _advice(self, model: DynamicsModel | None) -> tuple[Response, Floats]:
        if self.trusted and model is not None:
            response, ranked = self._emulator(model)
            return response, ranked[0]
        settings, response = self.settings, self._response(model)
        caution = -settings.pessimism, settings.limit_margin
        points = np.vstack([self._default, response.points])
        if self.history and self.problem.limits:  # exploration keeps to a limit with no margin
            rng = np.random.default_rng([self.seed, len(self.history), 1])
            centre = response.best(points, self._default, -settings.pessimism, 0)
            region = self._cube.region(centre, settings.neighbourhood)
            points = np.vstack([points, response.search(centre, region, *caution, rng)])
        sure = response.merit(points, self._default, -settings.evidence, settings.limit_margin)
        return response, response.best(points[sure >= sure[0]], self._default, *caution)

    def _response(self, model: DynamicsModel | None, count: int | None = None) -> Response:
        """Return the posterior after the first `count` real episodes, by default all."""
        problem, settings = self.problem, self.settings
        unplayed = PlayedEpisode(problem.defaults, None, 0.0, dict.fromkeys(problem.limits, 0.0))
        history = self.history[:count][-settings.max_history :] or [unplayed]
        given = [object() if episode.seed is None else episode.seed for episode in history]
        seeds = np.array([given.index(seed) for seed in given])
        results = Results(
            self._cube.points(np.array([episode.parameters for episode in history])),
            seeds,
            np.array([episode.value for episode in history]),
            {name: np.array([e.limits[name] for e in history]) for name in problem.limits},
        )
        scale = settings.warp * results.typical_gap()
        regressor = None if model is None else self._emulator(model).response
        return Response.fit(self._cube, results, scale, problem.limits, settings, regressor)

    def _emulator(self, model: DynamicsModel) -> Emulator:
        """Return the search in the model, which is made once."""
        problem, data = self.problem, self.data
        count = 0 if self.trusted else len(self.history[: self.fitted])
        key = self.seed, count, self.settings
        if key not in (searches := _EMULATORS.setdefault(model, {})):
            real = self._response(None, count)
            best = real.best(real.points, self._default, 0, 0)
            rng = np.random.default_rng([self.seed, count, 2])
            known = np.vstack([best, self._default, rng.permutation(real.points[1:])])
            region = self._cube.region(best, 1) if self.trusted else self._region(real, best)
            if hasattr(model, "starts"):
                starts = model.starts()
            else:
                starts = data.state[problem.objective.average | (data.step == data.step.min())]
            effort = 1.6 if self.trusted else 1  # nothing corrects a trusted model's search
            searches[key] = emulate(
                problem, model, starts, known, region, real.scale, self.settings.scaled(effort), rng
            )
        return searches[key]
