"""Policies and visit counts as heat maps, over two of the state's variables."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.report.findings import THIN, Findings, StateTable

_MOST_ROWS, _MOST_COLUMNS = 24, 8
# Okabe and Ito's colours, which most colour-blind readers can tell apart.
_COLOURS = (
    *((86, 180, 233), (230, 159, 0), (0, 158, 115), (204, 121, 167)),
    *((240, 228, 66), (213, 94, 0), (0, 114, 178), (153, 153, 153)),
)


class MapCell(NamedTuple):
    text: str
    note: str
    tip: str
    colour: str
    marked: bool


class MapAxis(NamedTuple):
    """A variable's labels, and the `place` among them of each state or step."""

    name: str
    labels: list[str]
    place: Indices


def maps(findings: Findings) -> dict[str, Any]:
    """Return the axes, and rows of cells for the advice, for current practice and for the visits.

    The variables are those that explain most of the advice, or the only one and the step. A cell
    that holds several states shows their mean, weighted by their visits.
    """
    table, layers = findings.table, np.array([findings.layer])
    ranked = sorted(range(len(table.columns)), key=lambda v: -_explained(findings, v))
    first, *second = sorted(ranked[:2], key=lambda v: -len(np.unique(table.digits[:, v])))
    down = _axis(table, first, _MOST_ROWS)
    across = steps = MapAxis("", [""], np.zeros(1, np.int64))
    if second:
        across = _axis(table, second[0], _MOST_COLUMNS)
    elif len(table.advised) > 1:
        layers = np.arange(len(table.advised))
        steps = _grouped("step", list(layers + findings.terms.first_step), layers, _MOST_COLUMNS)

    def summed(values: Any, columns: Indices) -> Any:
        sums = np.zeros((len(down.labels), columns.max() + 1, len(table.actions)))
        np.add.at(sums, (down.place, columns), values)
        return sums

    def cells(make: Callable[[StateTable, Any, Any], MapCell], a: Any, b: Any) -> list[Any]:
        rows = (zip(*row, strict=True) for row in zip(a, b, strict=True))
        return [[make(table, x, y) if x.any() else None for x, y in row] for row in rows]

    columns, seen = across.place + steps.place[:, None], table.visits.sum(1, keepdims=True)
    new = summed(table.advised[layers] * seen, columns)
    old = new if table.current is None else summed(table.current[layers] * seen, columns)
    return {
        "down": down,
        "across": across,
        "steps": steps,
        "advised": cells(_choice, new, old),
        "current": cells(_choice, old, old),
        "counts": cells(_count, *(summed(v, across.place) for v in (table.visits, table.allowed))),
        "averaged": [name for v, name in enumerate(table.columns) if v in ranked[2:]],
    }


def _explained(findings: Findings, variable: int) -> float:
    """Return how much of the advice this variable alone explains."""
    table = findings.table
    sums = np.zeros((table.digits[:, variable].max() + 1, len(table.actions)))
    advised = table.advised[findings.layer] * table.visits.sum(1, keepdims=True)
    np.add.at(sums, table.digits[:, variable], advised)
    return round(float(((sums * sums).sum(1) / np.maximum(sums.sum(1), 1)).sum()), 6)


def _axis(table: StateTable, variable: int, most: int) -> MapAxis:
    """Labels with no digits have no order of their own, so the best paying come first."""
    name, values = list(table.columns.items())[variable]
    present, place = np.unique(table.digits[:, variable], return_inverse=True)
    labels = [values[digit] for digit in present.tolist()]
    if not any(character.isdigit() for label in labels for character in str(label)):
        rows = np.bincount(place, table.visits.sum(1)).clip(1)
        order = np.argsort(-np.bincount(place, table.earned) / rows, kind="stable")
        labels, place = [labels[i] for i in order], order.argsort()[place]
    return _grouped(name, labels, place, most)


def _grouped(name: str, labels: list[Any], place: Indices, most: int) -> MapAxis:
    """Neighbours share a row or a column where there are more than `most`."""
    size = -(-len(labels) // most)
    groups = (labels[first : first + size] for first in range(0, len(labels), size))
    named = [f"{g[0]} \u2026 {g[-1]}" if len(g) > 2 else ", ".join(map(str, g)) for g in groups]
    return MapAxis(name, named, place // size)


def _choice(table: StateTable, counts: Floats, usual: Floats) -> MapCell:
    actions, action, shares = table.actions, int(counts.argmax()), counts / counts.sum()
    share, rgb = float(shares[action]), _COLOURS[action % len(_COLOURS)]
    if len(actions) > len(_COLOURS):
        rgb = tuple(np.average(_COLOURS[:2], 0, [len(actions) - 1 - action, action]))
    note, tip = f"{share:.0%}" * (share < 0.995), table.spelled(table.shares(shares), 8)
    changed = not np.allclose(counts, usual)
    return MapCell(str(actions[action]), note, tip, _tint(rgb, 0.75 * share**2), changed)


def _count(table: StateTable, counts: Floats, allowed: Floats) -> MapCell:
    visits, listed = counts.astype(np.int64), np.flatnonzero(allowed + counts)
    fewest = listed[visits[listed].argmin()]
    tip = ", ".join(f"{table.actions[a]}: {visits[a]:,}" for a in listed[:12])
    is_thin = bool(visits[fewest] < THIN)
    note = f"{table.label(table.actions[fewest])}: {visits[fewest] or 'untried'}" * is_thin
    depth = min(np.log1p(visits[fewest]) / np.log(200), 1)
    return MapCell(f"{visits.sum():,}", note, tip, _tint((0, 114, 178), 0.45 * depth), is_thin)


def _tint(rgb: Any, strength: float) -> str:
    return "#" + "".join(f"{round(255 - strength * (255 - part)):02x}" for part in rgb)
