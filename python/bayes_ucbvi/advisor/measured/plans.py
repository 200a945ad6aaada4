"""Planning on points with the one engine: each borrows its outcomes, spread over its neighbours."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.measured.frame import Frame
from bayes_ucbvi.advisor.measured.points import Points
from bayes_ucbvi.advisor.measured.ranking import Ranking
from bayes_ucbvi.advisor.measured.rules import rules_of
from bayes_ucbvi.advisor.measured.world import World
from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import BayesUCBVI

LOST = 0.002  # visits in which a step leads to the worst, against the weight of its prediction

_CROSSING = 10  # deviations that a plan must have the steps to travel
_MOST_STEPS = 600
_BEYOND = 0.5  # of the spread of the rewards seen: how much more an unseen one may pay
_LAYER_GROWTH = 1.25


def steps_to_plan(setting: Setting, world: World, least: int) -> int:
    """Where more are left, the policy acts as with so many."""
    slow = _CROSSING / max(world.stride, 1e-9)
    return min(setting.horizon, int(np.clip(slow, least, _MOST_STEPS)))


def worst_reward(setting: Setting, world: World) -> float:
    """Of each step that is left to an episode that has strayed from the data."""
    low = world.model.pay.lasting[0]
    return min(low, 0) if setting.terminates or world.model.endings else low


def worst_ending(world: World) -> float:
    """What such an episode pays once, besides."""
    return min(world.model.prizes[0], 0)


class Table:
    """The outcomes of every point and action, as the engine takes them."""

    def __init__(
        self,
        setting: Setting,
        world: World,
        states: Floats,
        metric: Frame,
        draws: int,
        rng: np.random.Generator,
    ) -> None:
        """`metric` says which points are an outcome's neighbours."""
        self._setting, self._world, self.states, self._metric = setting, world, states, metric
        rules = rules_of(setting)
        self._available = rules.available(states)
        found = world.outcomes_on_grid(states, rules.actions.grid, draws, rng)
        arrivals = metric(found.after.reshape(-1, states.shape[1]))
        places, shares = Points(metric(states)).spread(arrivals)
        cells = len(found.weight)
        going_on = shares * (found.chance * (1 - found.ends)).reshape(-1, 1)
        ends = (found.chance * found.ends).sum(1)
        prize = (found.chance * found.ends * found.prize).sum(1) / np.maximum(ends, 1e-300)
        # Each cell has its neighbours, then its ending, then the state of being lost.
        self._chance = np.column_stack([going_on.reshape(cells, -1), ends, 1 - ends])
        self._after = np.column_stack([places.reshape(cells, -1), np.zeros((cells, 2), np.int32)])
        self._after[:, -1] = len(states)
        self._reward, self._prize, self._weight = found.reward[:, 0], prize, found.weight

    def optimistic(self, steps: int, confidence: Floats, seed: int) -> Ranking:
        """By the posterior's upper quantile, which is high where the weight is low.

        `confidence` scales the weight at each point.
        """
        weight = self._weight * confidence.repeat(self._setting.actions.size)
        agent = self._agent(steps, weight.clip(1e-6, 1e8), 0, seed)
        agent.plan()
        return self._ranking(agent.q_values)

    def cautious(self, steps: int) -> Ranking:
        """By the mean, with a chance of the worst that is high where the weight is low."""
        return self._ranking(self._agent(steps, self._weight, LOST, 0)._mean_q_values())

    def _agent(self, steps: int, weight: Floats, lost: float, seed: int) -> Agent:
        setting, (count, actions) = self._setting, self._available.shape
        weights = self._chance * weight[:, None]
        weights[:, -1] = self._chance[:, -1] * lost
        cell, column = np.nonzero(weights * self._available.reshape(-1, 1) > 1e-12)
        ends = column == weights.shape[1] - 2
        reward = self._reward[cell] + ends * self._prize[cell]
        reward += (column == weights.shape[1] - 1) * worst_ending(self._world)
        worst = worst_reward(setting, self._world)
        rewards, cap = self._hopes(steps, min(reward.min(), worst), reward.max())
        agent = Agent(
            BayesUCBVI(hope="told"),
            count + 1,
            actions,
            steps,
            rewards,
            seed,
            max_return=cap,
            terminates=setting.terminates,
            available=np.vstack([self._available, np.arange(actions) == 0]),
            threads=setting.threads,
        )
        columns = cell // actions, cell % actions, reward, self._after[cell, column]
        given: Iterable[tuple[Any, Any]] = zip(
            (*columns, weights[cell, column], ends),
            (count, 0, worst, count, 1e9, False),
            strict=True,
        )
        agent.borrow(*(np.append(column, last) for column, last in given))
        return agent

    def _hopes(self, steps: int, least: float, most: float) -> tuple[tuple[float, float], float]:
        """A range of rewards, and a cap on returns that counts an ending's prize only once."""
        setting, (low, high) = self._setting, self._world.model.pay.lasting
        ceiling = (setting.reward_range or (0, np.inf))[1]
        spread = max(high - low, abs(high) / 2 * self._world.model.pay.is_level) or 1
        usual = min(high + _BEYOND * spread, ceiling)
        once = max(most, usual, ceiling if np.isfinite(ceiling) and high == low else usual)
        cap = once + (steps - 1) * max(usual, 0)
        if setting.max_return is not None and setting.max_return > max(least, steps * least, 0):
            cap = min(cap, setting.max_return)
        return (least, once), max(cap, once)

    def _ranking(self, q: Floats) -> Ranking:
        left = [1]
        while left[-1] < len(q):
            left.append(min(max(left[-1] + 1, int(left[-1] * _LAYER_GROWTH)), len(q)))
        q = q[len(q) - np.array(left), :-1]
        q = q - q.max(2, keepdims=True)
        # A state nearby may allow what this point does not: that counts as its worst.
        q = np.where(self._available, q, q.min(2, keepdims=True, where=self._available, initial=0))
        scores = (q / (-q.min() or 1)).astype(np.float32)
        world = self._world
        return Ranking(self._metric, self.states, left, scores, world.seen, world.reach)
