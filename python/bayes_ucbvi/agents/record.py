"""An agent as metadata and arrays. Its draws are keyed by its seed, so no generator is stored.

Version 2 added the borrowed outcomes, the masks, practice by step, the task's `refuses_termination`
and a subclass's `lineage`; an objective, faded weights, and the schedule of plans with no end; and
Q-learning's table. Each may be absent, so a record of version 1 reads as one that has none.
"""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents import batches
from bayes_ucbvi.agents.algorithms import BUILT_IN, UNSTORED, Algorithm, check_takes_borrowed
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, checks
from bayes_ucbvi.base.errors import InputError

FORMAT_VERSION = 2

Arrays = Mapping[str, NDArray[Any]]

_PROGRESS = "plans", "episodes", "planned_episodes"
_CLOCK = "steps", "planned_steps", "last_interval", "doubled", "position"  # from 1, or 0 for none
_VALUES = "start_values", "settled_values"
_Q_TABLE = "q_table", "q_visits", "q_waiting", "q_waiting_rewards"
_TABLES = "planned", "newer"  # the evidence that the last plan had, and what has changed since


def engine_state(engine: _core.Agent, task: Task) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    metadata: dict[str, Any] = {name: getattr(engine, name) for name in _PROGRESS}
    arrays: dict[str, NDArray[Any]] = {}
    for name, seen, borrowed in zip(_TABLES, engine.atoms(), engine.borrowed(), strict=True):
        arrays[f"{name}_atoms"], arrays[f"{name}_rewards"], faded = seen
        if task.forget is not None:
            arrays[f"{name}_faded"] = faded
        # An empty newer table still replaces the planned one.
        if borrowed is not None and (len(borrowed[0]) or name == "newer"):
            arrays[f"{name}_borrowed"], arrays[f"{name}_borrowed_reals"], by_step = borrowed
            metadata[f"{name}_borrowed_by_step"] = by_step
    clock, *values = engine.schedule()
    metadata["clock"] = dict(zip(_CLOCK, clock, strict=True))
    if task.infinite:
        arrays.update(zip(_VALUES, values, strict=True))
    if (table := engine.q_table()) is not None:
        arrays.update(zip(_Q_TABLE, table, strict=True))
    arrays["starts"] = np.array(list(engine.starts().items()), np.int64).reshape(-1, 2)
    return metadata, arrays | _mask_arrays(engine, task)


def all_counts(engine: _core.Agent, task: Task) -> batches.PseudoCounts:
    """Return the observed and the borrowed outcomes of an agent that pools its steps."""
    seen, rewards, faded = engine.weighted_atoms()
    planned, newer = engine.borrowed()
    borrowed, reals, _ = planned if newer is None else newer
    _, state, action, after, ended = np.concatenate([seen[:, :5], borrowed]).T
    weight = np.concatenate([seen[:, 5] if task.forget is None else faded[::2], reals[:, 1]])
    reward = np.concatenate([rewards, reals[:, 0]])
    return batches.PseudoCounts(state, action, reward, after, weight, ended)


def allowed_actions(engine: _core.Agent, task: Task) -> NDArray[np.bool_]:
    """Return the available actions that each state's last mask did not forbid, `(S, A)`."""
    allowed = task.mask.copy()
    for state, forbidden, _ in engine.masks():
        allowed[state] = task.mask[state]
        allowed[state, forbidden] = False
    return allowed


def restore_engine(
    engine: _core.Agent,
    algorithm: Algorithm,
    task: Task,
    metadata: Mapping[str, Any],
    arrays: Arrays,
) -> None:
    """Undo `engine_state`, in a new engine."""
    planned, newer = (
        (
            checks.whole_numbers("atoms", arrays[f"{name}_atoms"]),
            checks.floats("rewards", arrays[f"{name}_rewards"]),
            checks.floats("faded weights", arrays.get(f"{name}_faded", ())),
        )
        for name in _TABLES
    )
    progress: dict[str, Any] = {
        name: checks.integer(name, metadata[name], 0, 2**53) for name in _PROGRESS
    }
    progress |= _schedule(task, metadata, arrays)
    progress["starts"] = {
        checks.integer("a start", state, 0, task.states - 1): checks.integer("a count", n, 1, 2**53)
        for state, n in arrays["starts"].tolist()
    }

    def borrow(table: str) -> None:
        if f"{table}_by_step" not in metadata:
            return
        by_step = checks.flag("by_step", metadata[f"{table}_by_step"])
        step, state, action, next_state, ended = arrays[table].T
        reward, weight = arrays[f"{table}_reals"].T
        if len(weight):
            check_takes_borrowed(algorithm)
        given = step if by_step else 0, state, action, reward, next_state, ended
        engine.borrow(*batches.weighted(*given, weight=weight), by_step)

    borrow("planned_borrowed")
    engine.restore(planned, newer, progress)
    borrow("newer_borrowed")
    _restore_masks(engine, task, arrays)
    if algorithm.recipe()[0] == "q_learning":
        _restore_q_table(engine, algorithm, arrays)


def _restore_q_table(engine: _core.Agent, algorithm: Algorithm, arrays: Arrays) -> None:
    if "q_table" not in arrays:
        if engine.steps:
            raise InputError(
                f"{type(algorithm).__name__} cannot go on from another algorithm's counts, since "
                "it needs the transitions in order"
            )
        return
    q, visits, moves, rewards = (arrays[name] for name in _Q_TABLE)
    step, state, action, next_state, ended = checks.whole_numbers("q_waiting", moves).T
    waiting = batches.transitions(step, state, action, rewards, next_state, ended)
    visits = checks.whole_numbers("q_visits", visits)
    engine.restore_q_table(checks.floats("q_table", q), visits, waiting)


def _schedule(task: Task, metadata: Mapping[str, Any], arrays: Arrays) -> dict[str, Any]:
    clock = metadata["clock"] if "clock" in metadata else _clock_of_counts(arrays)
    found: dict[str, Any] = {name: checks.integer(name, clock[name], 0, 2**53) for name in _CLOCK}
    checks.integer("position", found["position"], 0, task.states)
    if found["planned_steps"] > found["steps"]:
        raise InputError("its last plan had more steps than it has seen")
    for name in _VALUES:
        values = found[name] = checks.floats(name, arrays[name] if task.infinite else ())
        if values.shape not in ((0,), (task.states,)) or not (np.abs(values) < 1e300).all():
            raise InputError(f"{name} must hold one finite number for each state")
    return found


def _clock_of_counts(arrays: Arrays) -> dict[str, int]:
    """A record of version 1 has no clock. A cell in the newer table replaces the planned one."""
    planned, newer = (Counter[tuple[int, ...]]() for _ in _TABLES)
    for name, visits in zip(_TABLES, (planned, newer), strict=True):
        for row in arrays[f"{name}_atoms"].reshape(-1, 7).tolist():
            visits[tuple(row[:3])] += int(row[5])
    return dict(zip(_CLOCK, ((planned | newer).total(), planned.total(), 0, 0, 0), strict=True))


def _mask_arrays(engine: _core.Agent, task: Task) -> dict[str, NDArray[Any]]:
    """`masks` is (n, A), and each row of `mask_uses` is a step, a state and one of those."""
    if not (masks := engine.masks()):
        return {}
    allowed, uses = np.ones((len(masks), task.actions), np.bool_), []
    for number, (state, forbidden, steps) in enumerate(masks):
        allowed[number, forbidden] = False
        uses.append(np.stack(np.broadcast_arrays(steps, state, number), 1))
    return {"masks": allowed, "mask_uses": np.concatenate(uses, dtype=np.int32)}


def _restore_masks(engine: _core.Agent, task: Task, arrays: Arrays) -> None:
    if "masks" not in arrays:
        return
    masks = [batches.mask(row, task.actions) for row in arrays["masks"]]
    for step, state, number in checks.whole_numbers("mask_uses", arrays["mask_uses"]).tolist():
        engine.set_mask(step, state, masks[number])


def algorithm_record(algorithm: Algorithm) -> dict[str, Any]:
    """A subclass also keeps its recipe and its built-in ancestor, for a program that lacks it."""
    stored, kind = algorithm.to_dict(), type(algorithm)
    if kind in BUILT_IN.values() or stored.get("name") == "Custom":
        return {"algorithm": stored}
    ancestors = [name for name, built_in in BUILT_IN.items() if issubclass(kind, built_in)]
    return {"algorithm": stored, "lineage": {"ancestors": ancestors, "recipe": _recipe(algorithm)}}


def stored_algorithm(metadata: Mapping[str, Any], given: Algorithm | None, task: Task) -> Algorithm:
    """The stored algorithm, or the one given in its place."""
    if given is not None:
        if given.stage_dependent not in (None, task.stage_dependent):
            raise InputError(f"its counts were kept with stage_dependent={task.stage_dependent}")
        return given
    stored, lineage = metadata["algorithm"], metadata.get("lineage")
    if stored["name"] == "Custom":
        raise InputError(
            f"it was made with the function {stored['function']!r}, which is not stored: "
            "pass algorithm=Custom(...)"
        )
    if lineage is None and stored["name"] in BUILT_IN:
        return Algorithm.from_dict(stored)
    stored = UNSTORED | stored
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
    return json.dumps(algorithm.recipe(), sort_keys=True, default=float)


def _subclasses(kind: type[Algorithm]) -> Iterator[type[Algorithm]]:
    """Those that the program has defined, the newest first. No module is imported for a file."""
    for subclass in reversed(kind.__subclasses__()):
        yield subclass
        yield from _subclasses(subclass)
