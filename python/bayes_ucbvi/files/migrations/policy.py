"""Migrations of a stored policy."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_ucbvi.files.migrations import Arrays, Metadata, Migration, Record, nest, problem

_MOST_FILLED = 2_000_000  # values of a table that is extended to every state


def from_version_1(spaces: Mapping[str, Any], metadata: Metadata, arrays: Arrays) -> Record:
    """Return the record of a `Policy` without its problem, as version 1 advisors hold them too.

    `spaces` has version 1's `states`, `actions` and `rules`.
    """
    states, count = spaces["states"], len(spaces["actions"]["variables"])
    places = [np.arange(len(values)) for _, values in spaces["actions"]["variables"]]
    strides = [math.prod(map(len, places[place + 1 :])) for place in range(count)]
    axes = [problem.rows_of(spaces["actions"], places[i] * strides[i])[:, i] for i in range(count)]
    decision = {
        "axes": [axis.tolist() for axis in axes],
        "steps_left": [1],
        "reach": None,
        "refined": [],
        "scale": 1.0,
        "seed": metadata["ties"],
        "epsilon": 0.05 * bool(metadata.get("slips")),
    }
    held: Arrays = {"advantages": np.zeros((1, 0, math.prod(map(len, axes))))}
    defers, seen = metadata["ties"] is None and spaces["rules"]["baseline"], None
    if ranking := metadata.get("ranking"):
        held = {name: arrays[name] for name in ("periods", "centres", "scales")}
        held |= {"labels": _labels(states), "advantages": arrays["scores"]}
        held["states"], near = (problem.rows_of(states, arrays[n]) for n in ("states", "seen"))
        seen = [near.min(0).tolist(), near.max(0).tolist()]
        held["supported"] = ((held["states"] >= seen[0]) & (held["states"] <= seen[1])).all(1)
        decision["steps_left"] = ranking["steps_left"]
        decision["reach"] = 2 * ranking["reach"] if defers else None
    elif "kept" in arrays and len(arrays["states"]):
        held = _table(states, arrays, fills=not defers)
        decision["steps_left"] = list(range(1, len(held["advantages"]) + 1))
        decision["reach"] = 0.0 if defers else None
    elif metadata["ties"] is None:
        return {"kind": None, "decision": None, "seen": None}, {}
    return {"kind": "action values", "decision": decision, "seen": seen}, held


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 holds a problem and one of several decision rules, with states as rows."""
    shared, own = (
        problem.from_version_1(metadata, arrays, metadata),
        from_version_1(metadata, metadata, arrays),
    )
    return {"problem": shared[0], "policy": own[0]}, nest("problem", shared[1]) | nest(
        "policy", own[1]
    )


def _labels(states: Mapping[str, Any]) -> Any:
    listed = [values for _, values in states["variables"]]
    return np.array(
        [0 if all(isinstance(v, int | float) for v in x) else min(len(x), 64) for x in listed]
    )


def _table(states: Mapping[str, Any], arrays: Arrays, fills: bool) -> Arrays:
    """Return the arrays of an exact table. Where no baseline answered in a state that was not
    planned, the nearest planned one did, in the city-block distance of version 1.
    """
    from scipy.spatial import KDTree
    from scipy.stats import rankdata

    sizes = np.array([len(values) for _, values in states["variables"]])
    kept, matters = (arrays[name].reshape(len(sizes)) != 0 for name in ("kept", "matters"))
    codes, scores = arrays["states"], arrays["scores"][::-1]
    advantages = (rankdata(scores, "max", axis=2) - scores.shape[2]).astype(np.float32)
    strides = np.array([math.prod(sizes[place + 1 :].tolist()) for place in range(len(sizes))])
    shape = np.where(kept, sizes, 1).tolist()
    if fills and len(codes) < math.prod(shape) <= _MOST_FILLED // advantages[:, 0].size:
        digits, weights = (
            np.indices(shape).reshape(len(sizes), -1).T,
            np.where(matters, 1, 0.01) / sizes,
        )
        tree = KDTree(codes[:, None] // strides % sizes * weights)
        codes, advantages = (
            digits @ strides,
            advantages[:, tree.query(digits * weights, eps=1, p=1)[1]],
        )
    rows, labels = problem.rows_of(states, codes), _labels(states)
    scales = kept * np.where(matters, 1, 0.01) / np.where(labels > 0, 1, np.ptp(rows, axis=0) + 1)
    scales = scales.repeat(np.maximum(labels, 1))
    embedding = {"labels": labels, "periods": 0.0 * sizes, "centres": 0 * scales, "scales": scales}
    return embedding | {"states": rows, "kept": kept, "advantages": advantages}


STEPS: tuple[Migration, ...] = (_to_2,)
