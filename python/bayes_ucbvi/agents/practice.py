"""The counts behind the behaviour policy: the actions observed before the agent first acts."""

from array import array
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError

_MOST_WAITING = 3 << 16


class ActionCounts:
    """Visits by step, state and action. They stand for practice while they hold every visit."""

    def __init__(self, task: Task) -> None:
        self.counting = True
        self._shape = task.rows, task.states, task.actions
        self._counts: Counter[int] = Counter()
        self._waiting = array("q")  # steps, states and actions: counting each alone is slow

    def add(self, step: int, state: int, action: int) -> None:
        self._waiting.fromlist([step, state, action])
        if len(self._waiting) >= _MOST_WAITING:
            self._count_waiting()

    def _count_waiting(self) -> None:
        waiting, self._waiting = self._waiting, array("q")
        self.add_batch(*np.array(waiting).reshape(-1, 3).T)

    def add_batch(self, step: NDArray[Any], state: NDArray[Any], action: NDArray[Any]) -> None:
        rows, states, actions = self._shape  # an infinite horizon has one row
        places = (step.astype(np.int64) % rows * states + state) * actions + action
        places, counts = np.unique(places, return_counts=True)
        self._counts.update(dict(zip(places.tolist(), counts.tolist(), strict=True)))

    def visits(self, total: int) -> NDArray[np.float64]:
        """Return `(H, S, A)`, for an agent that has seen `total` transitions."""
        self._count_waiting()
        if self._counts.total() != total or not (total or self.counting):
            raise InputError(
                "this agent has no current practice to compare with, since it chose its own "
                "actions or comes from a file of version 1: pass baseline=, the policy in use"
            )
        limits.require_memory("current practice", 50 * np.prod(self._shape, dtype=float))
        visits = np.zeros(self._shape)
        visits.reshape(-1)[list(self._counts)] = list(self._counts.values())
        return visits

    def to_table(self) -> NDArray[np.int64]:
        """Return rows of a step, a state, an action and a count."""
        self._count_waiting()
        places, counts = np.array(sorted(self._counts.items()), np.int64).reshape(-1, 2).T
        return np.stack([*np.unravel_index(places, self._shape), counts], 1)

    def restore(self, stored: NDArray[Any], has_acted: bool) -> None:
        """Undo `to_table`."""
        self.counting, table = not has_acted, checks.whole_numbers("practice", stored)
        if table.shape[1:] != (4,) or (table < (0, 0, 0, 1)).any():
            raise InputError("practice has an impossible step, state, action or count")
        places = np.ravel_multi_index(tuple(table.T[:3]), self._shape)
        self._counts = Counter(dict(zip(places.tolist(), table[:, 3].tolist(), strict=True)))
