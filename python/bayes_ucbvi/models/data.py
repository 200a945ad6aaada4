"""The data of a model, and how a list of outcomes is checked and becomes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.objective import Objective, Steps, implied_horizon
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.variables import Variable
from bayes_ucbvi.models import options
from bayes_ucbvi.models.grid import Grid
from bayes_ucbvi.models.layout import Layout, Names
from bayes_ucbvi.models.options import FinalValues, Start
from bayes_ucbvi.models.outcomes import OutcomeList, Outcomes, merge


@dataclass(frozen=True, eq=False, repr=False)
class ModelData:
    """The fields of an `MDP`, which its readers and writers take and give.

    Attributes:
        initial_distribution, terminal: `(S,)`.
        available: `(S, A)`.
        info: `(S, A)` each: the mean of each quantity that a model's equations report.
    """

    layout: Layout
    horizon: Steps
    outcomes: Outcomes
    initial_distribution: NDArray[np.float64]
    available: NDArray[np.bool_]
    terminal: NDArray[np.bool_]
    grid: Grid | None
    discount: float = 1.0
    average: bool = False
    final_values: NDArray[np.float64] | None = None
    info: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def objective(self) -> Objective:
        return Objective(self.horizon, self.discount, self.average)

    @property
    def plain(self) -> bool:
        """Whether only the undiscounted sum of rewards over a finite horizon counts."""
        return self.objective.plain and self.final_values is None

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

    @cached_property
    def state_space(self) -> Space:
        """The state's variables. A model that is not from equations has one, called `state`."""
        if named := self.layout.variables:
            return named.states
        return Space.of(Variable("state", self.state_names or range(self.states)), "state")

    @cached_property
    def action_space(self) -> Space:
        """The action's variables. An action's number is its index in this space."""
        if named := self.layout.variables:
            return named.actions
        return Space.of(Variable("action", self.action_names or range(self.actions)), "action")

    @property
    def state_rows(self) -> Floats:
        """The row of each state in `state_space`, `(S, variables)`."""
        named = self.layout.variables
        return self.state_space.rows(named.index if named else np.arange(self.states))

    def with_options(
        self,
        horizon: Steps | None = None,
        initial_state: Start | None = None,
        *,
        discount: float | None = None,
        average: bool | None = None,
        final_values: FinalValues | None = None,
    ) -> Self:
        """Return this model with another objective or start. The two share their outcomes.

        What is given replaces what it rules out, as a discount does an average.
        """
        fields = dict(vars(self))
        if (horizon := implied_horizon(horizon, average)) is not None:
            horizon = options.horizon(horizon, self.layout)
            options.require_finite_returns(horizon, self.layout, self.outcomes)
        objective = self.objective.changed(horizon, discount, average)
        fields.update(vars(objective))
        if objective.infinite:
            if final_values is not None:
                raise InputError("final_values are paid at the horizon, but there is none")
            fields["final_values"] = None
        elif final_values is not None:
            fields["final_values"] = options.final_values(final_values, self.layout, self.terminal)
        if initial_state is not None:
            fields["initial_distribution"] = options.start(initial_state, self.layout)
        return self._with(fields)

    def with_rewards(self, reward: Floats) -> Self:
        """Return this model with another reward for each outcome, which is not checked."""
        return self._with(vars(self) | {"outcomes": self.outcomes._replace(reward=reward)})

    @classmethod
    def _with(cls, fields: dict[str, Any]) -> Self:
        model = cls.__new__(cls)
        model.__setstate__(fields)
        return model

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update({"info": {}} | fields)
        # The engine trusts these arrays and views them without copying.
        for array in (*self.outcomes, *vars(self).values(), *self.info.values()):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False


def assemble(
    rows: OutcomeList,
    layout: Layout,
    horizon: Steps | None,
    initial_state: Start,
    terminal: Any,
    available: ArrayLike | None,
    idle: NDArray[np.bool_] | bool = False,
    grid: Grid | None = None,
) -> ModelData:
    """Return the model of these rows. `idle`, `(layers, S)`, marks states that need no rows."""
    horizon = options.horizon(horizon, layout)
    terminal = options.terminal(terminal, layout)
    available = options.available(available, layout, terminal)
    initial_distribution = options.start(initial_state, layout)
    over = np.broadcast_to((terminal | idle)[..., None], layout.shape)
    live, ended = (available & ~over).ravel(), (available & over).ravel()
    outcomes = merge(rows, layout, live, ended, terminal)
    options.require_finite_returns(horizon, layout, outcomes)
    if terminal.any():
        _require_no_lost_reward(rows, layout, terminal, outcomes)
    return ModelData(layout, horizon, outcomes, initial_distribution, available, terminal, grid)


def _require_no_lost_reward(
    rows: OutcomeList, layout: Layout, terminal: NDArray[np.bool_], kept: Outcomes
) -> None:
    """Refuse rewards for being in a state, where a terminal state's own would never be paid."""
    state = rows.pair // layout.actions % layout.states
    by_state = np.zeros(layout.states)
    by_state[state] = rows.reward
    paying = np.flatnonzero(terminal & np.isfinite(by_state) & (by_state != 0))
    if len(paying) and (by_state[state] == rows.reward).all():
        for lost in paying[~np.isin(by_state[paying], kept.reward)][:1]:
            raise InputError(
                f"{layout.describe_state(lost)} is terminal, so its reward of {by_state[lost]:g} "
                "would never be paid: give rewards the shape (S,), or pay it on entry, on the "
                "outcomes that lead there, or make it 0"
            )
