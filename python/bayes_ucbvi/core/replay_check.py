"""Noticing that a simulator has changed, by replaying one seeded episode of random actions."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from bayes_ucbvi.core.masks import read_mask
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.core.rollout import interact
from bayes_ucbvi.core.space import Space

MAX_STEPS = 200  # that are replayed
_TOLERANCE = 1e-6, 1e-9  # relative and absolute, since another machine may round differently


def signature(env: Any, horizon: Steps | None = None) -> list[float] | None:
    """Return each reward and the `checksum` of each next state of the episode, in turn.

    It is None if the episode fails, or if a second play differs, since then it proves nothing.
    """
    try:
        first, second = (_replay(env, horizon or math.inf) for _ in range(2))
    except Exception:  # the run itself will meet it, and report it
        return None
    return first if first == second else None


def has_changed(stored: Any, found: Any) -> bool:
    """Return whether two replays' numbers show that they are of different simulators."""
    if stored is None or found is None:
        return False
    return np.shape(stored) != np.shape(found) or not np.allclose(stored, found, *_TOLERANCE)


def checksum(state: Any) -> float:
    """Return the sum of the numbers in a state, which is finite only if all of them are."""
    if isinstance(state, Mapping | tuple | list):
        return sum(map(checksum, state.values() if isinstance(state, Mapping) else state), 0.0)
    array = np.asarray(state)
    return float(array.sum(dtype=np.float64)) if array.dtype.kind in "biuf" else 0.0


def _replay(env: Any, horizon: Steps) -> list[float]:
    actions, rng = Space.of(env.action_space, "action"), np.random.default_rng(0)

    def act(step: int, state: Any, mask: Any) -> Any:
        flags = read_mask(mask, actions)
        return actions.value_at(
            int(rng.choice(actions.size if flags is None else flags.nonzero()[0]))
        )

    steps = islice(interact(env, act, horizon, seed=0), MAX_STEPS)
    return [number for step in steps for number in (step.reward, checksum(step.next_state))]
