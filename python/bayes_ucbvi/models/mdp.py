"""A Markov decision process with finitely many states and actions."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective, Steps, implied_horizon
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.models import matrices, reachable, record
from bayes_ucbvi.models.data import ModelData, assemble
from bayes_ucbvi.models.equations import Equations
from bayes_ucbvi.models.events import TAIL
from bayes_ucbvi.models.options import NOT_GIVEN, FinalValues, Start

if TYPE_CHECKING:
    import gymnasium

    from bayes_ucbvi.files.archive import Record
    from bayes_ucbvi.files.atomic import StrPath

__all__ = ["MDP", "Start"]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class MDP(ModelData):
    """A known model of a task. It is immutable, and always sparse inside.

    Args:
        transitions: Probabilities, `(S, A, S)`, `(H, S, A, S)`, or a SciPy sparse `(S*A, S)`
            matrix whose row is `s*A + a`. Rows within 0.005 of summing to 1 are renormalised.
        rewards: `(S, A)`, the shape of `transitions`, that shape less its last axis, or `(S,)`
            for being in a state. With `(S,)`, a terminal state pays its own in one last step.
        horizon: Steps in an episode, or `math.inf`. `(H, S, A, S)` transitions imply it. With
            `math.inf` and no discount or average, the total until the end counts.
        initial_state: A state, its name, or a distribution over states.
        terminal: The states whose entry ends the episode, as a list or a mask. Their own rows
            are ignored.
        available: An `(S, A)` mask of the actions allowed. The other rows are ignored.
        state_names, action_names: Labels for files, tables and messages.
        layout: `"action-first"` takes `(A, S, S)`, `(H, A, S, S)` or a list of `A` sparse
            matrices, with rewards still `(S, A)`. The default is `"state-first"`, with a warning
            where the arrays could be either.
        discount: What a reward one step later is worth, from 0 to 1.
        average: Whether the long-run reward a step counts. It implies `horizon=math.inf`.
        final_values: What being in each state at the horizon is worth: a number, `(S,)`, or a
            mapping from states. An episode that has ended by then gets none.
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        horizon: Steps | None = None,
        initial_state: Start = NOT_GIVEN,
        *,
        terminal: Any = None,
        available: ArrayLike | None = None,
        state_names: Iterable[str] | None = None,
        action_names: Iterable[str] | None = None,
        layout: str | None = None,
        discount: float | None = None,
        average: bool = False,
        final_values: FinalValues | None = None,
    ) -> None:
        names = state_names, action_names
        pairs, rows, terminal = matrices.read(transitions, rewards, layout, names, terminal)
        horizon = implied_horizon(horizon, average)
        data = assemble(rows, pairs, horizon, initial_state, terminal, available)
        self.__setstate__(vars(self.of(data, discount, average, final_values)))

    @classmethod
    def from_equations(
        cls,
        equations: Callable[..., Any],
        states: Any,
        actions: Any,
        events: Mapping[str, Any],
        horizon: Steps | None = None,
        initial_state: Any = None,
        *,
        allowed: Callable[[Any, Any], Any] | None = None,
        vectorized: bool = False,
        discount: float | None = None,
        average: bool = False,
        final_values: FinalValues | None = None,
        tail: float = TAIL,
    ) -> "MDP":
        """Return the model of a transition function on named variables, on its reachable states.

        Args:
            equations: `equations(state, action, event)` returns `(next_state, reward)`, or
                `(next_state, reward, terminated, info)`.
            states, actions: Each variable's values, as in `{"stock": range(41)}`.
            events: Each random event's distribution: a frozen, discrete one of SciPy's, or a
                dictionary of probabilities. It may be a function that returns one, whose
                arguments are named after the variables that the event depends on.
            initial_state: A state, or a list of equally likely ones. By default, all of them.
            allowed: `allowed(state, action)` says whether an action is available.
            vectorized: Whether `equations` and `allowed` take NumPy arrays that broadcast.
            final_values: A number, or a function of the state.
            tail: The probability at which an unbounded distribution is cut.
        """
        if (horizon := implied_horizon(horizon, average)) is None:
            raise InputError("the model needs a horizon, which may be math.inf, or average=True")
        objective = Objective.checked(horizon, discount, average)
        states, actions = Space.of(states, "state"), Space.of(actions, "action")
        known = Equations.of(equations, states, actions, events, vectorized, tail)
        data = reachable.build(known, allowed, initial_state, objective)
        return cls.of(data, final_values=final_values)

    @classmethod
    def from_pairs(
        cls,
        states: ArrayLike,
        actions: ArrayLike,
        transitions: Any,
        rewards: Any,
        horizon: Steps | None = None,
        initial_state: Start = NOT_GIVEN,
        *,
        terminal: Any = None,
        state_names: Iterable[str] | None = None,
        action_names: Iterable[str] | None = None,
        discount: float | None = None,
        average: bool = False,
        final_values: FinalValues | None = None,
    ) -> "MDP":
        """Return the model of one row for each available state-action pair, in any order.

        For `L` pairs, `states` and `actions` are `(L,)`, `transitions` is `(L, S)`, dense or
        sparse, and `rewards` is `(L,)` or `(L, S)`. A state with no pair is terminal.
        """
        names, horizon = (state_names, action_names), implied_horizon(horizon, average)
        layout, rows = matrices.read_pairs(states, actions, transitions, rewards, names)
        data = assemble(rows, layout, horizon, initial_state, terminal, listed=True)
        return cls.of(data, discount, average, final_values)

    @classmethod
    def from_gymnasium(
        cls,
        env: "str | gymnasium.Env[Any, Any]",
        horizon: Steps | None = None,
        initial_state: Start | None = None,
        *,
        discount: float | None = None,
        average: bool | None = None,
        final_values: FinalValues | None = None,
    ) -> "MDP":
        """Return the model in an environment's table `P`. `horizon` overrides its time limit."""
        from bayes_ucbvi.models.gym_table import read_table

        data = read_table(env, implied_horizon(horizon, average), initial_state)
        return cls.of(data, discount, average, final_values)

    def to_gymnasium(self) -> "gymnasium.Env[int, int]":
        """Return a simulator of this model, which truncates its episodes at the horizon."""
        from bayes_ucbvi.models.gym_env import ModelEnv

        return ModelEnv(self)

    @classmethod
    def load(
        cls,
        path: Any,
        horizon: Steps | None = None,
        initial_state: Start | None = None,
        *,
        discount: float | None = None,
        average: bool | None = None,
        final_values: FinalValues | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
    ) -> "MDP":
        """Read a `.npz`, or a table of outcomes: CSV, `.xlsx`, `.ods`, Parquet or a data frame.

        A table holds no objective or start, so give them here. `columns` gives other titles, as
        `{"state": "from"}` does. `decimal` is `"point"` or `"comma"`, where the table is unclear.
        """
        from bayes_ucbvi.models.model_file import load_model

        horizon = implied_horizon(horizon, average)
        data = load_model(path, horizon, initial_state, columns, sheet, decimal)
        return cls.of(data, discount, average, final_values)

    def save(self, path: "StrPath") -> None:
        """Write the whole model as `.npz`, or its outcomes as `.csv`, by the path's suffix."""
        from bayes_ucbvi.models.model_file import save_model

        save_model(self, path)

    def to_record(self) -> "Record":
        """Return metadata and arrays, for storing the model inside another archive."""
        return record.to_record(self)

    @classmethod
    def from_record(cls, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "MDP":
        """Undo `to_record`, checking everything as for a new model."""
        return cls.of(record.from_record(metadata, arrays))

    def fingerprint(self) -> str:
        """Return a hex digest of all that affects a run, and so not of the names or the grid."""
        sizes = self.states, self.actions, self.horizon, self.stage_dependent
        digest = hashlib.sha256(repr(sizes).encode())
        for array in (*self.outcomes, self.initial_distribution):
            digest.update(array.data)
        if self.discount != 1 or self.average:
            digest.update(repr((self.discount, self.average)).encode())
        if self.final_values is not None:
            digest.update(self.final_values.data)
        return digest.hexdigest()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MDP):
            return NotImplemented
        return self.layout == other.layout and self.fingerprint() == other.fingerprint()

    def __hash__(self) -> int:
        return hash((self.states, self.actions, self.horizon))

    def __repr__(self) -> str:
        objective = f"horizon={self.horizon}, " + "average=True, " * self.average
        objective += f"discount={self.discount}, " * (self.discount != 1)
        objective += "final_values=..., " * (self.final_values is not None)
        return (
            f"MDP(states={self.states}, actions={self.actions}, {objective}"
            f"outcomes={len(self.outcomes.reward)}, stage_dependent={self.stage_dependent})"
        )
