"""All that an advisor has seen and borrowed of a measured task, and the plans that follow."""

import math
from dataclasses import dataclass, field

import numpy as np

from bayes_ucbvi.advisor.measured import plans
from bayes_ucbvi.advisor.measured.advice import Advice
from bayes_ucbvi.advisor.measured.imagining import wander
from bayes_ucbvi.advisor.measured.model import Model
from bayes_ucbvi.advisor.measured.policy import MeasuredPolicy
from bayes_ucbvi.advisor.measured.ranking import Ranking
from bayes_ucbvi.advisor.measured.rules import rules_of
from bayes_ucbvi.advisor.measured.world import World
from bayes_ucbvi.advisor.rows import Floats, Rows
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.base.forks import cached_property

_MOST_ROWS = 20_000  # drawn at random for a fit, so that its cost stops growing
_GROWTH = 1.15  # of the data, between fits
_OUTCOMES = 9000  # of a plan that explores. Noise is given twice as many.
_DRAWS = 4
_LEAST_STEPS = 120
_PLANS = 8  # of a batch that are made apart. Any more are these with slips.
_PATIENCE = 10  # episodes, after which doubt fades as their square
_FIRST_BOLD = 5
_ASSURED = 100  # times the weight of each prediction, in an episode that is not bold
_BENEFIT_OF_DOUBT = 10  # rows that a source is credited with before it has predicted any
_LEAST_TRUST = 0.3
_BORROWED_ROW = 0.1  # of a real one, in saying that a place is known
_FIT, _EXPLORE, _ADVISE = range(3)  # what a seed is for


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    setting: Setting
    rows: Rows
    exact = False

    @cached_property
    def model(self) -> Model:
        rules, rng = rules_of(self.setting), np.random.default_rng(self.setting.seed)
        return Model(rules.states, rules.actions, [_usable(self.setting, self.rows, rng)], rng)

    def trust(self, real: Rows) -> float:
        """The least share, over the variables and the reward, of what could be foretold that it
        foretold. Its own noise is no fault, but more noise in the real task is taken for one.
        """
        if not real.size:
            return 1.0
        model = self.model
        noise, targets = np.array([smooth.error for smooth in model.smooth]), model.targets(real)
        targets[real.terminated, -1] = (
            targets[~real.terminated, -1].mean() if not real.terminated.all() else 0
        )
        missed = ((model.errors(real) ** 2).mean(0) - noise).clip(0)
        scale = np.maximum(model.variances, targets.var(0)) + 1e-300
        earned = float(np.exp(-2 * (missed / scale).max()))
        return (earned * real.size + _BENEFIT_OF_DOUBT) / (real.size + _BENEFIT_OF_DOUBT)


@dataclass(frozen=True, eq=False)
class MeasuredKnowledge:
    """A model of `rows`, and of the sources as far as they are trusted."""

    setting: Setting
    rows: Rows
    sources: tuple[Source, ...]
    _rankings: dict[float, Ranking] = field(default_factory=dict)  # by confidence

    @cached_property
    def shares(self) -> Floats:
        """The trust in each source, from 0 to 1."""
        real = _usable(self.setting, self.rows, self._rng(_FIT))
        return np.array([source.trust(real) for source in self.sources])

    @cached_property
    def world(self) -> World | None:
        rng, rules = self._rng(_FIT), rules_of(self.setting)
        groups = [(self.rows, 1.0)] * bool(self.rows.size)
        for source, trust in zip(self.sources, self.shares, strict=True):
            groups += [(source.rows, _BORROWED_ROW * trust)] * bool(trust >= _LEAST_TRUST)
        if not groups:
            return None
        usable = [_usable(self.setting, rows, rng) for rows, _ in groups]
        model = Model(rules.states, rules.actions, usable, rng)
        return World(model, np.array([trust / groups[0][1] for _, trust in groups]), rng)

    def is_outdated_by(self, rows: Rows) -> bool:
        """Whether `rows`, which begin with its own, call for a new fit."""
        old, new = self.rows, rows.take(slice(self.rows.size, None))
        if not (old.size and new.size) or rows.size >= _GROWTH * old.size:
            return bool(new.size)
        first_endings = new.terminated.any() and np.count_nonzero(old.terminated) < 3
        margin = 0.5 * np.ptp(old.reward)
        return bool(first_endings or new.reward.max() > old.reward.max() + margin)

    def explore(self, rows: Rows, seeds: list[int]) -> list[TrialPlan]:
        """A plan for each seed. After the first, each is curious about a side of its own."""
        setting, rules, world = self.setting, rules_of(self.setting), self.world
        if world is None:
            return [TrialPlan(MeasuredPolicy(rules, setting.horizon, ties=seed)) for seed in seeds]
        first, rankings = int(np.count_nonzero(rows.step == 0)), []
        for place, seed in enumerate(seeds[:_PLANS]):
            confidence = self._confidence(first + place)
            if place:
                features = world.metric(self._table.states)
                side = features @ np.random.default_rng(seed).normal(size=features.shape[1])
                tilt = np.exp(2 * (side - side.mean()) / (side.std() or 1))
                rankings.append(self._table.optimistic(self._steps, confidence * tilt, seed))
            else:
                rankings.append(self._usual_ranking(confidence))
        return [
            TrialPlan(
                MeasuredPolicy(rules, setting.horizon, rankings[place % _PLANS], seed, place > 0)
            )
            for place, seed in enumerate(seeds)
        ]

    @cached_property
    def recommendation(self) -> MeasuredPolicy:
        setting, rules = self.setting, rules_of(self.setting).snapshot()
        if self.world is None or (rules.baseline is not None and not self.rows.size):
            return MeasuredPolicy(rules, setting.horizon)
        advice = Advice(setting, rules, self.world, self._rng(_ADVISE))
        ranking = advice.best()
        if rules.baseline is not None and not advice.beats_baseline(ranking, self._episodes):
            ranking.scores = np.zeros_like(ranking.scores[:1])  # ties go to the baseline
            ranking.steps_left = [1]
        return MeasuredPolicy(rules, setting.horizon, ranking)

    @cached_property
    def _table(self) -> plans.Table:
        world, grid, rng = self.world, rules_of(self.setting).actions.grid, self._rng(_EXPLORE)
        assert world is not None
        draws, outcomes = (_DRAWS, 2 * _OUTCOMES) if world.is_noisy else (1, _OUTCOMES)
        states = wander(world, grid, max(outcomes // (draws * max(len(grid), 2)), 60), rng)
        return plans.Table(self.setting, world, states, world.metric, draws, rng)

    def _usual_ranking(self, confidence: float) -> Ranking:
        if confidence not in self._rankings:
            scale = np.full(len(self._table.states), confidence)
            self._rankings[confidence] = self._table.optimistic(
                self._steps, scale, self.setting.seed
            )
        return self._rankings[confidence]

    @property
    def _steps(self) -> int:
        assert self.world is not None
        return plans.steps_to_plan(self.setting, self.world, _LEAST_STEPS)

    def _confidence(self, episode: int) -> float:
        """The first episodes are bold, and then ever fewer: the 6th, 10th, 15th and so on."""
        bold = episode < _FIRST_BOLD or math.isqrt(8 * episode + 1) ** 2 == 8 * episode + 1
        return (1 + (self._episodes / _PATIENCE) ** 2) * (1 if bold else _ASSURED)

    @property
    def _episodes(self) -> int:
        return int(np.count_nonzero(self.rows.step == 0))

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.setting.seed, purpose, self.rows.size])


def _usable(setting: Setting, rows: Rows, rng: np.random.Generator) -> Rows:
    """Without the flags that only mark the horizon, and no more than a fit can afford."""
    rows = rows.without_time_limits(setting.horizon)
    if rows.size <= _MOST_ROWS:
        return rows
    rare = rows.terminated | (rows.step == 0)
    priority = rng.random(rows.size) * np.where(rare & (rare.sum() < _MOST_ROWS / 100), 0, 1)
    return rows.take(np.sort(priority.argpartition(_MOST_ROWS)[:_MOST_ROWS]))
