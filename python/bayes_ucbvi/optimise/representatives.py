"""Choosing the states to plan on: all of them, or those seen and those that the model reaches."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.core.action_values import ActionValues, product_of
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.state_index import Embedding, row_keys, spread_out
from bayes_ucbvi.optimise.planning_model import PlanningModel

EXACT_PAIRS = 40_000  # up to which every state is planned

_MOST_PAIRS = 2_000_000  # of states that recur, times actions
_POINTS = 60, 5000  # the fewest and the most representative states that one round adds
_FEW_OUTCOMES = 8  # of a pair, where states do not recur
_WANDERING, _FOLLOWING = 10, 150  # steps of a random path, and of a policy's
_ASTRAY = 0.05  # the pseudo-count under which a random path is given up
_RESOLUTION = 64  # parts of a deviation that a continuous value is rounded to


class PlanSize(NamedTuple):
    """The size of a plan: its pairs, all their outcomes, one's outcomes, and its steps."""

    pairs: int
    outcomes: int
    widest: int
    steps: int


def first_points(task: PlanningModel, grid: Floats, size: PlanSize) -> tuple[Floats, int, bool]:
    """Return the points to plan, the outcomes that a pair may have, and whether states recur."""
    rng, widest = np.random.default_rng(len(task.seen)), size.widest
    points, recurs = _every_point(task, EXACT_PAIRS // len(grid)), True
    if points is None:
        seen, count = distinct(task, task.seen), size.pairs / max(len(grid), 2)
        if not (recurs := task.is_discrete and 6 * len(seen) < len(task.seen)):
            widest, probes = _FEW_OUTCOMES, rng.choice(seen, 32)
            actions = grid[task.allowed(probes, grid).argmax(1)]
            count /= math.sqrt(len(task.predict(probes, actions, widest).pair) / len(probes))
        points = _wander(task, grid, int(np.clip(count, *_POINTS)), rng)
        if recurs:
            seen = seen[: _MOST_PAIRS // len(grid)]
            limits.require_memory("this plan", 2000 * len(seen) * len(grid))
            points = distinct(task, np.vstack([seen, points]))
    fewest = min(_FEW_OUTCOMES, widest)
    return points, int(np.clip(size.outcomes // (len(points) * len(grid)), fewest, widest)), recurs


def along(
    task: PlanningModel, rule: ActionValues, count: int, epsilon: float, rng: np.random.Generator
) -> tuple[Floats, Embedding, Floats]:
    """Return `count` points where an epsilon-greedy `rule` goes in the model, a metric in which
    those spread alike in each number, and the actions that the rule chose.
    """
    problem, steps, chosen = task.problem, int(min(task.problem.horizon, _FOLLOWING)), []
    starts, others = rng.choice(task.starts, (2, max(_FOLLOWING, 2 * count // steps)))
    moved = starts + (starts - others) * rng.uniform(-0.5, 0.2, starts.shape)
    starts = _valid(task, np.where(task.discrete | (task.embedding.periods > 0), starts, moved))

    def act(step: int, points: Floats) -> Floats:
        allowed = problem.available(states := task.states(points))
        chosen.append(rule.act(step, states, allowed, None))
        anything = problem.actions.grid[(allowed * (1 + rng.random(allowed.shape))).argmax(1)]
        return np.where(rng.random((len(points), 1)) < epsilon, anything, chosen[-1])

    reached = _simulated(task, act, starts, steps, _ASTRAY / task.skill**0.5, rng)
    spreads = np.sqrt(np.bincount(task.embedding.owners, task.embedding(reached).var(0)))
    stretch, among = np.ones(len(spreads)), (task.embedding.labels == 0) & (spreads > 0)
    if among.any():
        stretch[among] = (np.exp(np.log(spreads[among]).mean()) / spreads[among]).clip(1 / 4, 4)
    embedding = task.embedding.weighted(stretch)
    even = spread_out(embedding(reached), count - count // 3, rng)
    added = reached[np.union1d(even, rng.permutation(len(reached))[: count // 3])]
    return _rounded(task, added, embedding), embedding, np.vstack(chosen)


def distinct(task: PlanningModel, points: Floats) -> Floats:
    """Return the first of each set of points that agree in all that matters."""
    return points[np.sort(np.unique(row_keys(points[:, task.kept]), return_index=True)[1])]


def _every_point(task: PlanningModel, most: int) -> Floats | None:
    """Return all points that differ in what matters, if there are at most `most`."""
    space, kept = task.problem.states, task.kept
    sizes = [*space.sizes, *[task.problem.horizon] * task.clocked]
    if (space.continuous & kept[: space.width]).any() or math.prod(
        np.compress(kept, sizes).tolist()
    ) > most:
        return None
    axes = [v.numbers if kept[i] else v.numbers[:1] for i, v in enumerate(space.variables)]
    return product_of(axes + [np.arange(float(size)) for size in sizes[space.width :]])


def _wander(task: PlanningModel, grid: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return an even set of the points seen, and of those that are a few random steps from them."""
    seen = task.seen[spread_out(task.embedding(task.seen), 2 * count, rng)]
    starts = rng.choice(seen[: count // 2], count // 6)
    luck = 1 + rng.random((_WANDERING, len(starts), len(grid)))

    def act(step: int, points: Floats) -> Floats:  # an action is held, so that a path gets away
        return np.asarray(
            grid[(task.allowed(points, grid) * luck[step // 4, : len(points)]).argmax(1)]
        )

    reached = np.vstack([seen, _simulated(task, act, starts, _WANDERING, _ASTRAY, rng)])
    return _rounded(task, reached[spread_out(task.embedding(reached), count, rng)], task.embedding)


def _simulated(
    task: PlanningModel,
    act: Callable[[int, Floats], Floats],
    points: Floats,
    steps: int,
    least: float,
    rng: np.random.Generator,
) -> Floats:
    """Return these points, and all that paths from them reach on pseudo-counts above `least`."""
    reached = [points]
    for step in range(steps):
        found = task.predict(points, act(step, points), _FEW_OUTCOMES // 2)
        luck = np.arange(len(points)) + rng.random(len(points))
        drawn = np.minimum(found.probability.cumsum().searchsorted(luck), len(found.pair) - 1)
        arrived, ended = found.next_state[drawn], found.terminated[drawn]
        reached.append(arrived[~ended] if task.clocked else arrived)
        if not len(points := arrived[(found.pseudo_count[found.pair[drawn]] > least) & ~ended]):
            break
    return np.vstack(reached)


def _rounded(task: PlanningModel, points: Floats, embedding: Embedding) -> Floats:
    """Return distinct points on a fine lattice, so that a policy holds no reading that was seen."""
    scales = embedding.scales[embedding.owners.searchsorted(np.arange(points.shape[1]))]
    scales = np.divide(2 * np.pi, embedding.periods, scales, where=embedding.periods > 0)
    unit = 2.0 ** np.floor(-np.log2(_RESOLUTION * np.where(scales > 0, scales, 1)))
    points = _valid(task, np.where(task.discrete, points, (np.floor(points / unit) + 0.5) * unit))
    return distinct(task, np.where(task.kept, points, points[:1]))


def _valid(task: PlanningModel, points: Floats) -> Floats:
    states = task.problem.states.clip(task.states(points))
    return np.hstack([states, points[:, states.shape[1] :]])
