"""A model as JSON-able metadata and plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.models import columns, listing
from bayes_ucbvi.models.data import ModelData
from bayes_ucbvi.models.grid import Grid
from bayes_ucbvi.models.layout import Layout, require_room
from bayes_ucbvi.models.outcomes import OutcomeList, Outcomes


def to_record(mdp: ModelData) -> Record:
    metadata = {
        "states": mdp.states,
        "actions": mdp.actions,
        **mdp.objective.to_record(),
        "stage_dependent": mdp.stage_dependent,
        "state_names": mdp.state_names,
        "action_names": mdp.action_names,
        "grid_shape": mdp.grid.shape if mdp.grid else None,
    }
    arrays = mdp.outcomes._asdict()
    arrays.update(initial_distribution=mdp.initial_distribution, terminal=mdp.terminal)
    if mdp.final_values is not None:
        arrays.update(final_values=mdp.final_values)
    if mdp.grid:
        arrays.update(grid_positions=mdp.grid.positions, grid_moves=mdp.grid.moves)
    return metadata, arrays


def from_record(metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> ModelData:
    objective = Objective.from_record(metadata)
    steps = objective.horizon if metadata["stage_dependent"] else None
    names = metadata["state_names"], metadata["action_names"]
    layout = Layout.checked(metadata["states"], metadata["actions"], steps, *names)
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
        columns.indices("next_state", outcomes.next_state, layout.states).astype(
            np.int32, copy=False
        ),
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
    return model.with_options(
        discount=objective.discount,
        average=objective.average,
        final_values=arrays.get("final_values"),
    )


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
