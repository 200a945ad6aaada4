"""A model as JSON metadata and plain arrays, for an archive."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.files.migrations import Record, nest, under
from bayes_ucbvi.models import columns
from bayes_ucbvi.models.data import Grid, ModelData, assemble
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
        "variables": named and (named.states.to_record(), named.actions.to_record()),
    }
    arrays = mdp.outcomes._asdict()
    arrays.update(initial_distribution=mdp.initial_distribution, terminal=mdp.terminal)
    if mdp.final_values is not None:
        arrays.update(final_values=mdp.final_values)
    if mdp.grid:
        arrays.update(grid_positions=mdp.grid.positions, grid_moves=mdp.grid.moves)
    if named:
        arrays.update(nest("info", mdp.info), state_index=named.index)
    return metadata, arrays


def from_record(metadata: Mapping[str, Any], arrays: Mapping[str, Any]) -> ModelData:
    """Undo `to_record`, and refuse what is impossible."""
    horizon, discount, average = astuple(Objective.from_record(metadata))
    steps, grid = horizon if metadata["stage_dependent"] else None, None
    names = metadata["state_names"], metadata["action_names"]
    layout = Layout.checked(metadata["states"], metadata["actions"], steps, *names)
    if metadata["variables"]:
        states, actions = map(Space.from_record, metadata["variables"], ("state", "action"))
        index = columns.indices("state_index", arrays["state_index"], states.size).astype(np.int64)
        fits = (*index.shape, actions.size) == layout.shape[1:] and (np.diff(index) > 0).all()
        _require(fits, "variables")
        layout = replace(Layout.of_variables(NamedVariables(states, actions, index)), steps=steps)
    if shape := metadata["grid_shape"]:
        height, width = (checks.integer("the grid's side", n, 1, limits.STATES) for n in shape)
        places, moves = (checks.whole_numbers(k, arrays[f"grid_{k}"]) for k in Grid._fields[1:])
        _require((places.shape, moves.shape) == ((layout.states, 2), (layout.actions, 2)), "grid")
        _require(height * width <= limits.STATES and (places % shape == places).all(), "grid")
        grid = Grid((height, width), places, moves)
    first, probability, after, reward, ends = (arrays[name] for name in Outcomes._fields)
    require_room(size := probability.size)
    first = columns.indices("first", first, size + 1).astype(np.int64, copy=False)
    _require({c.shape for c in (probability, after, reward, ends)} == {(size,)}, "outcomes")
    _require(first.shape == (layout.pairs + 1,) and (np.diff(first) >= 0).all(), "outcomes")
    _require((first[0], first[-1]) == (0, size), "outcomes")
    pair = np.repeat(np.arange(layout.pairs, dtype=np.int32), np.diff(first))
    after = columns.indices("next_state", after, layout.states)
    rows = OutcomeList.of((size,), pair, probability, after, reward, columns.flags("ends", ends))
    start, terminal = arrays["initial_distribution"], columns.flags("terminal", arrays["terminal"])
    data = assemble(rows, layout, horizon, start, terminal, listed=True)
    info = under("info", arrays)
    info = {k: checks.floats(k, v).reshape(layout.shape[1:]) for k, v in info.items()}
    return data.of(data, discount, average, arrays.get("final_values"), grid=grid, info=info)


def _require(fits: Any, part: str) -> None:
    if not fits:
        raise InputError(f"the model's sizes do not match its {part}")
