"""What a model holds, and how a source's rows are checked and become it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective, Steps, implied_horizon
from bayes_ucbvi.models import options
from bayes_ucbvi.models.grid import Grid
from bayes_ucbvi.models.layout import Layout, Names
from bayes_ucbvi.models.options import Start
from bayes_ucbvi.models.outcomes import OutcomeList, Outcomes, merge

FinalValues = ArrayLike | Mapping[Any, float]


@dataclass(frozen=True, eq=False, repr=False)
class ModelData:
    """A model without its sources and formats. They take and give this, and `MDP` calls them."""

    layout: Layout
    horizon: Steps
    outcomes: Outcomes
    initial_distribution: NDArray[np.float64]
    available: NDArray[np.bool_]
    terminal: NDArray[np.bool_]
    grid: Grid | None
    # Pickles from before these existed take the defaults.
    discount: float = 1.0
    average: bool = False
    final_values: NDArray[np.float64] | None = None

    @property
    def objective(self) -> Objective:
        return Objective(self.horizon, self.discount, self.average)

    @property
    def plain(self) -> bool:
        """Whether only the undiscounted sum of rewards over a finite horizon counts."""
        return self.objective.plain and self.final_values is None

    def require_plain(self, what: str) -> None:
        self.objective.require_plain(what)
        if self.final_values is not None:
            raise InputError(f"{what} needs a model with no final values")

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

    def with_options(
        self,
        horizon: Steps | None = None,
        initial_state: Start | None = None,
        *,
        discount: float | None = None,
        average: bool | None = None,
        final_values: FinalValues | None = None,
    ) -> Self:
        """This model with another objective or start. The two share their outcomes.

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
        mdp = type(self).__new__(type(self))
        mdp.__setstate__(fields)
        return mdp

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        # The engine trusts these arrays and views them without copying.
        for array in (*self.outcomes, self.initial_distribution, self.available, self.terminal):
            array.flags.writeable = False
        if self.final_values is not None:
            self.final_values.flags.writeable = False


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
    """`idle` marks the states that need no rows at a step, as a (layers, S) mask."""
    horizon = options.horizon(horizon, layout)
    terminal = options.terminal(terminal, layout)
    available = options.available(available, layout, terminal)
    initial_distribution = options.start(initial_state, layout)
    over = np.broadcast_to((terminal | idle)[..., None], layout.shape)
    live, ended = (available & ~over).ravel(), (available & over).ravel()
    outcomes = merge(rows, layout, live, ended, terminal)
    options.require_finite_returns(horizon, layout, outcomes)
    return ModelData(layout, horizon, outcomes, initial_distribution, available, terminal, grid)
