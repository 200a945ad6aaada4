"""Choosing the states to plan on: all of them, or those seen and those that the model reaches."""

import math
from collections.abc import Callable

import numpy as np

from bayes_ucbvi.core.action_values import product_of
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.state_index import Embedding, row_keys, spread_out
from bayes_ucbvi.optimise.discretisation import PlanningModel

Behaviour = Callable[[int, Floats], Floats]  # from a step and points, to actions

_WANDERING = 10  # steps
_ASTRAY = 0.05  # the pseudo-count under which a simulated path is given up
_RESOLUTION = 64  # parts of a deviation that a continuous value is rounded to


def every_state(task: PlanningModel, most: int) -> Floats | None:
    """Return all points, or all that differ in what matters, if there are at most `most`."""
    space = task.problem.states
    if (space.continuous & task.kept[: space.width]).any():
        return None
    sizes = [*space.sizes, *[task.problem.horizon] * task.clocked]
    if math.prod(size for size, kept in zip(sizes, task.kept, strict=True) if kept) > most:
        return None
    axes = [
        v.numbers if task.kept[i] else task.starts[0, i : i + 1]
        for i, v in enumerate(space.variables)
    ]
    return product_of(axes + [np.arange(float(size)) for size in sizes[space.width :]])


def distinct(task: PlanningModel, points: Floats) -> Floats:
    """Return the first of each set of points that agree in all that matters."""
    return points[np.sort(np.unique(row_keys(points[:, task.kept]), return_index=True)[1])]


def wander(task: PlanningModel, grid: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return an even set of the points seen, and of those that are a few random steps from them."""
    seen = task.seen[spread_out(task.embedding(task.seen), 2 * count, rng)]
    starts = rng.choice(seen[: max(count // 2, 1)], max(count // 6, 1))

    def act(step: int, points: Floats) -> Floats:
        # The last column keeps each path's action for a few steps, so that it gets somewhere.
        luck = np.random.default_rng([salt, step // 4]).random((len(starts), len(grid)))
        return np.asarray(grid[(task.allowed(points, grid) * (1 + luck[: len(points)])).argmax(1)])

    salt = int(rng.integers(2**62))
    reached = np.vstack([seen, simulated(task, act, starts, _WANDERING, rng)[0]])
    return rounded(task, reached[spread_out(task.embedding(reached), count, rng)], task.embedding)


def simulated(
    task: PlanningModel, act: Behaviour, starts: Floats, steps: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the points that paths from `starts` reach in the model, and the actions taken."""
    points, reached, taken = starts, [], []
    for step in range(steps):
        taken.append(act(step, points))
        found = task.predict(points, taken[-1], 4)
        drawn = found.probability.cumsum().searchsorted(
            np.arange(len(points)) + rng.random(len(points))
        )
        drawn = np.minimum(drawn, len(found.pair) - 1)
        known = found.pseudo_count[found.pair[drawn]] > _ASTRAY
        arrived, ended = found.next_state[drawn], found.terminated[drawn]
        reached.append(arrived[~ended] if task.clocked else arrived)
        if not len(points := arrived[known & ~ended]):
            break
    return np.vstack(reached), np.vstack(taken)


def focused(task: PlanningModel, reached: Floats) -> Embedding:
    """Return the metric stretched so that these points spread alike in each continuous variable."""
    embedding = task.embedding
    variances = np.bincount(embedding.owners, embedding(reached).var(0))
    among = ~task.discrete & (variances > 0)
    if not among.any():
        return embedding
    logs = np.log(np.maximum(variances, 0.05**2)) / 2
    return embedding.weighted(np.where(among, np.exp(logs[among].mean() - logs).clip(0.5, 2), 1))


def rounded(task: PlanningModel, points: Floats, embedding: Embedding) -> Floats:
    """Return distinct points on a fine lattice, so that a policy holds no reading that was seen."""
    scales = embedding.scales[embedding.owners.searchsorted(np.arange(points.shape[1]))]
    scales = np.where(
        embedding.periods > 0, 2 * np.pi / np.maximum(embedding.periods, 1e-300), scales
    )
    unit = 2.0 ** np.floor(-np.log2(_RESOLUTION * np.where(scales > 0, scales, 1)))
    points = np.where(task.discrete, points, (np.floor(points / unit) + 0.5) * unit)
    width = task.problem.states.width
    points[:, :width] = task.problem.states.clip(points[:, :width])
    return distinct(task, np.where(task.kept, points, points[:1]))
