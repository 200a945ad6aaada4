"""Reading the columns of a CSV file as spreadsheets save it."""

import csv
import io
import os
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, count, islice, zip_longest
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 100
_LONGEST_TITLE = 2**18  # characters, so that a file with no line ends is not read whole
_BATCH = 256  # rows: few enough to stay in the cache, and not to wake the garbage collector
_TEXTS_REMEMBERED = 2**16
_MEMORY_PER_BYTE = 8

Chooser = Callable[[str, Sequence[str]], bool]  # of a column, by its title and its first cells


@dataclass(frozen=True)
class Column:
    """Entry `i` holds `texts[codes[i]]`, and stands in row `rows[i]` of the file, from 1.

    Every text is in use. Most repeats are left out, so there are far fewer texts than entries.
    """

    path: str
    delimiter: str
    name: str
    texts: list[str]
    codes: NDArray[np.integer]
    rows: NDArray[np.int64]

    def where(self, entries: list[int]) -> str:
        """The file and the rows of some entries, which are in order."""
        rows = self.rows[entries].tolist()
        if len(rows) < 2:
            return ", ".join([self.path, *(f"row {row}" for row in rows)])
        if rows[-1] - rows[0] == len(rows) - 1:
            return f"{self.path}, rows {rows[0]} to {rows[-1]}"
        return f"{self.path}, rows {', '.join(map(str, rows[:8]))}{', ...' * (len(rows) > 8)}"

    def blank(self) -> NDArray[np.bool_]:
        return np.array([not text.strip() for text in self.texts], np.bool_).take(self.codes)

    def only(self, kept: NDArray[np.bool_]) -> "Column":
        return _without(self, np.flatnonzero(~kept).tolist(), self.rows[kept])

    def fault(self, bad: ArrayLike, cause: str) -> InputError:
        """An error about the first cell that holds one of the texts marked `bad`."""
        entry = int(np.take(bad, self.codes).argmax())
        text = self.texts[self.codes[entry]].strip()
        what = f"{text[:60]!r} {cause}" if text else "is empty"
        footer = not text and 0 < entry == len(self.rows) - 1
        hint = ": if that row holds totals or a note, delete it" * footer
        return InputError(f"{self.name} {what} ({self.where([entry])}){hint}")


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, Column]
    stand_ins: list[Column]  # named by their titles


@dataclass(frozen=True)
class _Header:
    delimiter: str
    row: int
    cells: list[str]
    places: dict[str, int]


def read_sheet(
    path: StrPath, required: Sequence[str], optional: Sequence[str], stand_in: Chooser | None = None
) -> Sheet:
    """The named columns, without empty rows.

    Any other column is ignored, unless an optional one is missing and `stand_in` chooses it.
    """
    name = os.fspath(path)
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        size = os.fstat(file.fileno()).st_size
        if size > limits.FILE_BYTES:
            raise InputError(f"{name} holds {size:,} bytes, and the limit is {limits.FILE_BYTES:,}")
        limits.require_memory(f"reading {name}", _MEMORY_PER_BYTE * size)
        try:
            header, text = _header(name, file, required, optional)
            missing = any(column not in header.places for column in optional)
            lines = chain(io.StringIO(text + file.readline(), newline=""), file)
            sheet = _only_data(_sheet(name, header, lines, stand_in if missing else None), header)
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            raise InputError(
                f"{name} is not UTF-8 text, near {near.decode(errors='replace')!r}: "
                "save it as CSV UTF-8"
            ) from None
    if not len(sheet.columns[required[0]].rows):
        raise InputError(f"{name} has no rows below its header")
    return sheet


def title_key(title: str) -> str:
    """`Next State`, `next_state` and `NextState (id)` are one column."""
    return re.sub(r"\([^()]*\)|[\W_]", "", title.casefold())


def _header(
    path: str, file: TextIO, required: Sequence[str], optional: Sequence[str]
) -> tuple[_Header, str]:
    """The first of the rows that name the most columns, and the text read beyond it."""
    head = list(islice(iter(lambda: file.readline(_LONGEST_TITLE), ""), _LINES_BEFORE_HEADER))
    known = {title_key(name): name for name in (*required, *optional)}
    best, end = _Header("", 0, [], {}), 0
    for delimiter in _DELIMITERS:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        try:
            for row, cells in enumerate(reader, 1):
                places = {
                    known[key]: i for i, key in enumerate(map(title_key, cells)) if key in known
                }
                if len(places) > len(best.places):
                    best, end = _Header(delimiter, row, cells, places), reader.line_num
        except csv.Error:
            continue  # with the wrong delimiter, a long line is one field past the module's limit
    if not best.places:
        cause = "has no header" if any(map(str.strip, head)) else "is empty"
        raise InputError(f"{path} {cause}: it needs the columns {', '.join(required)}")
    _check_header(f"{path}, row {best.row}", best, required)
    return best, "".join(head[end:])


def _check_header(where: str, header: _Header, required: Collection[str]) -> None:
    if missing := [name for name in required if name not in header.places]:
        raise InputError(
            f"the header has no column {' or '.join(missing)}: "
            f"it needs {', '.join(required)} ({where})"
        )
    keys = list(map(title_key, header.cells))
    for name in header.places:
        if keys.count(title_key(name)) > 1:
            raise InputError(f"the header has more than one column {name} ({where})")


def _sheet(path: str, header: _Header, lines: Iterable[str], stand_in: Chooser | None) -> Sheet:
    coders = {place: _Coder() for place in header.places.values()}
    done = header.row
    for batch in _batches(path, header, lines):
        if stand_in and done == header.row:
            for place, title in enumerate(header.cells):
                if place not in coders and stand_in(title, batch[place]):
                    coders[place] = _Coder()
        for place, coder in coders.items():
            coder.add(batch[place])
        done += len(batch[0])
    rows = np.arange(header.row + 1, done + 1)

    def column(name: str, place: int) -> Column:
        return Column(path, header.delimiter, name, *coders.pop(place).finished(), rows)

    named = {name: column(name, place) for name, place in header.places.items()}
    return Sheet(named, [column(header.cells[place].strip(), place) for place in list(coders)])


def _batches(path: str, header: _Header, lines: Iterable[str]) -> Iterator[list[tuple[str, ...]]]:
    """A few rows at a time, as one tuple for each column of the header."""
    # Unless strict, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width = len(header.cells)

    def fault(row: int, cause: object) -> InputError:
        return InputError(f"a row's separators or quotes are wrong: {cause} ({path}, row {row})")

    for first in count(header.row + 1, _BATCH):
        rows: list[list[str]] = []
        try:
            rows += islice(reader, _BATCH)
        except csv.Error as error:
            raise fault(first + len(rows), error) from None
        if not rows:
            return
        columns = list(zip_longest(*rows, fillvalue=""))
        if any("".join(cells).strip() for cells in columns[width:]):
            long = next(i for i, row in enumerate(rows) if "".join(row[width:]).strip())
            raise fault(
                first + long,
                f"it has {len(rows[long])} cells and the header has {width}, "
                f"so put quotes around any cell that holds {header.delimiter!r}",
            )
        yield columns + [("",) * len(rows)] * (width - len(columns))


class _Coder:
    """Gathers a column's cells, keeping a repeated text once."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._code_of: dict[str, int] = defaultdict(count().__next__)
        self._codes = bytearray()

    def add(self, cells: tuple[str, ...]) -> None:
        # Most of a long file's time goes here: itemgetter and pack keep the loops in C.
        found = itemgetter(*cells)(self._code_of)
        self._codes += struct.pack(f"{len(cells)}I", *(found if len(cells) > 1 else [found]))
        if len(self._code_of) > _TEXTS_REMEMBERED:  # a larger table costs more than it saves
            self._texts += self._code_of
            self._code_of.clear()

    def finished(self) -> tuple[list[str], NDArray[np.uintc]]:
        return [*self._texts, *self._code_of], np.frombuffer(self._codes, np.uintc)


def _only_data(sheet: Sheet, header: _Header) -> Sheet:
    """Drop empty rows, and copies of the header where exports were pasted together."""
    columns = sheet.columns

    def holds_no_data(column: Column, code: int) -> bool:
        return column.texts[code].strip() in ("", header.cells[header.places[column.name]].strip())

    first = min(columns.values(), key=lambda column: len(column.texts))
    suspects = [code for code in range(len(first.texts)) if holds_no_data(first, code)]
    dropped = [
        entry
        for entry in np.flatnonzero(np.isin(first.codes, suspects)).tolist()
        if all(holds_no_data(column, column.codes[entry]) for column in columns.values())
    ]
    if not dropped:
        return sheet
    rows = np.delete(first.rows, dropped)
    return Sheet(
        {name: _without(column, dropped, rows) for name, column in columns.items()},
        [_without(column, dropped, rows) for column in sheet.stand_ins],
    )


def _without(column: Column, entries: list[int], rows: NDArray[np.int64]) -> Column:
    codes = np.delete(column.codes, entries)
    used = np.bincount(codes, minlength=len(column.texts)) > 0
    texts = list(compress(column.texts, used.tolist()))
    return replace(column, texts=texts, codes=(used.cumsum() - 1)[codes], rows=rows)
