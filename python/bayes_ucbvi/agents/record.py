"""An agent's engine and algorithm as metadata and arrays.

Draws are keyed by the seed, so no generator is stored. The evidence is in two tables: what the last
plan had, and the state-action pairs that have changed since.
"""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from bayes_ucbvi.agents import columns
from bayes_ucbvi.agents.algorithms import BUILT_IN, UNSTORED, Algorithm, check_takes_pseudo_counts
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.migrations import Arrays, Metadata, Record

_PROGRESS = "plans", "episodes", "planned_episodes"
_CLOCK = "steps", "planned_steps", "last_interval", "doubled", "position"  # from 1, or 0 for none
_VALUES = "start_values", "settled_values"
_Q_TABLE = "q_table", "q_visits", "q_waiting", "q_waiting_rewards"
_TABLES = "planned", "newer"


def engine_state(engine: _core.Agent, task: Task) -> Record:
    """Return the engine's whole state.

    `masks` is `(n, A)`, and each row of `mask_uses` is a step, a state and one of those masks.
    """
    metadata: Metadata = {name: getattr(engine, name) for name in _PROGRESS}
    arrays: Arrays = {}
    for name, seen, pseudo in zip(_TABLES, engine.atoms(), engine.pseudo_counts(), strict=True):
        arrays[f"{name}_atoms"], arrays[f"{name}_rewards"], arrays[f"{name}_faded"] = seen
        metadata[f"{name}_borrowed_by_step"] = pseudo and pseudo[2]  # None: there is no table
        if pseudo is not None:
            arrays[f"{name}_borrowed"], arrays[f"{name}_borrowed_reals"], _ = pseudo
    clock, *values = engine.schedule()
    table = engine.q_table()
    metadata |= {"clock": dict(zip(_CLOCK, clock, strict=True)), "has_q_table": table is not None}
    arrays.update(zip(_VALUES + _Q_TABLE, (*values, *(table or ())), strict=False))
    arrays["starts"] = np.array(list(engine.starts().items()), np.int64).reshape(-1, 2)
    masks, uses = engine.masks(), [np.empty((0, 3), np.int32)]
    allowed = np.ones((len(masks), task.actions), np.bool_)
    for number, (state, forbidden, steps) in enumerate(masks):
        allowed[number, forbidden] = False
        uses.append(np.stack(np.broadcast_arrays(steps, state, number), 1))
    return metadata, arrays | {"masks": allowed, "mask_uses": np.concatenate(uses, dtype=np.int32)}


def restore_engine(engine: _core.Agent, algorithm: Algorithm, task: Task, stored: Record) -> None:
    """Undo `engine_state` in a new engine, checking everything."""
    metadata, arrays = stored
    planned, newer = (
        (
            checks.whole_numbers("atoms", arrays[f"{name}_atoms"]),
            checks.floats("rewards", arrays[f"{name}_rewards"]),
            checks.floats("faded weights", arrays[f"{name}_faded"]),
        )
        for name in _TABLES
    )

    def borrow(table: str) -> None:
        if (by_step := metadata[f"{table}_by_step"]) is None:
            return
        step, state, action, next_state, ended = arrays[table].T
        reward, weight = arrays[f"{table}_reals"].T
        if len(weight):
            check_takes_pseudo_counts(algorithm)
        given = step if checks.flag("by_step", by_step) else 0, state, action, reward, next_state
        engine.borrow(*columns.weighted(*given, ended, weight=weight), by_step)

    borrow("planned_borrowed")
    engine.restore(planned, newer, _progress(task, metadata, arrays))
    borrow("newer_borrowed")
    masks = [columns.mask(row, task.actions) for row in arrays["masks"]]
    for step, state, number in checks.whole_numbers("mask_uses", arrays["mask_uses"]).tolist():
        engine.set_mask(step, state, masks[number])
    if algorithm.recipe()[0] != "q_learning":
        return
    if metadata["has_q_table"]:
        q, visits, moves, rewards = (arrays[name] for name in _Q_TABLE)
        step, state, action, next_state, ended = checks.whole_numbers("q_waiting", moves).T
        waiting = columns.transitions(step, state, action, rewards, next_state, ended)
        visits = checks.whole_numbers("q_visits", visits)
        engine.restore_q_table(checks.floats("q_table", q), visits, waiting)
    elif engine.steps:
        raise InputError(
            f"{type(algorithm).__name__} cannot go on from another algorithm's counts, since "
            "it needs the transitions in order"
        )


def _progress(task: Task, metadata: Metadata, arrays: Arrays) -> Metadata:
    counters = {name: metadata[name] for name in _PROGRESS} | metadata["clock"]
    found: Metadata = {n: checks.integer(n, counters[n], 0, 2**53) for n in _PROGRESS + _CLOCK}
    checks.integer("position", found["position"], 0, task.states)
    if found["planned_steps"] > found["steps"]:
        raise InputError("its last plan had more steps than it has seen")
    for name in _VALUES:
        values = found[name] = checks.floats(name, arrays[name])
        if values.shape not in ((0,), (task.states,)) or not (np.abs(values) < 1e300).all():
            raise InputError(f"{name} must hold one finite number for each state")
    found["starts"] = {
        checks.integer("a start", state, 0, task.states - 1): checks.integer("a count", n, 1, 2**53)
        for state, n in arrays["starts"].tolist()
    }
    return found


def algorithm_record(algorithm: Algorithm) -> Metadata:
    """Return the settings. A subclass adds its built-in ancestors, for a program that lacks it."""
    stored, kind, lineage = algorithm.to_dict(), type(algorithm), None
    if kind not in BUILT_IN.values() and stored.get("name") != "Custom":
        ancestors = [name for name, built_in in BUILT_IN.items() if issubclass(kind, built_in)]
        lineage = {"ancestors": ancestors, "recipe": _recipe(algorithm)}
    return {"algorithm": stored, "lineage": lineage}


def stored_algorithm(metadata: Metadata) -> Algorithm:
    """Undo `algorithm_record`. An unknown subclass gives way to an ancestor that plans alike."""
    stored, lineage = UNSTORED | metadata["algorithm"], metadata["lineage"]
    if stored["name"] == "Custom":
        raise InputError(
            f"it was made with the function {stored['function']!r}, which is not stored: "
            "pass algorithm=Custom(...)"
        )
    if lineage is None and stored["name"] in BUILT_IN:
        return Algorithm.from_dict(metadata["algorithm"])
    kinds = [kind for kind in _subclasses(Algorithm) if kind.__name__ == stored["name"]]
    for kind in kinds + [BUILT_IN[name] for name in (lineage["ancestors"] if lineage else ())]:
        names = [field.name for field in dataclasses.fields(kind) if field.init]
        with suppress(TypeError, InputError):  # a subclass may take other arguments
            algorithm = kind(**{name: stored[name] for name in names if name in stored})
            if lineage is None or _recipe(algorithm) == lineage["recipe"]:
                return algorithm
    raise InputError(
        f"it was made with the algorithm {stored['name']!r}, which this program does not define "
        "in the same way: define that class first, or pass algorithm="
    )


def _recipe(algorithm: Algorithm) -> str:
    """Return what a plan computes. `lazy` says only how, and may differ between releases."""
    backup, settings = algorithm.recipe()
    settings = {name: value for name, value in settings.items() if name != "lazy"}
    return json.dumps([backup, settings], sort_keys=True, default=float)


def _subclasses(kind: type[Algorithm]) -> Iterator[type[Algorithm]]:
    """Yield those that the program has defined, newest first. No module is imported for a file."""
    for subclass in reversed(kind.__subclasses__()):
        yield subclass
        yield from _subclasses(subclass)
