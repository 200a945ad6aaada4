"""Episodes in the model: they choose the points to plan on, and the best of a few policies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor.measured.points import spread_out
from bayes_ucbvi.advisor.measured.world import World
from bayes_ucbvi.advisor.rows import Floats

Act = Callable[[int, Floats], Floats]  # from a step and states, to actions

_WANDERING = 10  # steps
_CHANGE_OF_MIND = 0.25  # a step
_ASTRAY = 0.05  # visits: a path ends where its prediction weighs less


def wander(world: World, grid: Floats, count: int, rng: np.random.Generator) -> Floats:
    """An even set of the states seen, and of those a few random steps from them."""
    states = rng.choice(world.seen[: count // 2], count // 6)
    actions, found = rng.choice(grid, len(states)), [world.seen]
    for _ in range(_WANDERING):
        changes = rng.random((len(states), 1)) < _CHANGE_OF_MIND
        actions = np.where(changes, rng.choice(grid, len(states)), actions)
        step = world.step(states, actions, rng.random((states.shape[1] + 1, len(states))))
        found.append(step.after[:, 0])
        goes_on = (world.familiarity(found[-1]) > 2 * _ASTRAY) & (step.ends[:, 0] < 0.7)
        states, actions = found[-1][goes_on], actions[goes_on]
        if not len(states):
            break
    every = np.vstack(found)
    return every[spread_out(world.metric(every), count, rng)]


class Imagined(NamedTuple):
    states: Floats  # all that were reached
    returns: Floats  # by episode
    cautious: Floats  # the same, had the episode a chance of being lost at each doubtful step


def imagine(
    world: World, act: Act, starts: Floats, steps: int, seed: int, doubt: tuple[float, ...]
) -> Imagined:
    """The same seed gives each episode the same luck, whatever the policy.

    `doubt` is the weight of being lost, what each later step then pays, and what is paid once.
    """
    rng, states, live = np.random.default_rng(seed), starts, np.arange(len(starts))
    (returns, cautious), (going, on_track) = np.zeros((2, len(live))), np.ones((2, len(live)))
    reached, (lost, worst, ending) = [], doubt
    for now in range(steps):
        luck = rng.random((starts.shape[1] + 1, len(starts)))[:, live]
        step = world.step(states, act(now, states), luck)
        reached.append(states := step.after[:, 0])
        ends, reward = step.ends[:, 0], (step.reward + step.ends * step.prize)[:, 0]
        astray = np.where(step.weight < _ASTRAY**3, 1, lost / (lost + step.weight))
        returns[live] += going[live] * reward
        cautious[live] += on_track[live] * (
            reward + (1 - ends) * astray * (worst * (steps - now - 1) + ending)
        )
        going[live] *= 1 - ends
        on_track[live] *= (1 - ends) * (1 - astray)
        goes_on = (going[live] > 0.02) & (astray < 1)
        returns[live] += (astray == 1) * going[live] * reward * (steps - now - 1)
        states, live = states[goes_on], live[goes_on]
        if not len(live):
            break
    return Imagined(np.vstack(reached), returns, cautious)
