"""A policy as a table and as a heat map."""

import math
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core import stored_rules
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.controller import Controller
from bayes_ucbvi.files.atomic import StrPath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayes_ucbvi.terminal.records import Records

MAX_ROWS = 100_000
_ROWS = 1000  # of a table of continuous states, roughly
_SQUARES = 60  # along a continuous axis of a map


def table(policy: Controller, step: int | None) -> "Records":
    from bayes_ucbvi.terminal.records import Records

    problem = policy.problem
    step = 0 if step is None and problem.objective.infinite else step
    steps = range(problem.horizon) if step is None else [problem.checked_step(step)]
    states = _listed_states(policy)
    states = states[possible(policy, states)]
    limits.require_memory("this table", 500 * len(steps) * len(states))
    header = distinct_names(
        [*["step"] * (step is None), *problem.states.names], problem.actions.names
    )
    given, rows = problem.states.columns(states), Records()
    for now in steps:
        columns = [[now] * len(states)] * (step is None) + given
        columns += problem.actions.columns(policy.actions(now, states))
        rows += [dict(zip(header, row, strict=True)) for row in zip(*columns, strict=True)]
    return rows


def distinct_names(state: list[str], action: list[str]) -> list[str]:
    """Return both lists as one. A part of the action that has a state's name gets a prefix."""
    names: list[str] = []
    for place, name in enumerate([*state, *action]):
        while name in names:
            name = f"{'state' if place < len(state) else 'action'}.{name}"
        names.append(name)
    return names


def possible(policy: Controller, states: Floats) -> Flags:
    """Return which states the user's functions take: they may fail on one that cannot occur."""
    problem, found = policy.problem, np.ones(len(states), np.bool_)
    if problem.baseline is not None:
        found &= ~np.isnan(problem.baseline.act(0, states)).any(1)
    if problem.allowed is not None:
        found &= problem.allowed.table(states).any(1)
    return found


def plot(
    policy: Controller,
    x: str | None,
    y: str | None,
    step: int,
    at: dict[str, Any],
    title: str | None,
    path: StrPath | None,
) -> "Figure":
    from bayes_ucbvi.plots.heat import Axis, heat_maps

    problem = policy.problem
    space, actions, step = problem.states, problem.actions, problem.checked_step(step)
    held = {checks.choice("a name in at", name, space.names): value for name, value in at.items()}
    shown = [checks.choice("an axis", name, space.names) for name in (x, y) if name is not None]
    if len({*shown, *held}) < len(shown) + len(held):
        raise InputError("x, y and at must name different variables")
    along = {name: _along(policy, place, _SQUARES) for place, name in enumerate(space.names)}
    free = sorted((n for n in along if n not in (*shown, *held)), key=lambda n: -len(along[n]))
    names = [name if name is not None else free.pop(0) if free else None for name in (x, y)]
    axes = {name: along[name] for name in names if name is not None}
    checks.integer(
        "the number of squares in the map", math.prod(map(len, axes.values())), 1, 250_000
    )
    fixed = {n: held.get(n, v[len(v) // 2]) for n, v in along.items() if n not in axes}
    points = (fixed | dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    states = np.array([[v.number(point[v.name]) for v in space.variables] for point in points])
    chosen = actions.positions(policy.actions(step, states))
    positions = np.where(possible(policy, states)[:, None], chosen, np.nan)
    across, up, *_ = *(Axis(*pair) for pair in axes.items()), Axis("", [""]), Axis("", [""])
    maps = [
        (Axis(part.name, part.values), column.reshape(len(across.labels), -1).T)
        for part, column in zip(actions.variables, positions.T, strict=True)
    ]
    shaded = None
    if space.is_continuous and (is_far := getattr(policy.decision, "is_far", None)):
        shaded = is_far(states).reshape(len(across.labels), -1).T
    where = [] if problem.objective.infinite else [f"step {step}"]
    where += [f"{name} = {value}" for name, value in fixed.items()]
    return heat_maps(maps, across, up, title=title or ", ".join(where), path=path, shaded=shaded)


def _listed_states(policy: Controller) -> Floats:
    space = policy.problem.states
    count = 1
    if space.is_continuous:
        count = int(np.clip((_ROWS / space.size) ** (1 / space.continuous.sum()), 2, 11))
    if space.size * count ** int(space.continuous.sum()) > MAX_ROWS:
        planned = getattr(policy.decision, "planned_states", None)
        return np.unique(stored_rules.probes(space, _ROWS) if planned is None else planned, axis=0)
    axes = [
        [variable.number(value) for value in _along(policy, place, count)]
        for place, variable in enumerate(space.variables)
    ]
    return np.array(list(product(*axes)))


def _along(policy: Controller, place: int, count: int) -> tuple[Any, ...]:
    """Return a variable's values or, if it is continuous, round numbers across what was seen."""
    variable = policy.problem.states.variables[place]
    if (real := variable.real) is None:
        return tuple(variable.values)
    low, high = (real.low, real.high) if policy.seen is None else policy.seen[:, place]
    if not math.isfinite(high - low) or high <= low:
        return (float(low),) if math.isfinite(low) else tuple(variable.values)
    digits = 1 - math.floor(math.log10((high - low) / count))
    values = variable.clip(np.linspace(low, high, count).round(digits))
    return tuple((values + 0).tolist())
