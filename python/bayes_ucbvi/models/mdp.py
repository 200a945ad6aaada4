"""An episodic Markov decision process with finitely many states and actions."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models import columns, matrices, options
from bayes_ucbvi.models.grid import Grid
from bayes_ucbvi.models.layout import Layout, Names
from bayes_ucbvi.models.options import Start
from bayes_ucbvi.models.outcomes import Outcomes, Rows, build

if TYPE_CHECKING:
    import gymnasium

    from bayes_ucbvi.files.archive import Record
    from bayes_ucbvi.files.atomic import StrPath

__all__ = ["MDP", "Grid", "Outcomes", "Start"]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class MDP:
    """A known model of a task. It is immutable, and always sparse inside.

    Args:
        transitions: Probabilities, `(S, A, S)`, `(H, S, A, S)`, or a SciPy sparse `(S*A, S)`
            matrix whose row is `s*A + a`. Rows within 0.005 of summing to 1 are renormalised.
        rewards: `(S, A)`, the shape of `transitions`, or that shape less its last axis.
        horizon: Steps in an episode. `(H, S, A, S)` transitions imply it.
        initial_state: A state, its name, or a distribution over states.
        terminal: The states whose entry ends the episode, as a list or a mask. Their own rows
            are ignored.
        available: An `(S, A)` mask of the actions allowed. The other rows are ignored.
        state_names, action_names: Labels for files, tables and messages.
    """

    layout: Layout
    horizon: int
    outcomes: Outcomes
    initial_distribution: NDArray[np.float64]
    available: NDArray[np.bool_]
    terminal: NDArray[np.bool_]
    grid: Grid | None

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        horizon: int | None = None,
        initial_state: Start = 0,
        *,
        terminal: Any = None,
        available: ArrayLike | None = None,
        state_names: Iterable[str] | None = None,
        action_names: Iterable[str] | None = None,
    ) -> None:
        sizes, rows = matrices.read(transitions, rewards)
        layout = Layout.checked(*sizes, state_names, action_names)
        self._assemble(rows, layout, horizon, initial_state, terminal, available)

    @classmethod
    def from_outcomes(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        *,
        horizon: int | None = None,
        step: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
        initial_state: Start = 0,
        terminal: Any = None,
        states: int | None = None,
        actions: int | None = None,
        state_names: Iterable[str] | None = None,
        action_names: Iterable[str] | None = None,
        grid: Grid | None = None,
    ) -> "MDP":
        """A model from columns with one entry an outcome, in any order. They are broadcast.

        An action that a state lacks is unavailable there, and a state with no outcomes is
        terminal. With `step`, a state may be left out at steps where nothing leads to it.
        `states` and `actions` default to one more than the greatest given.
        """
        state = columns.indices("state", state, limits.STATES)
        action = columns.indices("action", action, limits.ACTIONS)
        next_state = columns.indices("next_state", next_state, limits.STATES)
        stage = columns.indices("step", 0 if step is None else step, limits.HORIZON)
        if 0 in (state.size, action.size, next_state.size, stage.size):
            raise InputError("the model has no outcomes")
        least_states = int(max(state.max(), next_state.max())) + 1
        least_actions = int(action.max()) + 1
        layout = Layout.checked(
            checks.integer(
                "states", least_states if states is None else states, least_states, limits.STATES
            ),
            checks.integer(
                "actions",
                least_actions if actions is None else actions,
                least_actions,
                limits.ACTIONS,
            ),
            None if step is None else int(stage.max()) + 1,
            state_names,
            action_names,
        )
        rows = columns.read(
            layout,
            step=stage,
            state=state,
            action=action,
            next_state=next_state,
            probability=columns.reals("probability", probability),
            reward=columns.reals("reward", reward),
            terminated=columns.flags("terminated", False if terminated is None else terminated),
        )
        return cls._from_rows(rows, layout, horizon, initial_state, terminal, grid)

    @classmethod
    def _from_rows(
        cls,
        rows: Rows,
        layout: Layout,
        horizon: int | None,
        initial_state: Start,
        terminal: Any,
        grid: Grid | None,
    ) -> "MDP":
        """The cells that have rows decide what is available, and which states are terminal."""
        listed = columns.listed_cells(rows, layout)
        terminal = options.terminal(terminal, layout) | ~listed.any((0, 2))
        idle = columns.idle_states(rows, layout, listed)
        mdp = cls.__new__(cls)
        mdp._assemble(rows, layout, horizon, initial_state, terminal, listed.any(0), idle, grid)
        return mdp

    @classmethod
    def from_gymnasium(
        cls,
        env: "str | gymnasium.Env[Any, Any]",
        horizon: int | None = None,
        initial_state: Start | None = None,
    ) -> "MDP":
        """The model in a Gymnasium environment's table `P`. `horizon` overrides its time limit."""
        from bayes_ucbvi.models.gym_table import read_table

        return read_table(env, horizon, initial_state)

    def to_gymnasium(self) -> "gymnasium.Env[int, int]":
        """A simulator of this model, which truncates its episodes at the horizon."""
        from bayes_ucbvi.models.gym_env import ModelEnv

        return ModelEnv(self)

    @classmethod
    def load(
        cls, path: "StrPath", horizon: int | None = None, initial_state: Start | None = None
    ) -> "MDP":
        """Read a `.npz` or CSV file. A CSV holds no horizon or start, so give them here."""
        from bayes_ucbvi.models.model_file import load_model

        return load_model(path, horizon, initial_state)

    def save(self, path: "StrPath") -> None:
        """Write the whole model as `.npz`, or its outcomes as `.csv`, by the path's suffix."""
        from bayes_ucbvi.models.model_file import save_model

        save_model(self, path)

    def to_record(self) -> "Record":
        """JSON-able metadata and arrays, for storing the model inside another archive."""
        from bayes_ucbvi.models.record import to_record

        return to_record(self)

    @classmethod
    def from_record(cls, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "MDP":
        """Undo `to_record`, checking everything as for a new model."""
        from bayes_ucbvi.models.record import from_record

        return from_record(metadata, arrays)

    def with_options(self, horizon: int | None = None, initial_state: Start | None = None) -> "MDP":
        """This model with another horizon or start. The two share their outcomes."""
        fields = dict(vars(self))
        if horizon is not None:
            fields["horizon"] = options.horizon(horizon, self.layout)
            options.require_finite_returns(fields["horizon"], self.layout, self.outcomes)
        if initial_state is not None:
            fields["initial_distribution"] = options.start(initial_state, self.layout)
        mdp = type(self).__new__(type(self))
        mdp.__setstate__(fields)
        return mdp

    def fingerprint(self) -> str:
        """A hex digest of all that affects a run, and so not of the names or the grid."""
        sizes = self.states, self.actions, self.horizon, self.stage_dependent
        digest = hashlib.sha256(repr(sizes).encode())
        for array in (*self.outcomes, self.initial_distribution):
            digest.update(array.data)
        return digest.hexdigest()

    @property
    def states(self) -> int:
        return self.layout.states

    @property
    def actions(self) -> int:
        return self.layout.actions

    @property
    def stage_dependent(self) -> bool:
        return self.layout.steps is not None

    @property
    def state_names(self) -> Names:
        return self.layout.state_names

    @property
    def action_names(self) -> Names:
        return self.layout.action_names

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MDP):
            return NotImplemented
        return self.layout == other.layout and self.fingerprint() == other.fingerprint()

    def __hash__(self) -> int:
        return hash((self.states, self.actions, self.horizon))

    def __repr__(self) -> str:
        return (
            f"MDP(states={self.states}, actions={self.actions}, horizon={self.horizon}, "
            f"outcomes={len(self.outcomes.reward)}, stage_dependent={self.stage_dependent})"
        )

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        # The engine trusts these arrays and views them without copying.
        for array in (*self.outcomes, self.initial_distribution, self.available, self.terminal):
            array.flags.writeable = False

    def _assemble(
        self,
        rows: Rows,
        layout: Layout,
        horizon: int | None,
        initial_state: Start,
        terminal: Any,
        available: ArrayLike | None,
        idle: NDArray[np.bool_] | bool = False,
        grid: Grid | None = None,
    ) -> None:
        horizon = options.horizon(horizon, layout)
        terminal = options.terminal(terminal, layout)
        available = options.available(available, layout, terminal)
        initial_distribution = options.start(initial_state, layout)
        over = np.broadcast_to((terminal | idle)[..., None], layout.shape)
        live, ended = (available & ~over).ravel(), (available & over).ravel()
        outcomes = build(rows, layout, live, ended, terminal)
        options.require_finite_returns(horizon, layout, outcomes)
        self.__setstate__(
            {
                "layout": layout,
                "horizon": horizon,
                "outcomes": outcomes,
                "initial_distribution": initial_distribution,
                "available": available,
                "terminal": terminal,
                "grid": grid,
            }
        )
