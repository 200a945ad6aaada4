"""How a column of states or actions is read: as labels, numbers, or bands of a measurement."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.files import labels, values
from bayes_ucbvi.files.header import title_key
from bayes_ucbvi.files.sheet import Column, Sheet

Digits = NDArray[np.int64]
Floats = NDArray[np.float64]

_FEW_COUNTS, _FEW_LEVELS = 30, 12  # distinct whole numbers, and others, that are never banded
_ROWS_A_VALUE = 40  # with which any number of distinct values stay apart
_MOST_BANDS = 10
_MOST_APART = 1000
_CODE = re.compile(r"0\d+|\d{16,}")  # such as 007, or an id too long for a float


@dataclass(frozen=True)
class Reading:
    """A column's values in order. A band's value is its median, and it begins at its edge."""

    name: str
    values: tuple[Any, ...]
    edges: tuple[float, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return not isinstance(self.values[0], str)

    @property
    def shown(self) -> list[Any]:
        """Each value as a person should see it."""
        if not self.edges:
            return list(self.values)
        ends = [f"{edge:.12g}" for edge in self.edges]
        between = (f"{low} to {high}" for low, high in pairwise(ends))
        return [f"under {ends[0]}", *between, f"{ends[-1]} and over"]

    def __str__(self) -> str:
        count, shown = len(self.values), list(map(str, self.shown))
        some = ", ".join(shown if count <= 10 else [*shown[:4], "...", shown[-1]])
        if self.edges:
            return f"a measurement, in {count} bands: {some}"
        if not self.is_numeric:
            return f"labels: {some}"
        kind = "counts" if all(isinstance(value, int) for value in self.values) else "numbers"
        return f"{kind}, each value on its own: {some}"

    def find(self, text: str) -> int | None:
        """The place of what a cell of another table spells."""
        name = _folded(text)
        shown = [str(value) for value in self.shown]
        if labels.label(text) in shown:
            return shown.index(labels.label(text))
        if name in (folded := list(map(_folded, shown))):
            return folded.index(name)
        if not values.is_number(text):
            return None
        number = values.any_number(text)
        if self.edges:
            return int(np.searchsorted(self.edges, number, "right"))
        same = (
            i for i, s in enumerate(shown) if values.is_number(s) and values.any_number(s) == number
        )
        return next(same, None)


@dataclass(frozen=True)
class Coded:
    """Some columns, read together. `digits` has each one's places in its reading."""

    readings: list[Reading]
    digits: list[Digits]
    measured: dict[str, Floats]  # the columns that were banded, as they were

    @property
    def sizes(self) -> list[int]:
        return [len(reading.values) for reading in self.readings]

    @property
    def codes(self) -> Digits:
        """The last column changes fastest."""
        if math.prod(self.sizes) > 2**62:
            raise InputError("the columns have too many combinations of values: name fewer")
        return np.asarray(np.ravel_multi_index(self.digits, self.sizes), np.int64)


def checked_bands(bands: Any, names: Sequence[str]) -> dict[str, int | list[float]]:
    """For some of the `names`: how many bands, their edges, or 0 for none."""
    if bands is None:
        return {}
    if not isinstance(bands, Mapping):
        raise InputError(f"bands maps columns to edges or a count, as {{'age': [2, 5]}}: {bands!r}")
    known, found = {title_key(name): name for name in names}, dict[str, Any]()
    for given, how in bands.items():
        if (name := known.get(title_key(str(given)))) is None:
            raise InputError(f"bands names {given!r}, which is none of {', '.join(names)}")
        if isinstance(how, Integral):
            found[name] = checks.integer(f"the bands of {name}", how, 0, _MOST_APART)
            continue
        edges = np.unique(checks.floats(f"the edges of {name}", how))
        if not (len(edges) and np.isfinite(edges).all()):
            raise InputError(f"the edges of {name} must be finite numbers, not {how!r}")
        found[name] = edges.tolist()
    return found


def coded(
    groups: Mapping[str, Sequence[Column]],
    bands: Mapping[str, int | list[float]],
    room: float,
    more: Sequence[str] = (),
) -> Coded:
    """Each group's columns hold one variable, and their entries are put end to end.

    Bands are as many as leave about `room` combinations in all. `more` are further values of a
    lone variable.
    """
    done: dict[str, tuple[Reading, Digits]] = {}
    measured = {}
    for name, columns in groups.items():
        numbers = _numbers(columns, more, insist=bool(bands.get(name)))
        if numbers is None:
            count, names, places = labels.numbered(_respelled(columns), more)
            listed = names or tuple(map(str, range(count)))
            done[name] = Reading(name, listed), np.concatenate(places).astype(np.int64)
        elif bands[name] if name in bands else not more and _is_measured(numbers):
            measured[name] = numbers
        else:
            distinct = _distinct(np.append(numbers, list(map(values.any_number, more))))
            whole = not (distinct % 1).any() and np.abs(distinct).max() < 2**53
            listed = tuple((distinct.astype(np.int64) if whole else distinct).tolist())
            done[name] = Reading(name, listed), distinct.searchsorted(numbers)
    room /= math.prod(len(reading.values) for reading, _ in done.values())
    for name, numbers in measured.items():
        usual = int(np.clip(room ** (1 / len(measured)), 3, _MOST_BANDS))
        done[name] = banded(name, numbers, bands.get(name, usual))
    readings, digits = zip(*(done[name] for name in groups), strict=True)
    return Coded(list(readings), list(digits), measured)


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKC", labels.label(text)).casefold()
    return " ".join(plain.split()).rstrip(".")


def _respelled(columns: Sequence[Column]) -> list[Column]:
    """Words that differ only in case, spacing or a full stop take their commonest spelling."""
    counts: Counter[str] = Counter()
    for column in columns:
        for text, count in zip(column.texts, np.bincount(column.codes).tolist(), strict=True):
            counts[labels.label(text)] += count
    usual: dict[str, str] = {}
    slips = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        # Short ones, such as a and A, are often grades or codes.
        if len(key := _folded(name)) > 2 and usual.setdefault(key, name) != name:
            slips[name] = usual[key]
    if not slips:
        return list(columns)
    listed = ", ".join(f"{slip!r} as {name!r}" for slip, name in islice(slips.items(), 5))
    warn(f"in {columns[0].name}, spellings are merged: {listed} ({columns[0].path})")
    return [replace(c, texts=[slips.get(labels.label(t), t) for t in c.texts]) for c in columns]


def _numbers(columns: Sequence[Column], more: Sequence[str], insist: bool) -> Floats | None:
    """None for labels. Among many numbers, a few words are slips, and are refused."""
    sample = [text.strip() for column in columns for text in column.texts[:2000]] + list(more)
    words = sum(not values.is_number(text) for text in sample)
    if not insist and (words > len(sample) / _FEW_COUNTS or any(map(_CODE.fullmatch, sample))):
        return None
    held = {str(place): column for place, column in enumerate(columns) if len(column.codes)}
    return np.concatenate(values.numbers(Sheet(held, []), *held)) + 0.0


def _distinct(numbers: Floats) -> Floats:
    """Asked for counts, NumPy sorts, which is several times as fast as its hashing."""
    return np.unique(numbers, return_counts=True)[0]


def _is_measured(numbers: Floats) -> bool:
    distinct = _distinct(numbers)
    if (distinct % 1).any():
        return len(distinct) > _FEW_LEVELS
    return len(distinct) > max(_FEW_COUNTS, min(len(numbers) / _ROWS_A_VALUE, _MOST_APART))


def banded(name: str, numbers: Floats, how: int | list[float]) -> tuple[Reading, Digits]:
    ordered = np.sort(numbers)
    edges = np.array(how if isinstance(how, list) else _round_quantiles(ordered, how), float)
    if isinstance(how, int):  # none may be empty
        cuts, firsts = np.unique(ordered.searchsorted(edges), return_index=True)
        edges = edges[firsts[(cuts > 0) & (cuts < len(ordered))]]
    ends = np.concatenate([edges[:1] - 1, edges, edges[-1:] + 1]) if len(edges) else [0, 0]
    parts = zip(np.split(ordered, ordered.searchsorted(edges)), pairwise(ends), strict=True)
    middles = [float(part[len(part) // 2] if len(part) else np.mean(pair)) for part, pair in parts]
    return Reading(name, tuple(middles), tuple(edges.tolist())), edges.searchsorted(
        numbers, "right"
    )


def _round_quantiles(ordered: Floats, count: int) -> list[float]:
    low, high = np.quantile(ordered, [0.1, 0.9])
    width = (high - low or np.ptp(ordered) or 1) / count
    decimals = -math.floor(math.log10(width / 2))
    quantiles = np.quantile(ordered, np.arange(1, count) / count).tolist()
    least = ordered[min(ordered.searchsorted(ordered[0], "right"), len(ordered) - 1)]
    # Where most rows hold the least value, as with days of downtime, that is a band of its own.
    return sorted({round(q, decimals) if q > ordered[0] else float(least) for q in quantiles})
