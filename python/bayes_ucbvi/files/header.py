"""Finding a table's header, and in it the columns that a reader wants."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bayes_ucbvi.base.errors import InputError

ROWS_SEARCHED = 100
USUAL_TITLES = {
    "state": ["state", "s", "observation", "obs", "idstatefrom"],
    "action": ["action", "a", "idaction"],
    "reward": ["reward", "r"],
    "next_state": [
        *("next_state", "state_next", "new_state", "sp", "s'", "s_next", "next_s", "s2"),
        *("next_observation", "next_obs", "idstateto"),
    ],
}
_MOST_LISTED = 40
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")

Chooser = Callable[[str, Sequence[str]], bool]  # of a column, by its title and its first cells


def title_key(title: str) -> str:
    """`Next State`, `next_state` and `NextState (id)` are one column. `s` and `s'` are two."""
    title = _plain(title)
    prime = "'" * (title.endswith("'") and not title.startswith("'"))
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]$|[\W_]", "", title) + prime or title


def _plain(title: str) -> str:
    return unicodedata.normalize("NFC", title.strip()).casefold()


@dataclass(frozen=True)
class Header:
    """A row that may be the header, counted from 1. `places` has the wanted columns in it."""

    delimiter: str
    row: int
    cells: Sequence[str]
    places: dict[str, int]
    twice: list[str]  # titles that fit more than one cell
    first_choices: int  # columns found under the first of their titles

    def name(self, place: int) -> str:
        """What messages call a column: its name if the title spells that, and else its title."""
        title = " ".join(self.cells[place].split())
        named = (name for name, at in self.places.items() if at == place)
        return next((name for name in named if title_key(name) == title_key(title)), title)


@dataclass(frozen=True)
class Wanted:
    """Columns by name. A column is found under the first of its `titles` there, or its name.

    Attributes:
        stand_in: Chooses further columns to read whole.
        samples_others: Whether to read the first rows of all other columns.
        hint: How to name a column that is missing.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    titles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    stand_in: Chooser | None = None
    samples_others: bool = False
    hint: str = ""

    @cached_property
    def _choices(self) -> list[tuple[int, str, str, str]]:
        """Every first title comes before any second, so that no alias takes another's column."""
        choices = [
            (rank, name, title, title_key(title))
            for name in (*self.required, *self.optional)
            for rank, title in enumerate(self.titles.get(name, [name]))
        ]
        return sorted(choices, key=lambda choice: choice[0])

    def match(self, cells: Sequence[str], row: int, delimiter: str = ",") -> Header:
        by_key = defaultdict(list)
        for place, cell in enumerate(cells):
            by_key[title_key(cell)].append(place)
        places: dict[str, int] = {}
        twice, firsts = [], 0
        for rank, name, title, key in self._choices:
            fits = by_key.get(key, [])
            fits = [place for place in fits if _plain(cells[place]) == _plain(title)] or fits
            fits = [place for place in fits if place not in places.values()]
            if fits and name not in places:
                places[name], firsts = fits[0], firsts + (not rank)
                twice += [title] * (len(fits) > 1)
        return Header(delimiter, row, cells, places, twice, firsts)

    def missing(self, header: Header) -> list[str]:
        absent = (name for name in self.required if name not in header.places)
        return [self.titles.get(name, [name])[0] for name in absent]

    def rank(self, header: Header) -> tuple[bool, int, int]:
        return not self.missing(header), header.first_choices, len(header.places)

    def best(self, path: str, candidates: Sequence[Header]) -> Header:
        """The first of the rows that name the most columns, if it names all that are required."""
        filled = [header for header in candidates if any(map(str.strip, header.cells))]
        needs = ", ".join(self.titles.get(name, [name])[0] for name in self.required)
        if not filled:
            raise InputError(f"{path} is empty: it needs the columns {needs}")
        header = max(filled, key=self.rank)
        if self.missing(header) and not header.first_choices:
            widest = max(map(_width, filled))
            worded = (h for h in filled if 2 * _width(h) > widest > 1 and not _has_numbers(h))
            if (likely := max(worded, key=_width, default=None)) is None:
                raise InputError(f"{path} has no header: it needs the columns {needs}")
            header = likely
        where = f"{path}, row {header.row}" if header.row else path
        if missing := self.missing(header):
            raise InputError(
                f"the header has no column {' or '.join(missing)}: it has {_listed(header.cells)}"
                f"{'. ' * bool(self.hint)}{self.hint} ({where})"
            )
        if header.twice:
            raise InputError(f"the header has more than one column {header.twice[0]} ({where})")
        return header


def checked_titles(columns: object, names: Sequence[str]) -> dict[str, list[str]]:
    """For `Wanted`, from the user's `columns=`, which maps some of `names` to titles."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping) or not all(str(t).strip() for t in columns.values()):
        raise InputError(
            f"columns must map names to titles, as {{'step': 'week'}}, not {columns!r}"
        )
    known = {title_key(name): name for name in names}
    if unknown := [name for name in columns if title_key(str(name)) not in known]:
        raise InputError(
            f"columns= or --column names {unknown[0]!r}, which is none of {', '.join(names)}"
        )
    return {known[title_key(name)]: [str(title)] for name, title in columns.items()}


def _width(header: Header) -> int:
    return sum(bool(cell.strip()) for cell in header.cells)


def _has_numbers(header: Header) -> bool:
    return any(map(_NUMBER.fullmatch, header.cells))


def _listed(cells: Sequence[str]) -> str:
    titles = [" ".join(cell.split())[:60] for cell in cells if cell.strip()]
    return ", ".join(titles[:_MOST_LISTED]) + ", ..." * (len(titles) > _MOST_LISTED)
