"""What a model holds, and how a source's rows are checked and become it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.models import options
from bayes_ucbvi.models.grid import Grid
from bayes_ucbvi.models.layout import Layout, Names
from bayes_ucbvi.models.options import Start
from bayes_ucbvi.models.outcomes import Outcomes, Rows, build


@dataclass(frozen=True, eq=False, repr=False)
class ModelData:
    """A model without its sources and formats. They take and give this, and `MDP` calls them."""

    layout: Layout
    horizon: int
    outcomes: Outcomes
    initial_distribution: NDArray[np.float64]
    available: NDArray[np.bool_]
    terminal: NDArray[np.bool_]
    grid: Grid | None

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

    def with_options(self, horizon: int | None = None, initial_state: Start | None = None) -> Self:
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

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        # The engine trusts these arrays and views them without copying.
        for array in (*self.outcomes, self.initial_distribution, self.available, self.terminal):
            array.flags.writeable = False


def assemble(
    rows: Rows,
    layout: Layout,
    horizon: int | None,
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
    outcomes = build(rows, layout, live, ended, terminal)
    options.require_finite_returns(horizon, layout, outcomes)
    return ModelData(layout, horizon, outcomes, initial_distribution, available, terminal, grid)
