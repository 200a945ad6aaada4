"""An algorithm written as one Python function."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.agents.algorithms import Algorithm, Recipe
from bayes_ucbvi.agents.digest import function_digest
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.models.planning import read_only

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Data:
    """What a custom backup knows at one step.

    Attributes:
        visits: `(S, A)` counts.
        bound, lowest: The greatest and the lowest return from this step on.
        state, action, next_state, reward, terminated, count: One entry for each atom, a distinct
            outcome that a cell has shown. Known rewards replace the ones seen.
    """

    visits: NDArray[np.int64]
    bound: float
    lowest: float
    state: NDArray[np.int64]
    action: NDArray[np.int64]
    next_state: NDArray[np.int64]
    reward: Floats
    terminated: NDArray[np.bool_]
    count: NDArray[np.int64]

    def targets(self, next_values: Floats) -> Floats:
        """Each atom's reward plus next value, which is 0 after termination."""
        return self.reward + np.where(self.terminated, 0, np.asarray(next_values)[self.next_state])

    def mean(self, next_values: Floats) -> Floats:
        """`(S, A)`: the mean target, and `bound` for a cell with no data."""
        return np.where(self.visits > 0, self._average(self.targets(next_values)), self.bound)

    def variance(self, next_values: Floats) -> Floats:
        """`(S, A)`: the variance of the targets, and 0 for a cell with no data."""
        targets = self.targets(next_values)
        return self._average((targets - self._average(targets)[self.state, self.action]) ** 2)

    def _average(self, per_atom: Floats) -> Floats:
        cell = self.state * self.visits.shape[1] + self.action
        totals = np.bincount(cell, self.count * per_atom, self.visits.size)
        return np.asarray(totals.reshape(self.visits.shape) / np.maximum(self.visits, 1))


@dataclass(frozen=True)
class Custom(Algorithm):
    """Plan with `backup(data, next_values, step, rng)`, which returns Q, `(S, A)`, for a step."""

    backup: Callable[[Data, Floats, int, np.random.Generator], ArrayLike]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.backup):
            raise InputError(f"backup must be a function, not {self.backup!r}")

    def recipe(self) -> Recipe:
        return "custom", {}

    def to_dict(self) -> dict[str, Any]:
        """The function's name and a digest of what it does, never the function."""
        return {
            "name": "Custom",
            "stage_dependent": self.stage_dependent,
            "function": getattr(self.backup, "__name__", type(self.backup).__name__),
            "source_hash": function_digest(self.backup),
        }


class Caller:
    """Calls a custom backup for the engine, once for each step of each plan."""

    def __init__(self, algorithm: Custom, task: Task, seed: int) -> None:
        size = 8 * task.horizon * task.states * task.actions
        limits.require_memory("a custom backup's Q", size)
        self._backup, self._task, self._seed = algorithm.backup, task, seed
        self._plan = -1
        self._q: dict[int, Floats] = {}

    def attach(self, engine: _core.Agent) -> None:
        # The engine holds this object, and a cycle through C++ would never be collected.
        self._engine: _core.Agent = weakref.proxy(engine)
        self._bounds = engine.return_bounds()

    def __call__(self, step: int, next_values: Floats) -> Floats:
        if self._plan != self._engine.plans:
            self._plan, self._q = self._engine.plans, {}
        if step not in self._q:
            if self._task.stage_dependent or step + 1 == self._task.horizon:
                self._read_atoms(step)
            rng = np.random.default_rng([self._seed, self._plan, step])
            data = self._data(step)
            with users_code("the custom backup"):
                q = self._backup(data, next_values, step, rng)
            self._q[step] = self._checked(q, step)
        return self._q[step]

    def _read_atoms(self, step: int) -> None:
        table, rewards = self._engine.planned_atoms_at(step)
        self._columns, self._rewards = read_only(table.T.copy()), read_only(rewards)
        _, state, action, _, _, count, _ = self._columns
        visits = np.zeros((self._task.states, self._task.actions), np.int64)
        np.add.at(visits, (state, action), count)
        self._visits = read_only(visits)

    def _data(self, step: int) -> Data:
        _, state, action, next_state, terminated, count, _ = self._columns
        known = self._task.known_rewards
        reward = self._rewards if known is None else known[step % len(known), state, action]
        lowest, bound = map(float, self._bounds[:, step])
        return Data(
            self._visits, bound, lowest, state, action, next_state, reward, terminated != 0, count
        )

    def _checked(self, result: ArrayLike, step: int) -> Floats:
        q = checks.floats("the backup's Q", result).copy()
        mask = self._task.mask
        if q.shape != mask.shape:
            raise InputError(f"the backup must return Q of shape {mask.shape}, not {q.shape}")
        if (bad := ~np.isfinite(q) & mask).any():
            state, action = np.argwhere(bad)[0]
            raise InputError(
                f"the backup returned {q[state, action]} at step {step}, state {state}, "
                f"action {action}: Q must be finite"
            )
        return q
