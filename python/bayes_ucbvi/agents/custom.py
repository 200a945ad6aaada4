"""An algorithm written as one Python function."""

import hashlib
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.agents.algorithms import Algorithm, Recipe
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.models.planning import read_only


@dataclass(frozen=True, eq=False)
class Data:
    """What a custom backup knows at one step.

    Attributes:
        visits: `(S, A)` counts of what was seen.
        bound, lowest: The greatest and the lowest return from this step on.
        state, action, next_state, reward, terminated, count: One entry for each atom, a distinct
            outcome of a state-action pair. Known rewards replace the atoms' own.
        borrowed: Each atom's pseudo-count. An atom that has one has a `count` of 0.

    For an agent that forgets, `visits` and `count` hold what is left of them, as floats.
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
    borrowed: Floats | float = 0.0

    @cached_property
    def weight(self) -> Floats:
        """Each atom's count or pseudo-count."""
        return np.asarray(self.count + self.borrowed, np.float64)

    @cached_property
    def total_weight(self) -> Floats:
        """The visits plus the pseudo-counts, `(S, A)`."""
        return self._sum(self.weight)

    def targets(self, next_values: Floats) -> Floats:
        """Return each atom's reward plus next value, which is 0 after termination."""
        return self.reward + np.where(self.terminated, 0, np.asarray(next_values)[self.next_state])

    def mean(self, next_values: Floats) -> Floats:
        """Return the mean target, `(S, A)`, which is `bound` for a pair with no data."""
        means = self._average(self.targets(next_values))
        return np.where(self.total_weight > 0, means, self.bound)

    def variance(self, next_values: Floats) -> Floats:
        """Return the variance of the targets, `(S, A)`, which is 0 for a pair with no data."""
        targets = self.targets(next_values)
        return self._average((targets - self._average(targets)[self.state, self.action]) ** 2)

    def _average(self, per_atom: Floats) -> Floats:
        total = self.total_weight
        return self._sum(self.weight * per_atom) / np.where(total > 0, total, 1)

    def _sum(self, per_atom: Floats) -> Floats:
        pair = self.state * self.visits.shape[1] + self.action
        totals = np.bincount(pair, per_atom, self.visits.size)
        return np.asarray(totals, np.float64).reshape(self.visits.shape)


@dataclass(frozen=True)
class Custom(Algorithm):
    """Plan with `backup(data, next_values, step, rng)`, which returns Q, `(S, A)`, for a step.

    `next_values` are already discounted. With an infinite horizon it is called at step 0, with
    the same draws, until the values settle.
    """

    backup: Callable[[Data, Floats, int, np.random.Generator], ArrayLike]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.backup):
            raise InputError(f"backup must be a function, not {self.backup!r}")

    def recipe(self) -> Recipe:
        return Recipe("custom", {})

    def to_dict(self) -> dict[str, Any]:
        """Return the function's name and a digest of what it does, never the function."""
        from bayes_ucbvi.workers import code_digest

        return {
            "name": "Custom",
            "stage_dependent": self.stage_dependent,
            "function": getattr(self.backup, "__name__", type(self.backup).__name__),
            "source_hash": code_digest(self.backup),
        }


class CustomCaller:
    """The adapter that calls a custom backup for the engine, once for each step of each plan."""

    def __init__(self, algorithm: Custom, task: Task, seed: int) -> None:
        size = 8 * task.rows * task.states * task.actions
        limits.require_memory("a custom backup's Q", size)
        self._backup, self._task, self._seed = algorithm.backup, task, seed
        self._plan = -1
        self._steps: dict[int, tuple[bytes, Floats]] = {}  # a digest of the next values, and Q

    def attach(self, engine: _core.Agent) -> None:
        # The engine holds this object, and a cycle through C++ would never be collected.
        self._engine: _core.Agent = weakref.proxy(engine)

    def __call__(
        self, step: int, next_values: Floats, lowest: float, bound: float, new_layer: bool
    ) -> Floats:
        """A plan that is run again keeps its Q, unless a new mask has changed the next values."""
        if self._plan != self._engine.plans:
            self._plan, self._steps = self._engine.plans, {}
        digest = hashlib.sha256(next_values.data).digest()
        if step not in self._steps or self._steps[step][0] != digest:
            if new_layer:
                self._read_atoms(step)
            rng = np.random.default_rng([self._seed, self._plan, step])
            data = self._data(step, lowest, bound)
            with users_code("the custom backup"):
                q = self._backup(data, next_values, step, rng)
            self._steps[step] = digest, self._checked(q, step)
        return self._steps[step][1]

    def _read_atoms(self, step: int) -> None:
        (seen, rewards, faded), (borrowed, reals, _) = self._engine.planned_at(step)
        columns = np.zeros((5, len(seen) + len(borrowed)), np.int64)
        columns[:, : len(seen)], columns[:4, len(seen) :] = seen.T[1:6], borrowed.T[1:]
        self._columns = read_only(columns)
        self._rewards = read_only(np.concatenate([rewards, reals[:, 0]]))
        self._borrowed = read_only(np.concatenate([np.zeros(len(seen)), reals[:, 1]]))
        state, action, _, _, count = columns
        if self._task.forget is not None:
            count = read_only(np.concatenate([faded[::2], np.zeros(len(borrowed))]))
        self._count = count
        visits = np.zeros((self._task.states, self._task.actions), count.dtype)
        np.add.at(visits, (state, action), count)
        self._visits = read_only(visits)

    def _data(self, step: int, lowest: float, bound: float) -> Data:
        state, action, next_state, terminated, _ = self._columns
        known = self._task.known_rewards
        reward = self._rewards if known is None else known[step % len(known), state, action]
        atoms = state, action, next_state, reward, terminated != 0, self._count
        return Data(self._visits, bound, lowest, *atoms, self._borrowed)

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
