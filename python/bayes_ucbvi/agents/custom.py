"""An algorithm written as one Python function."""

import hashlib
import inspect
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.agents.algorithms import Algorithm, Recipe
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.base.errors import InputError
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
        """The function's name and a hash of its source, never the function."""
        digest = hashlib.sha256(repr(_describe(self.backup, set())).encode())
        return {
            "name": "Custom",
            "stage_dependent": self.stage_dependent,
            "function": getattr(self.backup, "__name__", type(self.backup).__name__),
            "source_hash": digest.hexdigest(),
        }


def _describe(thing: Any, seen: set[int]) -> Any:
    """What a function does, as far as can be told: its code, and the constants, arrays and
    helpers of its own module that it uses. Compiled code is used, since a function typed at a
    prompt has no source, and a file may be edited after it was imported.
    """
    if isinstance(thing, np.ndarray | np.generic):
        return thing.shape, str(thing.dtype), hashlib.sha256(thing.tobytes()).hexdigest()
    if thing is None or isinstance(thing, int | float | complex | str | bytes):
        return thing
    if isinstance(thing, tuple):
        return [_describe(item, seen) for item in thing]
    if isinstance(thing, frozenset):
        return sorted(map(repr, thing))
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_names, _describe(thing.co_consts, seen)
    if id(thing) in seen:
        return None
    seen = seen | {id(thing)}
    if isinstance(thing, list):
        return _describe(tuple(thing), seen)
    if isinstance(thing, dict):
        return _describe(tuple(thing.items()), seen)
    if isinstance(thing, partial):
        return _describe((thing.func, thing.args, thing.keywords), seen)
    if inspect.ismethod(thing):
        return _describe((thing.__func__, thing.__self__), seen)
    if isinstance(thing, FunctionType):
        used = {
            name: value
            for name in _names_in(thing.__code__)
            if not callable(value := thing.__globals__.get(name))
            or getattr(value, "__module__", None) == thing.__module__
        }
        closure = inspect.getclosurevars(thing).nonlocals
        defaults = thing.__defaults__, thing.__kwdefaults__
        return _describe((thing.__code__, defaults, dict(closure), used), seen)
    if inspect.ismodule(thing) or inspect.isclass(thing):
        return thing.__name__
    call = inspect.getattr_static(thing, "__call__", None)
    parts = call if isinstance(call, FunctionType) else None, getattr(thing, "__dict__", None)
    return type(thing).__name__, _describe(parts, seen)


def _names_in(code: CodeType) -> list[str]:
    inner = [
        name for item in code.co_consts if isinstance(item, CodeType) for name in _names_in(item)
    ]
    return [*code.co_names, *inner]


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
            self._q[step] = self._checked(
                self._backup(self._data(step), next_values, step, rng), step
            )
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
