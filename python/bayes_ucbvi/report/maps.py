"""Policies and visit counts as heat maps, over two of the state's variables."""

from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.report.findings import THIN, Findings

_MOST_ROWS, _MOST_COLUMNS, _MOST_PANELS = 24, 8, 4
# Okabe and Ito's colours, which most colour-blind readers can tell apart.
_COLOURS = (
    *((86, 180, 233), (230, 159, 0), (0, 158, 115), (204, 121, 167)),
    *((240, 228, 66), (213, 94, 0), (0, 114, 178), (153, 153, 153)),
)


class MapCell(NamedTuple):
    text: str = ""
    note: str = ""
    tip: str = "no data"
    colour: str = ""
    marked: bool = False


class MapGrid(NamedTuple):
    title: str
    down: str
    across: str
    columns: list[str]
    rows: list[tuple[str, list[MapCell]]]


class MapPanel(NamedTuple):
    """The states that share a value of a third variable."""

    title: str
    policies: list[MapGrid]
    counts: MapGrid


class _MapAxis(NamedTuple):
    name: str
    labels: list[str]
    place: Indices  # of each entry


class PolicyMaps:
    """A cell that holds several states shows their mean, weighted by their visits."""

    def __init__(self, findings: Findings) -> None:
        table = self._table = findings.table
        self._seen, self._shown = table.visits.sum(1), findings.layer
        ranked = sorted(range(len(table.columns)), key=lambda v: -self._explained(v))
        shown = sorted(ranked[:2], key=lambda v: -len(np.unique(table.digits[:, v])))
        third = next(
            (v for v in ranked[2:] if 1 < len(np.unique(table.digits[:, v])) <= _MOST_PANELS),
            None,
        )
        states, layers = len(self._seen), len(table.advised)
        self.by_step = len(shown) == 1 and layers > 1
        self._state = np.tile(np.arange(states), layers if self.by_step else 1)
        self._layer = (
            np.arange(len(self._state)) // states if self.by_step else np.full(states, self._shown)
        )
        self._down = self._axis(shown[0], _MOST_ROWS)
        self._across = self._panels = _MapAxis("", [""], np.zeros(len(self._state), np.int64))
        self._one = self._across
        if self.by_step:
            steps = [layer + findings.terms.first_step for layer in range(layers)]
            self._across = _grouped("step", steps, self._layer, _MOST_COLUMNS)
        elif len(shown) > 1:
            self._across = self._axis(shown[1], _MOST_COLUMNS)
        if third is not None:
            self._panels = self._axis(third, _MOST_PANELS)
        self.averaged = [n for v, n in enumerate(table.columns) if v not in (*shown, third)]

    def panels(self, advised_title: str) -> list[MapPanel]:
        """Return the maps, with this title over the advised policy's."""
        table, made = self._table, []
        for place, label in enumerate(self._panels.labels):
            chosen = (self._panels.place == place) & (self._seen[self._state] > 0)
            policies = [self._grid(advised_title, chosen, self._across, self._advised)]
            if table.current is not None:
                policies.insert(
                    0, self._grid("Current practice", chosen, self._across, self._current)
                )
            once = chosen & (self._layer == self._layer[0])
            across = self._one if self.by_step else self._across
            title = f"{self._panels.name}: {label}" if self._panels.name else ""
            made.append(MapPanel(title, policies, self._grid(title, once, across, self._count)))
        return made

    def _explained(self, variable: int) -> float:
        """Return how much of the advice this variable alone explains."""
        table = self._table
        digit = np.unique(table.digits[:, variable], return_inverse=True)[1]
        sums = np.zeros((digit.max() + 1, len(table.actions)))
        np.add.at(sums, digit, table.advised[self._shown] * self._seen[:, None])
        return round(float(((sums * sums).sum(1) / np.maximum(sums.sum(1), 1)).sum()), 6)

    def _axis(self, variable: int, most: int) -> _MapAxis:
        """Labels with no digits have no order of their own, so the best paying come first."""
        table = self._table
        name, values = list(table.columns.items())[variable]
        present, place = np.unique(table.digits[:, variable], return_inverse=True)
        labels = [values[digit] for digit in present.tolist()]
        if not any(character.isdigit() for label in labels for character in str(label)):
            means = np.bincount(place, table.earned) / np.maximum(np.bincount(place, self._seen), 1)
            order = np.argsort(-means, kind="stable")
            labels, place = [labels[i] for i in order], order.argsort()[place]
        return _grouped(name, labels, place[self._state], most)

    def _grid(self, title: str, chosen: Flags, across: _MapAxis, cell: Any) -> MapGrid:
        rows = []
        for row, label in enumerate(self._down.labels):
            inside = np.flatnonzero(chosen & (self._down.place == row))
            parts = (inside[across.place[inside] == i] for i in range(len(across.labels)))
            rows.append((label, [cell(part) if len(part) else MapCell() for part in parts]))
        return MapGrid(title, self._down.name, across.name, across.labels, rows)

    def _mean(self, policy: Floats, entries: Indices) -> Floats:
        state = self._state[entries]
        return np.asarray(np.average(policy[self._layer[entries], state], 0, self._seen[state]))

    def _current(self, entries: Indices) -> MapCell:
        assert self._table.current is not None
        return self._choice(self._mean(self._table.current, entries))

    def _advised(self, entries: Indices) -> MapCell:
        current, shares = self._table.current, self._mean(self._table.advised, entries)
        changed = current is not None and not np.allclose(self._mean(current, entries), shares)
        return self._choice(shares)._replace(marked=changed)

    def _choice(self, shares: Floats) -> MapCell:
        actions, action = self._table.actions, int(shares.argmax())
        share, rgb = float(shares[action]), _COLOURS[action % len(_COLOURS)]
        if len(actions) > len(_COLOURS):
            rgb = tuple(np.average(_COLOURS[:2], 0, [len(actions) - 1 - action, action]))
        colour = _tint(rgb, 0.75 * share**2)
        note = f"{share:.0%}" if share < 0.995 else ""
        return MapCell(
            str(actions[action]), note, self._table.spelled(self._table.shares(shares), 8), colour
        )

    def _count(self, entries: Indices) -> MapCell:
        table, state = self._table, self._state[entries]
        visits, allowed = table.visits[state].sum(0), table.allowed[state].any(0)
        listed = np.flatnonzero(allowed | (visits > 0))
        fewest = listed[visits[listed].argmin()]
        tip = ", ".join(f"{table.actions[a]}: {visits[a]:,}" for a in listed[:12])
        is_thin = bool(visits[fewest] < THIN)
        note = f"{table.label(table.actions[fewest])}: {visits[fewest] or 'untried'}" * is_thin
        depth = min(np.log1p(visits[fewest]) / np.log(200), 1)
        return MapCell(f"{visits.sum():,}", note, tip, _tint((0, 114, 178), 0.45 * depth), is_thin)


def _grouped(name: str, labels: list[Any], place: Indices, most: int) -> _MapAxis:
    """Neighbours share a row or a column where there are more than `most`."""
    size = -(-len(labels) // most)
    groups = (labels[first : first + size] for first in range(0, len(labels), size))
    named = [f"{g[0]} \u2026 {g[-1]}" if len(g) > 2 else ", ".join(map(str, g)) for g in groups]
    return _MapAxis(name, named, place // size)


def _tint(rgb: Any, strength: float) -> str:
    return "#" + "".join(f"{round(255 - strength * (255 - part)):02x}" for part in rgb)
