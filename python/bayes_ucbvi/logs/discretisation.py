"""The variables of a log's columns: labels, numbers that each stand alone, or bands of numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.space import MAX_INDEX, Space
from bayes_ucbvi.core.variables import Variable
from bayes_ucbvi.files.header import title_key
from bayes_ucbvi.logs.records import Series

Bands = dict[str, int | list[float]]


@dataclass(frozen=True)
class BandSettings:
    """When a column of numbers is cut into bands, and into how many.

    Attributes:
        whole_numbers, other_numbers: So many distinct values are never banded.
        rows_a_value, most_apart: Nor are up to `most_apart` whole numbers with so many rows each.
        rows_a_pair: The rows that the bands aim to leave each state-action pair.
        fewest, most, action_bands: The bands of one state column, and of all the action's.
    """

    whole_numbers: int = 30
    other_numbers: int = 12
    rows_a_value: int = 40
    most_apart: int = 1000
    rows_a_pair: int = 50
    fewest: int = 3
    most: int = 10
    action_bands: int = 5


def checked_bands(bands: Any, names: Sequence[str]) -> Bands:
    """Return, for some of the `names`, how many bands, their edges, or 0 for none."""
    if bands is not None and not isinstance(bands, Mapping):
        raise InputError(f"bands maps columns to edges or a count, as {{'age': [2, 5]}}: {bands!r}")
    known, found = {title_key(name): name for name in names}, dict[str, Any]()
    for given, how in (bands or {}).items():
        if (name := known.get(title_key(str(given)))) is None:
            raise InputError(f"bands names {given!r}, which is none of {', '.join(names)}")
        if isinstance(how, Integral):
            found[name] = checks.integer(f"the bands of {name}", how, 0, 1000)
            continue
        edges = np.unique(checks.floats(f"the edges of {name}", how))
        if not (len(edges) and np.isfinite(edges).all()):
            raise InputError(f"the edges of {name} must be finite numbers, not {how!r}")
        found[name] = edges.tolist()
    return found


def space_of(
    columns: Sequence[Series], what: str, bands: Bands, room: float, settings: BandSettings
) -> Space:
    """Return the space of these columns, with bands that leave about `room` combinations."""
    variables, continuous = {}, {}
    for column in columns:
        name, numbers = column.name, column.values[~np.isnan(column.values)]
        if not column.labels and bands.get(name, _is_continuous(numbers, settings)):
            continuous[name] = numbers
        else:
            variables[name] = _listed(name, column.labels, numbers, what)
            room /= len(variables[name].values)
    for name, numbers in continuous.items():
        usual = int(np.clip(room ** (1 / len(continuous)), settings.fewest, settings.most))
        variables[name] = banded(name, numbers, bands.get(name, usual))
    return Space.of({c.name: variables[c.name] for c in columns} or {what: ["all"]}, what)


def widened(space: Space, columns: Sequence[Series]) -> Space:
    """Return `space` with the values that these columns add. Its rows keep their meaning."""
    variables = list(space.variables)
    for place, (variable, column) in enumerate(zip(variables, columns, strict=False)):
        if not variable.edges:
            numbers = np.append(column.values, variable.numbers)
            variables[place] = _listed(variable.name, column.labels, numbers, space.what)
    return replace(space, variables=tuple(variables))


def banded(name: str, numbers: Floats, how: int | list[float]) -> Variable:
    """Return the variable with these edges, or so many bands. A band's value is its median."""
    ordered = np.sort(numbers)
    edges = np.array(how if isinstance(how, list) else _round_quantiles(ordered, how), float)
    if isinstance(how, int):  # none may be empty
        cuts, firsts = np.unique(ordered.searchsorted(edges), return_index=True)
        edges = edges[firsts[(cuts > 0) & (cuts < len(ordered))]]
    if not len(edges):  # a variable with no edge would take no number but its one value
        edges = ordered[-1:] + 1
    ends = np.concatenate([edges[:1] - 1, edges, edges[-1:] + 1])
    parts = zip(np.split(ordered, ordered.searchsorted(edges)), pairwise(ends), strict=True)
    middles = [float(part[len(part) // 2] if len(part) else np.mean(pair)) for part, pair in parts]
    return Variable(name, tuple(middles), edges=tuple(edges.tolist()))


def discrete_states(space: Space, rows: Floats) -> tuple[Indices, Indices]:
    """Return one row's place for each distinct state, in order, and each row's among those."""
    code, count = np.zeros(len(rows), np.int64), 1
    for variable, column in zip(space.variables, rows.T, strict=True):
        if count * len(variable.values) > MAX_INDEX:
            code, count = np.unique(code, return_inverse=True)[1], len(rows)
        code = code * len(variable.values) + variable.positions(column)
        count *= len(variable.values)
    if count <= len(rows):  # counting is several times as fast as sorting
        place = (np.cumsum(np.bincount(code) > 0) - 1)[code]
    else:
        place = np.unique(code, return_inverse=True)[1]
    example = np.zeros(place.max() + 1, np.int64)
    example[place] = np.arange(len(rows))
    return example, place


def lower_edges(variable: Variable, column: Floats) -> Floats:
    """Return each number as the lower edge of its band, if any, so that no tree splits a band."""
    lows = np.array([variable.numbers[0], *variable.edges])
    return lows[variable.positions(column)] if variable.edges else column


def shown(variable: Variable) -> list[Any]:
    """Return each value as a person should see it."""
    if not variable.edges:
        digits = 10 if variable.real is None else 4
        return [float(f"{v:.{digits}g}") if isinstance(v, float) else v for v in variable.values]
    ends = [f"{edge:.12g}" for edge in variable.edges]
    between = (f"{low} to {high}" for low, high in pairwise(ends))
    return [f"under {ends[0]}", *between, f"{ends[-1]} and over"]


def shown_rows(space: Space, rows: Floats) -> list[tuple[Any, ...]]:
    """Return the `shown` values of each row."""
    pairs = zip(space.variables, space.positions(rows).T, strict=True)
    return list(zip(*(np.fromiter(shown(v), object)[place] for v, place in pairs), strict=True))


def spelled_row(space: Space, row: Floats) -> str:
    """Return a row as in "wear is 2 and load is heavy"."""
    pairs = zip(space.names, shown_rows(space, row[None])[0], strict=True)
    return " and ".join(f"{name} is {value}" for name, value in pairs)


def description(variable: Variable) -> str:
    """Say how a column was read."""
    texts = list(map(str, shown(variable)))
    some = ", ".join(texts if len(texts) <= 10 else [*texts[:4], "...", texts[-1]])
    if variable.edges:
        return f"continuous, in {len(texts)} bands: {some}"
    if not variable.numeric:
        return f"labels: {some}"
    kind = "counts" if isinstance(variable.values[0], int) else "numbers"
    return f"{kind}, each value on its own: {some}"


def _listed(name: str, labels: tuple[str, ...] | None, numbers: Floats, what: str) -> Variable:
    """A count in the state may take any whole number, since a policy will meet some unseen."""
    if labels:
        return Variable(name, labels)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if (distinct % 1).any() or np.abs(distinct).max() >= 2**53:
        return Variable(name, tuple(distinct.tolist()))
    if what == "action" or np.ptp(distinct) >= 2 * len(distinct):
        return Variable(name, tuple(distinct.astype(np.int64).tolist()))
    counts = range(int(distinct[0]), int(distinct[-1]) + 1)
    return Variable(name, counts, extensible=True, exceeded=True)


def _is_continuous(numbers: Floats, settings: BandSettings) -> bool:
    distinct, _ = np.unique(numbers, return_counts=True)  # with counts it sorts, which is faster
    if (distinct % 1).any():
        return len(distinct) > settings.other_numbers
    apart = min(len(numbers) / settings.rows_a_value, settings.most_apart)
    return len(distinct) > max(settings.whole_numbers, apart)


def _round_quantiles(ordered: Floats, count: int) -> list[float]:
    low, high = np.quantile(ordered, [0.1, 0.9])
    width = (high - low or np.ptp(ordered) or 1) / count
    decimals = -math.floor(math.log10(width / 2))
    quantiles = np.quantile(ordered, np.arange(1, count) / count).tolist()
    least = ordered[min(ordered.searchsorted(ordered[0], "right"), len(ordered) - 1)]
    # Where most rows hold the least value, as with days of downtime, that is a band of its own.
    return sorted({round(q, decimals) if q > ordered[0] else float(least) for q in quantiles})
