"""A model as JSON-able metadata and plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi import checks, limits
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.mdp import MDP
from bayes_ucbvi.models import columns
from bayes_ucbvi.models.grid import Grid
from bayes_ucbvi.models.layout import Layout
from bayes_ucbvi.models.outcomes import Outcomes


def to_record(mdp: MDP) -> Record:
    metadata = {
        "states": mdp.states,
        "actions": mdp.actions,
        "horizon": mdp.horizon,
        "stage_dependent": mdp.stage_dependent,
        "state_names": mdp.state_names,
        "action_names": mdp.action_names,
        "grid_shape": mdp.grid.shape if mdp.grid else None,
    }
    arrays = mdp.outcomes._asdict()
    arrays.update(initial_distribution=mdp.initial_distribution, terminal=mdp.terminal)
    if mdp.grid:
        arrays.update(grid_positions=mdp.grid.positions, grid_moves=mdp.grid.moves)
    return metadata, arrays


def from_record(metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> MDP:
    steps = metadata["horizon"] if metadata["stage_dependent"] else None
    layout = Layout.checked(metadata["states"], metadata["actions"], steps)
    outcomes = Outcomes(*(arrays[name] for name in Outcomes._fields))
    entries = outcomes.probability.size
    first = columns.indices("first", outcomes.first, entries + 1).astype(np.int64, copy=False)
    if (
        first.shape != (layout.cells + 1,)
        or (first[0], first[-1]) != (0, entries)
        or (first[1:] < first[:-1]).any()
        or any(column.shape != (entries,) for column in outcomes[1:])
    ):
        raise ValueError("the model's outcomes do not match its sizes")
    cells = outcomes._replace(first=first).cells()
    step, state, action = (part.astype(np.int32) for part in np.unravel_index(cells, layout.shape))
    del cells
    return MDP.from_outcomes(
        state,
        action,
        outcomes.next_state,
        outcomes.probability,
        outcomes.reward,
        horizon=metadata["horizon"],
        step=step if steps else None,
        terminated=outcomes.terminated,
        initial_state=arrays["initial_distribution"],
        terminal=columns.flags("terminal", arrays["terminal"]),
        states=layout.states,
        actions=layout.actions,
        state_names=metadata["state_names"],
        action_names=metadata["action_names"],
        grid=_grid(metadata["grid_shape"], arrays, layout) if metadata["grid_shape"] else None,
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
        raise ValueError("the model's grid does not match its sizes")
    columns.indices("a row of the grid", positions[:, 0], height)
    columns.indices("a column of the grid", positions[:, 1], width)
    return Grid((height, width), positions.astype(np.int64), moves.astype(np.int64))
