"""The variables, functions and masks that version 1 of `advisor` and of `policy` both hold."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SETTINGS = "discount", "reward_range", "max_return", "terminates", "forget"


def from_version_1(
    metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], settings: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the record of a `Problem`. `settings` has the horizon, and any others."""
    states, actions = metadata["states"], metadata["actions"]
    problem = {
        "states": _space(states),
        "actions": _space(actions),
        "tune": None,
        "settings": {name: settings.get(name) for name in ("horizon", *_SETTINGS, "leaves")}
        | {"average": settings.get("average", False), "limits": {}},
        "baseline": metadata["rules"]["baseline"],
        "allowed": metadata["rules"]["allowed"],
    }
    flags = arrays["rules.masks.flags"]
    held = {
        "masks.states": rows_of(states, arrays["rules.masks.states"]),
        "masks.flags": np.stack([flags, flags], 1) if flags.ndim == 2 else flags,
    }
    for name in "baseline", "allowed":
        if (table := arrays.get(f"rules.{name}")) is None:  # nothing to check a function against
            held |= {f"{name}.states": np.empty(0), f"{name}.answers": np.empty(0)}
        elif name == "allowed":
            held["allowed.table"] = table
        else:
            held["baseline.table"] = np.where(table[:, None] < 0, np.nan, rows_of(actions, table))
    return problem, held


def rows_of(space: Mapping[str, Any], stored: NDArray[Any]) -> NDArray[np.float64]:
    """Return today's rows for points of a version 1 space.

    Those were indices or, beside a continuous state, rows with each listed value as its position.
    """
    listed = [values for _, values in space["variables"]]
    if not stored.size:
        return np.empty((0, len(listed)))
    if stored.ndim == 1:
        strides = [math.prod(map(len, listed[place + 1 :])) for place in range(len(listed))]
        columns = [stored // stride % len(v) for stride, v in zip(strides, listed, strict=True)]
    else:
        columns = list(stored.T)
    rows = []
    for (name, values), column in zip(space["variables"], columns, strict=True):
        as_it_is = stored.ndim > 1 and name in space.get("reals", {})
        numeric = all(
            isinstance(v, int | float) and abs(v) < 1e100 and float(v) == v for v in values
        )
        rows.append(np.array(values)[column.astype(int)] if numeric and not as_it_is else column)
    return np.column_stack(rows).astype(np.float64)


def _space(space: Mapping[str, Any]) -> dict[str, Any]:
    variables = []
    for name, values in space["variables"]:
        real = space.get("reals", {}).get(name)
        edges = space.get("edges", {}).get(name, [])
        flags = dict.fromkeys(["is_range", "extensible", "exceeded"], False)
        variables.append({"name": name, "values": values, "real": real, "edges": edges} | flags)
    return {"variables": variables, "form": space["form"]}
