"""The plan to recommend: refined where it leads, and smoothed as far as that helps."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.advisor.measured import plans
from bayes_ucbvi.advisor.measured.frame import Frame
from bayes_ucbvi.advisor.measured.imagining import Act, Imagined, imagine, wander
from bayes_ucbvi.advisor.measured.points import spread_out
from bayes_ucbvi.advisor.measured.ranking import Ranking
from bayes_ucbvi.advisor.measured.rules import MeasuredRules
from bayes_ucbvi.advisor.measured.world import World
from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.setting import Setting

_ROUNDS = 3
_POINTS = 5000  # a round, at most
_OUTCOMES = 15_000  # a round. Noise is given three times as many.
_AS_VISITED = 0.3  # of a round's points, which crowd where the policy stays. The rest are even.
_DRAWS = 6
_LEAST_STEPS = 250
_BLURS = 0, 3, 12  # passes. Interpolation errs at random, and a maximum feeds on that.
_EPISODES = 64  # imagined, for each policy
_SLIPS = 0.15  # the chance of a random action, while points are gathered
_WARY = 10 * plans.LOST  # of a policy that would replace the baseline


class Advice:
    def __init__(
        self, setting: Setting, rules: MeasuredRules, world: World, rng: np.random.Generator
    ) -> None:
        self._setting, self._rules, self._world, self._rng = setting, rules, world, rng
        self._steps = plans.steps_to_plan(setting, world, _LEAST_STEPS)
        self._starts, self._seed = rng.choice(world.starts, _EPISODES), int(rng.integers(2**63))
        self._worst = plans.worst_reward(setting, world), plans.worst_ending(world)

    def best(self) -> Ranking:
        world, rng, grid = self._world, self._rng, self._rules.actions.grid
        draws, outcomes = (_DRAWS, 3 * _OUTCOMES) if world.is_noisy else (1, _OUTCOMES)
        count = int(np.clip(outcomes // (draws * len(grid)), 60, _POINTS))
        measured = world.influence.needed & [bool(v.real) for v in self._rules.states.variables]
        ranking = self._planned(wander(world, grid, count, rng), world.metric, draws)
        for _ in range(_ROUNDS - 1):
            reached = self._gathered(_blurred(ranking, _BLURS[1]), count)
            metric, usual = world.metric.fitted_to(reached, measured), int(_AS_VISITED * count)
            even = spread_out(metric(reached), count - usual, rng)
            added = reached[np.union1d(even, rng.permutation(len(reached))[:usual])]
            ranking = self._planned(
                np.vstack([ranking.states, np.unique(added, axis=0)]), metric, draws
            )
        rankings = [_blurred(ranking, passes) for passes in _BLURS]
        worth = np.array([self._imagined(self._greedy(r), plans.LOST).cautious for r in rankings])
        # The middle one stands unless another is clearly better.
        gains = worth - worth[1]
        sure = gains.mean(1) - gains.std(1) / np.sqrt(_EPISODES)
        return rankings[int(sure.argmax()) if sure.max() > 0 else 1]

    def beats_baseline(self, ranking: Ranking, episodes: int) -> bool:
        """Even with its doubts against it, and by more than so many episodes could mislead."""
        ours = self._imagined(self._greedy(ranking), _WARY).cautious
        theirs = self._imagined(lambda _, states: self._rules.fallbacks(states), 0).returns
        gains = ours - theirs
        noise = self._world.model.smooth[-1].error * self._steps
        error = np.sqrt(gains.var() / len(gains) + (gains.var() + noise) / max(episodes, 1))
        return bool(gains.mean() > error)

    def _planned(self, states: Floats, metric: Frame, draws: int) -> Ranking:
        table = plans.Table(self._setting, self._world, states, metric, draws, self._rng)
        return table.cautious(self._steps)

    def _imagined(self, act: Act, lost: float) -> Imagined:
        return imagine(
            self._world, act, self._starts, self._steps, self._seed, (lost, *self._worst)
        )

    def _gathered(self, ranking: Ranking, count: int) -> Floats:
        """The states that a policy reaches, from around the starts and with some slips."""
        world, rng = self._world, self._rng
        steps = min(self._steps, 150)
        starts, others = rng.choice(world.starts, (2, max(150, 3 * count // steps)))
        for place, drift in world.model.drifts.items():
            away = drift.change(others[:, place], starts[:, place]) * rng.uniform(
                -0.5, 0.2, len(starts)
            )
            starts[:, place] = drift.settle(starts[:, place] + away, rng.random(len(starts)))
        act, doubt = self._greedy(ranking, _SLIPS), (plans.LOST, *self._worst)
        return imagine(world, act, starts, steps, int(rng.integers(2**63)), doubt).states

    def _greedy(self, ranking: Ranking, slips: float = 0) -> Act:
        rules, rng = self._rules, self._rng

        def act(step: int, states: Floats) -> Floats:
            scores = ranking(self._steps - step, states)
            if slips:
                slipping = rng.random((len(states), 1)) < slips
                scores = np.where(slipping, rng.random(scores.shape, np.float32), scores)
            best = np.where(rules.available(states), scores, -np.inf).argmax(1)
            return np.asarray(rules.actions.grid[best])

        return act


def _blurred(ranking: Ranking, passes: int) -> Ranking:
    layers, count, actions = ranking.scores.shape
    scores, blur = ranking.scores.transpose(1, 0, 2).reshape(count, -1), ranking.points.blur()
    for _ in range(passes):
        scores = blur @ scores
    return replace(ranking, scores=scores.reshape(count, layers, actions).transpose(1, 0, 2).copy())
