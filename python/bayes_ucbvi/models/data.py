"""The data of a model, and how a list of outcomes is checked and becomes it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.objective import Objective, Steps, implied_horizon
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.variables import Variable
from bayes_ucbvi.models import columns, options
from bayes_ucbvi.models.layout import Layout, Names, require_room
from bayes_ucbvi.models.options import NOT_GIVEN, FinalValues, Start
from bayes_ucbvi.models.outcomes import OutcomeList, Outcomes, merge


class Grid(NamedTuple):
    """The map of a grid world.

    Attributes:
        shape: Rows and columns. A place that holds no state is a wall.
        positions: `(S, 2)`: each state's row and column.
        moves: `(A, 2)`: the change of row and column that each action aims for.
    """

    shape: tuple[int, int]
    positions: Indices
    moves: Indices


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
    initial_distribution: Floats
    available: Flags
    terminal: Flags
    grid: Grid | None = None
    discount: float = 1.0
    average: bool = False
    final_values: Floats | None = None
    info: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def from_outcomes(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        *,
        horizon: Steps | None = None,
        step: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
        initial_state: Start = NOT_GIVEN,
        terminal: Any = None,
        states: int | None = None,
        actions: int | None = None,
        state_names: Iterable[str] | None = None,
        action_names: Iterable[str] | None = None,
        grid: Grid | None = None,
        discount: float | None = None,
        average: bool = False,
        final_values: FinalValues | None = None,
    ) -> Self:
        """Return the model of columns that broadcast, with an entry for each outcome.

        An action that a state lacks is unavailable there, and a state with no outcomes is
        terminal. With `step`, a state may be left out at steps where nothing leads to it.
        `states` and `actions` default to one more than the greatest given.
        """
        stage = columns.indices("step", 0 if step is None else step, limits.HORIZON)
        state = columns.indices("state", state, limits.STATES)
        action = columns.indices("action", action, limits.ACTIONS)
        after = columns.indices("next_state", next_state, limits.STATES)
        ends = columns.flags("terminated", False if terminated is None else terminated)
        given = columns.reals("probability", probability), after, columns.reals("reward", reward)
        try:
            shape = np.broadcast_shapes(*(c.shape for c in (stage, state, action, *given, ends)))
        except ValueError as error:
            raise InputError(f"the columns differ in length: {error}") from None
        require_room(checks.integer("the number of outcomes", math.prod(shape), 1, 2**63))
        states = _count("states", states, max(state.max(), after.max()), limits.STATES)
        actions = _count("actions", actions, action.max(), limits.ACTIONS)
        steps = None if step is None else int(stage.max()) + 1
        layout = Layout.checked(states, actions, steps, state_names, action_names)
        if stage.all():
            raise InputError("the start is empty, since no outcome has step 0: steps count from 0")
        if state.all() and after.all() and options.start(initial_state, layout)[0] == 1:
            raise InputError(
                "the start is empty, since no outcome names state 0: states count from 0, so "
                "renumber them, or give another initial_state"
            )
        stage, state, action = (c.astype(np.int32, copy=False) for c in (stage, state, action))
        rows = OutcomeList.of(shape, (stage * states + state) * actions + action, *given, ends)
        horizon = implied_horizon(horizon, average)
        data = assemble(rows, layout, horizon, initial_state, terminal, listed=True)
        return cls.of(data, discount, average, final_values, grid=grid)

    @classmethod
    def of(
        cls,
        data: "ModelData",
        discount: float | None = None,
        average: bool | None = None,
        final_values: FinalValues | None = None,
        **fields: Any,
    ) -> Self:
        """Return the model of data that has been checked, with this objective and other fields."""
        objective = data.objective.changed(fields.get("horizon"), discount, average)
        if final_values is not None:
            if objective.infinite:
                raise InputError("final_values are paid at the horizon, but there is none")
            fields["final_values"] = options.final_values(final_values, data.layout, data.terminal)
        elif objective.infinite:
            fields["final_values"] = None
        model = cls.__new__(cls)
        model.__setstate__(vars(data) | fields | vars(objective))
        return model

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
        fields: dict[str, Any] = {}
        if (horizon := implied_horizon(horizon, average)) is not None:
            fields["horizon"] = options.horizon(horizon, self.layout, self.outcomes)
        if initial_state is not None:
            fields["initial_distribution"] = options.start(initial_state, self.layout)
        return self.of(self, discount, average, final_values, **fields)

    def with_rewards(self, by_pair: Floats, kept: float = 1.0) -> Self:
        """Return this model with `kept` times each reward, plus its pair's entry, unchecked."""
        reward = kept * self.outcomes.reward + np.repeat(by_pair, np.diff(self.outcomes.first))
        return self.of(self, outcomes=self.outcomes._replace(reward=reward))

    @property
    def objective(self) -> Objective:
        """The horizon, the discount and whether the average counts."""
        return Objective(self.horizon, self.discount, self.average)

    @property
    def plain(self) -> bool:
        """Whether only the undiscounted sum of rewards over a finite horizon counts."""
        return self.objective.plain and self.final_values is None

    @property
    def states(self) -> int:
        """The number of states, `S`."""
        return self.layout.states

    @property
    def actions(self) -> int:
        """The number of actions, `A`."""
        return self.layout.actions

    @property
    def stage_dependent(self) -> bool:
        """Whether the outcomes differ between steps."""
        return self.layout.steps is not None

    @property
    def state_names(self) -> Names:
        """Each state's name, or None where they are only numbered."""
        return self.layout.state_names

    @property
    def action_names(self) -> Names:
        """Each action's name, or None where they are only numbered."""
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

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        # The engine trusts these arrays and views them without copying.
        for array in (*self.outcomes, *fields.values(), *self.info.values()):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False


def assemble(
    rows: OutcomeList,
    layout: Layout,
    horizon: Steps | None,
    initial_state: Start,
    terminal: Any,
    available: ArrayLike | None = None,
    listed: bool = False,
) -> ModelData:
    """Return the model of these rows.

    If they are `listed`, the pairs with rows are those available, and a state with none ends.
    """
    terminal, idle = options.terminal(terminal, layout), np.zeros(layout.shape[:2], np.bool_)
    if listed:
        has_rows = np.zeros(layout.shape, np.bool_)
        has_rows.ravel()[rows.pair] = True
        terminal, available = terminal | ~has_rows.any((0, 2)), has_rows.any(0)
        if layout.steps:  # a state needs no rows at a step at which it is not entered
            idle[:], step = ~has_rows.any(2), rows.pair // (layout.states * layout.actions)
            going = ~rows.terminated & (rows.probability > 0) & (step + 1 < layout.steps)
            idle[step[going] + 1, rows.next_state[going]] = False
    available = options.available(available, layout, terminal)
    start, over = options.start(initial_state, layout), (terminal | idle)[..., None]
    outcomes = merge(rows, layout, available & ~over, available & over, terminal)
    horizon = options.horizon(horizon, layout, outcomes)
    if terminal.any():
        _require_no_lost_reward(rows, layout, terminal, outcomes)
    if initial_state is NOT_GIVEN and layout.states > 1 and _is_stuck(outcomes, layout):
        warn(
            f"no initial state was given, so episodes start in {layout.describe_state(0)}, "
            "which is empty: it pays nothing and leads nowhere. States and steps count from 0; "
            "give initial_state, or --initial-state"
        )
    return ModelData(layout, horizon, outcomes, start, available, terminal)


def _count(name: str, given: Any, greatest: Any, limit: int) -> int:
    least = int(greatest) + 1
    return checks.integer(name, least if given is None else columns.whole(given), least, limit)


def _is_stuck(outcomes: Outcomes, layout: Layout) -> bool:
    """Return whether state 0 pays nothing and leads nowhere, though another state pays."""
    first, _, next_state, reward, terminated = outcomes
    for pair in range(0, layout.pairs, layout.states * layout.actions):
        own = slice(first[pair], first[pair + layout.actions])
        if reward[own].any() or next_state[own][~terminated[own]].any():
            return False
    return bool(reward.any())


def _require_no_lost_reward(
    rows: OutcomeList, layout: Layout, terminal: Flags, kept: Outcomes
) -> None:
    """Refuse rewards for being in a state, where a terminal state's own would never be paid."""
    state, by_state = rows.pair // layout.actions % layout.states, np.zeros(layout.states)
    by_state[state] = rows.reward
    paying = np.flatnonzero(terminal & np.isfinite(by_state) & (by_state != 0))
    if len(paying) and (by_state[state] == rows.reward).all():
        for lost in paying[~np.isin(by_state[paying], kept.reward)][:1]:
            raise InputError(
                f"{layout.describe_state(lost)} is terminal, so its reward of {by_state[lost]:g} "
                "would never be paid: give rewards the shape (S,), or pay it on entry, on the "
                "outcomes that lead there, or make it 0"
            )
