"""A model as JSON metadata and plain arrays, for an archive."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.files.migrations import Record, nest, under
from bayes_ucbvi.models import columns, listing
from bayes_ucbvi.models.data import ModelData
from bayes_ucbvi.models.grid import Grid
from bayes_ucbvi.models.layout import Layout, NamedVariables, require_room
from bayes_ucbvi.models.outcomes import OutcomeList, Outcomes


def to_record(mdp: ModelData) -> Record:
    """Return the whole model. The names of named variables are left to be made again."""
    named = mdp.layout.variables
    metadata = {
        "states": mdp.states,
        "actions": mdp.actions,
        **mdp.objective.to_record(),
        "stage_dependent": mdp.stage_dependent,
        "state_names": None if named else mdp.state_names,
        "action_names": None if named else mdp.action_names,
        "grid_shape": mdp.grid.shape if mdp.grid else None,
    }
    arrays = mdp.outcomes._asdict()
    arrays.update(initial_distribution=mdp.initial_distribution, terminal=mdp.terminal)
    if mdp.final_values is not None:
        arrays.update(final_values=mdp.final_values)
    if mdp.grid:
        arrays.update(grid_positions=mdp.grid.positions, grid_moves=mdp.grid.moves)
    if named:
        metadata["variables"] = named.states.to_record(), named.actions.to_record()
        arrays.update(nest("info", mdp.info), state_index=named.index)
    return metadata, arrays


def from_record(metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> ModelData:
    """Undo `to_record`, and refuse what is impossible."""
    objective = Objective.from_record(metadata)
    steps = objective.horizon if metadata["stage_dependent"] else None
    names = metadata["state_names"], metadata["action_names"]
    layout = Layout.checked(metadata["states"], metadata["actions"], steps, *names)
    if "variables" in metadata:
        layout = _named(metadata["variables"], arrays["state_index"], layout)
    outcomes = Outcomes(*(arrays[name] for name in Outcomes._fields))
    entries = outcomes.probability.size
    first = columns.indices("first", outcomes.first, entries + 1).astype(np.int64, copy=False)
    if (
        first.shape != (layout.pairs + 1,)
        or (first[0], first[-1]) != (0, entries)
        or (first[1:] < first[:-1]).any()
        or any(column.shape != (entries,) for column in outcomes[1:])
    ):
        raise InputError("the model's outcomes do not match its sizes")
    require_room(entries)
    rows = OutcomeList(
        outcomes._replace(first=first).pairs(),
        checks.floats("probability", outcomes.probability),
        np.asarray(columns.indices("next_state", outcomes.next_state, layout.states), np.int32),
        checks.floats("reward", outcomes.reward),
        columns.flags("terminated", outcomes.terminated),
    )
    model = listing.from_rows(
        rows,
        layout,
        objective.horizon,
        arrays["initial_distribution"],
        columns.flags("terminal", arrays["terminal"]),
        _grid(metadata["grid_shape"], arrays, layout) if metadata["grid_shape"] else None,
    )
    info = {
        k: checks.floats(k, v).reshape(layout.shape[1:]) for k, v in under("info", arrays).items()
    }
    return replace(model, info=info).with_options(
        discount=objective.discount,
        average=objective.average,
        final_values=arrays.get("final_values"),
    )


def _named(spaces: Any, index: NDArray[Any], layout: Layout) -> Layout:
    states, actions = map(Space.from_record, spaces, ("state", "action"))
    index = columns.indices("state_index", index, states.size).astype(np.int64)
    if (*index.shape, actions.size) != layout.shape[1:] or (np.diff(index) <= 0).any():
        raise InputError("the model's variables do not match its sizes")
    return replace(Layout.of_variables(NamedVariables(states, actions, index)), steps=layout.steps)


def _grid(shape: Any, arrays: Mapping[str, NDArray[Any]], layout: Layout) -> Grid:
    height, width = (checks.integer("a side of the grid", side, 1, limits.STATES) for side in shape)
    positions, moves = arrays["grid_positions"], arrays["grid_moves"]
    if (
        height * width > limits.STATES
        or positions.shape != (layout.states, 2)
        or moves.shape != (layout.actions, 2)
        or moves.dtype.kind != "i"
    ):
        raise InputError("the model's grid does not match its sizes")
    columns.indices("a row of the grid", positions[:, 0], height)
    columns.indices("a column of the grid", positions[:, 1], width)
    return Grid((height, width), positions.astype(np.int64), moves.astype(np.int64))
