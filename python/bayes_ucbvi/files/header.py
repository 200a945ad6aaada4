"""Finding a table's header, and in it the columns that a reader wants."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import zip_longest

from bayes_ucbvi.base.errors import InputError

ROWS_SEARCHED = 100
USUAL_TITLES = {
    "state": ["state", "s", "observation", "obs", "idstatefrom", "current_state", "from_state"],
    "action": ["action", "a", "idaction"],
    "reward": ["reward", "r"],
    "next_state": [
        *("next_state", "state_next", "new_state", "sp", "s'", "s_next", "next_s", "s2"),
        *("next_observation", "next_obs", "idstateto", "to_state"),
    ],
}
_MOST_LISTED = 40
_MOST_HEADER_ROWS = 3
_FIGURE = re.compile(r"\W{0,4}\d[\W\dT]*\w{0,3}\W*")  # a number or a date, however it is dressed
_UNIT = re.compile(r"\W*|[(\[].*[)\]]")
_NO_VALUE = re.compile(r"(?i)#.+|n\W?a\W?|nan|null|none|missing|\?")


@lru_cache(4096)
def title_key(title: str) -> str:
    """Return what `Next State`, `next_state` and `NextState (id)` share. `s'` is not `s`."""
    title = _plain(title)
    prime = "'" * (title.endswith("'") and not title.startswith("'"))
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]$|[\W_]", "", title) + prime or title


def _plain(title: str) -> str:
    return unicodedata.normalize("NFKC", title.strip()).casefold()


@dataclass(frozen=True)
class Header:
    """One or more rows that may be the header. The last is `row`, counted from 1."""

    delimiter: str
    row: int
    height: int
    cells: Sequence[str]  # each column's whole title
    parts: Sequence[Sequence[str]]  # its pieces, from the top row down
    places: dict[str, int]  # of the wanted columns
    twice: dict[str, list[int]]  # the titles that fit several columns
    first_choices: int  # how many columns were found under the first of their titles

    def name(self, place: int) -> str:
        """Return what messages call a column: its name if the title spells that, else its title."""
        title = " ".join(self.cells[place].split())
        named = (name for name, at in self.places.items() if at == place)
        return next((name for name in named if title_key(name) == title_key(title)), title)


@dataclass(frozen=True)
class Wanted:
    """Columns by name. A column is found under the first of its `titles` there, or its name.

    `hint` tells the user how to name a column that is missing. With `whole_rows`, a row is
    kept if any cell is filled, wanted or not, and so are columns with no title.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    titles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    hint: str = ""
    whole_rows: bool = False

    @cached_property
    def _choices(self) -> list[tuple[int, str, str]]:
        """Every first title comes before any second, so that no alias takes another's column."""
        names = *self.required, *self.optional
        ranked = [(i, n, title) for n in names for i, title in enumerate(self.titles.get(n, [n]))]
        return sorted(ranked, key=lambda choice: choice[0])

    def match(self, rows: Sequence[Sequence[str]], last: int, delimiter: str = ",") -> Header:
        """Find the wanted columns in rows that together are a header."""
        parts = _stacked(rows)
        tops = [pieces[0] for pieces in parts]
        cells = [_title(pieces, tops) for pieces in parts] if len(rows) > 1 else rows[0]
        by_key = defaultdict(list)
        for place, pieces in enumerate(parts):
            for key in set(map(title_key, (*pieces, " ".join(pieces), " ".join(pieces[::-1])))):
                by_key[key].append(place)
        places: dict[str, int] = {}
        twice: dict[str, list[int]] = {}
        firsts = 0
        for rank, name, title in self._choices:
            fits = by_key.get(title_key(title), [])
            fits = [place for place in fits if _plain(cells[place]) == _plain(title)] or fits
            fits = [place for place in fits if place not in places.values()]
            if fits and name not in places:
                places[name], firsts = fits[0], firsts + (not rank)
                twice |= {title: fits} if len(fits) > 1 else {}
        return Header(delimiter, last, len(rows), cells, parts, places, twice, firsts)

    def candidates(self, rows: Sequence[Sequence[str]], delimiter: str) -> Iterator[Header]:
        """Yield a header for each of a table's first rows, with any rows that continue it."""
        for top in range(len(rows)):
            end = top + 1
            while end - top < _MOST_HEADER_ROWS and _continues(rows[end - 1 : end + 8]):
                end += 1
            if any(map(str.strip, rows[top])):
                yield self.match(rows[top:end], end, delimiter)

    def missing(self, header: Header) -> list[str]:
        absent = (name for name in self.required if name not in header.places)
        return [self.titles.get(name, [name])[0] for name in absent]

    def _is_unsplit(self, header: Header) -> bool:
        titles = re.split("[,;\t]", "".join(header.cells))
        return _width(header) == 1 and not self.missing(self.match([titles], 0))

    def _rank(self, header: Header) -> tuple[int, ...]:
        complete = not self.missing(header)
        found = header.first_choices, len(header.places)
        return complete, complete and not header.twice, *found, -header.height

    def best(self, path: str, candidates: Sequence[Header]) -> Header:
        """Return the first of the headers that name the most columns, or say what it lacks."""
        needs = ", ".join(self.titles.get(name, [name])[0] for name in self.required)
        if not candidates:
            raise InputError(f"{path} is empty: it needs the columns {needs}")
        header = max(candidates, key=self._rank)
        if self.missing(header) and any(map(self._is_unsplit, candidates)):
            raise InputError(
                f"{path} has each row in one cell: split them in a spreadsheet program, with Text "
                "to Columns, and save it again"
            )
        if not header.places or (self.missing(header) and not header.first_choices):
            widest = max(map(_width, candidates))
            worded = [h for h in candidates if not any(map(_is_figure, h.cells))]
            header = max(worded, key=lambda h: (_width(h), -h.height), default=header)
            if not worded or not 2 * _width(header) > widest > (len(self.required) > 1):
                raise InputError(f"{path} has no header: it needs the columns {needs}")
        where = f"{path}, row {header.row}" if header.row else path
        if missing := self.missing(header):
            raise InputError(
                f"the header has no column {' or '.join(missing)}: it has {_listed(header.cells)}"
                f"{'. ' * bool(self.hint)}{self.hint} ({where})"
            )
        for title, fits in header.twice.items():
            whole = [header.cells[place] for place in fits]
            cure = f"name one of {_listed(whole)}" if len(set(whole)) > 1 else "rename all but one"
            raise InputError(f"the header has more than one column {title}: {cure} ({where})")
        return header


def checked_titles(columns: object, names: Sequence[str]) -> dict[str, list[str]]:
    """Return titles for `Wanted` from the user's `columns=`, which may map any of `names`."""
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


def _continues(rows: Sequence[Sequence[str]]) -> bool:
    """Tell whether the second of these rows holds subtitles or units for the first, and no data.

    Subtitles stand above figures, with one title for several. Units stand only above figures.
    """
    if len(rows) < 3 or any(_is_figure(cell) or _NO_VALUE.fullmatch(cell) for cell in rows[1]):
        return False
    columns = [[cell.strip() for cell in cells] for cells in zip_longest(*rows, fillvalue="")]
    tops = [cells[0] for cells in columns]
    above_figures = [top for top, word, *below in columns if word and any(map(_is_figure, below))]
    if any(not top or tops.count(top) > 1 for top in above_figures):
        return True
    rest = [word for top, word, *below in columns if top and not any(map(_is_figure, below))]
    has_gaps = any(top and _UNIT.fullmatch(word) for top, word, *_ in columns)
    return bool(above_figures) and has_gaps and all(map(_UNIT.fullmatch, rest))


def _stacked(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return each column's titles. One with several below it spans them, as if merged."""
    columns: list[list[str]] = []
    for cells in zip_longest(*rows, fillvalue=""):
        pieces = [" ".join(cell.split()) for cell in cells]
        first = next((level for level, piece in enumerate(pieces) if piece), 0)
        if first and columns and columns[-1][first]:
            pieces[:first] = columns[-1][:first]
        columns.append(pieces)
    return [list(dict.fromkeys(filter(None, pieces))) or [""] for pieces in columns]


def _title(pieces: Sequence[str], tops: Sequence[str]) -> str:
    """Return `Profit Actual` for one of several subtitles, and `Profit (EUR)` for an only one."""
    below = " ".join(pieces[1:]).strip("()[]- ")
    if tops.count(pieces[0]) > 1 or not below:
        return f"{pieces[0]} {below}".strip()
    return f"{pieces[0]} ({below})"


def _is_figure(cell: str) -> bool:
    return len(cell) < 60 and bool(_FIGURE.fullmatch(cell))


def _width(header: Header) -> int:
    return sum(bool(cell.strip()) for cell in header.cells)


def _listed(cells: Sequence[str]) -> str:
    titles = [" ".join(cell.split())[:60] for cell in cells if cell.strip()]
    return ", ".join(titles[:_MOST_LISTED]) + ", ..." * (len(titles) > _MOST_LISTED)
