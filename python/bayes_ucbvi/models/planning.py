"""Exact planning and policy evaluation on a known model."""

import weakref
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import _core, checks, limits, policies
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.mdp import MDP

_engine_models: dict[int, _core.Model] = {}


def engine_model(mdp: MDP) -> _core.Model:
    """The model in the engine's layout, made once and kept for as long as `mdp` lives."""
    if not isinstance(mdp, MDP):
        raise InputError(
            f"the model must be an MDP, not {type(mdp).__name__}: "
            "see MDP.from_gymnasium and MDP.load"
        )
    if (model := _engine_models.get(id(mdp))) is None:
        outcomes = mdp.outcomes
        limits.require_memory("this model", 64 * len(outcomes.first) + 16 * len(outcomes.reward))
        sizes = mdp.states, mdp.actions, mdp.horizon, mdp.stage_dependent
        model = _engine_models[id(mdp)] = _core.Model(*sizes, *outcomes, mdp.initial_distribution)
        weakref.finalize(mdp, _engine_models.pop, id(mdp), None)
    return model


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


class Solution:
    """A policy and its exact values.

    Attributes:
        value: The expected return from the model's start.
        values: `(H + 1, S)`.
        policy: `(H, S)` actions or, where shares were evaluated, those as `(H, S, A)`.
    """

    def __init__(
        self, mdp: MDP, rows: NDArray[np.float64], policy: NDArray[Any], threads: int
    ) -> None:
        self._mdp, self._rows, self._threads = mdp, read_only(rows), threads
        self.values: NDArray[np.float64] = self._rows[:, :-1]
        self.policy: NDArray[Any] = read_only(policy)
        self.value = float((mdp.initial_distribution * self.values[0]).sum())

    @cached_property
    def q_values(self) -> NDArray[np.float64]:
        """`(H, S, A)`, and `-inf` for an unavailable action. Computed when first read."""
        limits.require_memory("q_values", 8 * self.values.size * self._mdp.actions)
        return read_only(engine_model(self._mdp).q_values(self._rows, self._threads))

    def __repr__(self) -> str:
        return f"Solution(value={self.value!r})"


def solve(mdp: MDP, threads: int | None = None) -> Solution:
    """The optimal policy, by backward induction. Of tied actions it takes the first."""
    model, threads = engine_model(mdp), checks.threads(threads)
    limits.require_memory("solving this model", 12 * (mdp.horizon + 1) * mdp.states)
    return Solution(mdp, *model.solve(threads), threads)


def evaluate(mdp: MDP, policy: ArrayLike, threads: int | None = None) -> Solution:
    """The values of a policy: actions, `(H, S)` or `(S,)`, or their shares, `(H, S, A)` or
    `(S, A)`. Without the first axis, it is the same at every step.
    """
    model, threads = engine_model(mdp), checks.threads(threads)
    limits.require_memory("evaluating a policy", 12 * (mdp.horizon + 1) * mdp.states)
    table = policies.checked(policy, mdp.horizon, mdp.available)
    if table.ndim == 3:
        rows = np.empty((mdp.horizon + 1, mdp.states + 1))
        _core.fill_mixed_values(model, np.asarray(table, np.float64), threads, rows)
        return Solution(mdp, rows, table, threads)
    return Solution(mdp, model.evaluate(np.asarray(table, np.int32), threads), table, threads)
