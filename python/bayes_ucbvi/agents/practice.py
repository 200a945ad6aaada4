"""How often each action was taken at each step, by whoever chose before the agent did."""

from array import array
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError

_MOST_WAITING = 3 << 16


class Practice:
    """It counts until the agent first acts, and stands for practice while it holds every visit."""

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
        rows, states, actions = self._shape  # with no end, all steps share one row
        places = (step.astype(np.int64) % rows * states + state) * actions + action
        places, counts = np.unique(places, return_counts=True)
        self._counts.update(dict(zip(places.tolist(), counts.tolist(), strict=True)))

    def visits(self, total: int) -> NDArray[np.float64]:
        """`(H, S, A)`, for an agent that has seen `total` transitions."""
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

    def to_record(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Each row of `practice` is a step, a state, an action and a count."""
        self._count_waiting()
        places, counts = np.array(sorted(self._counts.items()), np.int64).reshape(-1, 2).T
        _, states, actions = self._shape
        rows, action = np.divmod(places, actions)
        table = np.stack([*np.divmod(rows, states), action, counts], 1)
        return {"has_acted": not self.counting}, {"practice": table}

    def restore(self, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        """Undo `to_record`. A record of version 1 has no counts."""
        self.counting = not checks.flag("has_acted", metadata.get("has_acted", False))
        table = checks.whole_numbers("practice", arrays.get("practice", np.empty((0, 4), int)))
        if (
            table.shape[1:] != (4,)
            or ((table < (0, 0, 0, 1)) | (table >= (*self._shape, 2**53))).any()
        ):
            raise InputError("practice has an impossible step, state, action or count")
        _, states, actions = self._shape
        places = (table[:, 0] * states + table[:, 1]) * actions + table[:, 2]
        self._counts = Counter(dict(zip(places.tolist(), table[:, 3].tolist(), strict=True)))
