"""Exact planning and policy evaluation on a known model."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import _core, checks, limits, policies
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.models import infinite_horizon
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.policy_table import tabulate

_engine_models: dict[int, _core.Model] = {}


def require_model(mdp: MDP) -> None:
    """Refuse anything but an `MDP`."""
    if not isinstance(mdp, MDP):
        raise InputError(f"the model must be an MDP, not {type(mdp).__name__}: see bu.envs.load")


def engine_model(mdp: MDP) -> _core.Model:
    """Return the model in the engine's layout, which is kept for as long as `mdp` lives.

    It knows no discount or final values, and has one step where `mdp` has no horizon.
    """
    require_model(mdp)
    if (model := _engine_models.get(id(mdp))) is None:
        outcomes = mdp.outcomes
        limits.require_memory("this model", 64 * len(outcomes.first) + 16 * len(outcomes.reward))
        steps = 1 if mdp.objective.infinite else mdp.horizon
        sizes = mdp.states, mdp.actions, steps, mdp.stage_dependent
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
        error: With a horizon it is 0, as nothing but rounding is left.
        gains: None, but for an average.
    """

    error = 0.0
    gains: Floats | None = None

    def __init__(self, mdp: MDP, rows: Floats, policy: NDArray[Any], threads: int) -> None:
        self._mdp, self._rows, self._threads = mdp, read_only(rows), threads
        self.values: Floats = self._rows[:, :-1]
        self.policy: NDArray[Any] = read_only(policy)
        self.value = float((mdp.initial_distribution * self.values[0]).sum())

    @cached_property
    def q_values(self) -> Floats:
        """`(H, S, A)`, and `-inf` for an unavailable action. Computed when first read."""
        limits.require_memory("q_values", 8 * self.values.size * self._mdp.actions)
        rows = self._rows if self._mdp.discount == 1 else self._mdp.discount * self._rows
        return read_only(engine_model(self._mdp).q_values(rows, self._threads))

    @cached_property
    def info(self) -> dict[str, float]:
        """The mean, over the policy's steps, of each quantity that the model's equations report.

        With no horizon and a discount, later steps weigh less by that discount.
        """
        mdp = self._mdp
        data = mdp if mdp.objective.infinite else mdp.with_options(discount=1.0, final_values=0)

        def total(by_pair: Floats) -> float:
            known, paying = not np.isnan(by_pair).any(), data.with_rewards(by_pair, kept=0)
            return evaluate(paying, self.policy, self._threads).value if known else np.nan

        steps = 1 if mdp.average or not mdp.info else total(np.ones(mdp.layout.pairs))
        return {name: total(values) / steps for name, values in mdp.info.items()}

    def __repr__(self) -> str:
        return f"Solution(value={self.value!r})"


class StationarySolution(Solution):
    """A policy for a model with no horizon, and its values.

    Attributes:
        value: The expected return from the model's start or, for an average, the reward a step.
        values: `(S,)`. For an average they are relative values.
        policy: `(S,)` actions or, where shares were evaluated, those as `(S, A)`.
        gains: For an average, each state's reward a step. Otherwise None.
        error: A proved bound on how far `value` and `values`, or `gains` for an average, are from
            the policy's true ones and, after `solve`, from the best.
    """

    def __init__(self, mdp: MDP, policy: Any, tolerance: float | None, threads: int) -> None:
        answer = infinite_horizon.answer(mdp, policy, tolerance, threads)
        self._mdp, self._answer, self._threads = mdp, answer, threads
        policy = (answer.rows % mdp.actions).astype(np.int32) if policy is None else policy
        self.values, self.policy = read_only(answer.values), read_only(policy)
        self.gains = None if answer.gains is None else read_only(answer.gains)
        self.error = answer.error
        starts = mdp.initial_distribution > 0
        worth = self.values if self.gains is None else self.gains
        self.value = float((mdp.initial_distribution[starts] * worth[starts]).sum())

    @cached_property
    def q_values(self) -> Floats:
        """`(S, A)`, and `-inf` for an unavailable action. Computed when first read.

        For an average, an action that lowers or raises the gain has `-inf` or `inf`.
        """
        q = infinite_horizon.q_values(self._mdp, self._answer, self.policy, self._threads)
        return read_only(q)

    def __repr__(self) -> str:
        return f"Solution(value={self.value!r}, error={self.error:.2g})"


def solve(mdp: MDP, threads: int | None = None, *, tolerance: float | None = None) -> Solution:
    """Return the optimal policy. With a horizon it is exact, and takes the first of tied actions.

    Args:
        tolerance: With no horizon, the error to prove. By default it is 1e-8, times the largest
            reward in size if that is below 1.
    """
    threads = _checked(mdp, threads, tolerance)
    if mdp.objective.infinite:
        return StationarySolution(mdp, None, tolerance, threads)
    model = engine_model(mdp)
    limits.require_memory("solving this model", (12 * mdp.horizon + 100) * mdp.states)
    final = np.zeros(mdp.states) if mdp.final_values is None else mdp.final_values
    return Solution(mdp, *model.solve(mdp.discount, final, threads), threads)


def evaluate(
    mdp: MDP,
    policy: ArrayLike | Callable[..., Any],
    threads: int | None = None,
    *,
    tolerance: float | None = None,
) -> Solution:
    """Return the values of a policy. `tolerance` is as in `solve`.

    Args:
        policy: Actions, `(H, S)`, or their shares, `(H, S, A)`, which serve every step if they
            lack the first axis. Or a `Policy`, or a function of the state that may take `step`.
    """
    threads = _checked(mdp, threads, tolerance)
    policy = tabulate(mdp, policy) if callable(policy) else policy
    if mdp.objective.infinite:
        return StationarySolution(
            mdp, policies.stationary(policy, mdp.available), tolerance, threads
        )
    model = engine_model(mdp)
    limits.require_memory("evaluating a policy", 12 * (mdp.horizon + 1) * mdp.states)
    table = policies.checked(policy, mdp.horizon, mdp.available)
    if not mdp.plain:
        rows = np.zeros((mdp.horizon + 1, mdp.states + 1))
        rows[-1, :-1] = 0 if mdp.final_values is None else mdp.final_values
        actions, shares = (table, None) if table.ndim == 2 else (None, table)
        _core.fill_discounted_values(model, mdp.discount, actions, shares, rows, threads)
    elif table.ndim == 3:
        rows = np.empty((mdp.horizon + 1, mdp.states + 1))
        _core.fill_mixed_values(model, np.asarray(table, np.float64), threads, rows)
    else:
        rows = model.evaluate(np.asarray(table, np.int32), threads)
    return Solution(mdp, rows, table, threads)


def _checked(mdp: MDP, threads: int | None, tolerance: float | None) -> int:
    require_model(mdp)
    if tolerance is not None and not checks.number("tolerance", tolerance) > 0:
        raise InputError(f"tolerance must be above 0, not {tolerance}")
    return checks.threads(threads)
