"""An agent as metadata and arrays. Its draws are keyed by its seed, so no generator is stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, checks
from bayes_ucbvi.base.errors import InputError

FORMAT_VERSION = 1

_PROGRESS = "plans", "episodes", "planned_episodes"
_TABLES = "planned", "newer"  # the atoms that the last plan had, and the cells changed since


def engine_state(engine: _core.Agent) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    arrays: dict[str, NDArray[Any]] = {}
    for name, table in zip(_TABLES, engine.atoms(), strict=True):
        arrays[f"{name}_atoms"], arrays[f"{name}_rewards"] = table
    arrays["starts"] = np.array(list(engine.starts().items()), np.int64).reshape(-1, 2)
    return {name: getattr(engine, name) for name in _PROGRESS}, arrays


def restore_engine(
    engine: _core.Agent, task: Task, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Undo `engine_state`, in a new engine."""
    planned, newer = (
        (
            checks.whole_numbers("atoms", arrays[f"{name}_atoms"]),
            checks.floats("rewards", arrays[f"{name}_rewards"]),
        )
        for name in _TABLES
    )
    plans, episodes, planned_episodes = (
        checks.integer(name, metadata[name], 0, 2**53) for name in _PROGRESS
    )
    starts = {
        checks.integer("a start", state, 0, task.states - 1): checks.integer("a count", n, 1, 2**53)
        for state, n in arrays["starts"].tolist()
    }
    engine.restore(planned, newer, plans, episodes, planned_episodes, starts)


def stored_algorithm(stored: Mapping[str, Any], given: Algorithm | None, task: Task) -> Algorithm:
    """The stored algorithm, or the one given in its place."""
    if given is None:
        if stored["name"] == "Custom":
            raise InputError(
                f"it was made with the function {stored['function']!r}, which is not stored: "
                "pass algorithm=Custom(...)"
            )
        return Algorithm.from_dict(stored)
    if given.stage_dependent not in (None, task.stage_dependent):
        raise InputError(f"its counts were kept with stage_dependent={task.stage_dependent}")
    return given
