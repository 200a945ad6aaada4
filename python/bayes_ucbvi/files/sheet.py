"""Reading the columns of a CSV file as spreadsheets save it."""

import csv
import os
import re
import struct
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, count, islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi import limits
from bayes_ucbvi.files.atomic import StrPath

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 100
# Few enough to stay in the cache, and to be freed before the garbage collector counts 700.
_ROWS_AT_ONCE = 256
_MEMORY_PER_BYTE = 8
# Their cells may all differ, so looking for repeats would only cost time.
_MEASUREMENTS = ("reward", "probability")
_LIKE_TERMINATED = ("done", "terminal", "terminate", "terminates", "termination", "ended")


@dataclass(frozen=True)
class Column:
    """Entry `i` holds `texts[codes[i]]`, and stands in row `rows[i]` of the file, from 1."""

    path: str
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

    def fault(self, code: int, cause: str) -> ValueError:
        """An error about the first cell that holds `texts[code]`."""
        text = self.texts[code].strip()
        what = f"{text[:60]!r} {cause}" if text else "is empty"
        return ValueError(
            f"{self.name} {what} ({self.where([int((self.codes == code).argmax())])})"
        )


@dataclass(frozen=True)
class Sheet:
    delimiter: str
    columns: dict[str, Column]


@dataclass(frozen=True)
class _Header:
    delimiter: str
    row: int
    cells: list[str]
    places: dict[str, int]


def read_sheet(path: StrPath, required: Sequence[str], optional: Sequence[str]) -> Sheet:
    """The named columns, without empty rows. Any other column is ignored."""
    name = os.fspath(path)
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        size = os.fstat(file.fileno()).st_size
        if size > limits.FILE_BYTES:
            raise ValueError(f"{name} holds {size:,} bytes, and the limit is {limits.FILE_BYTES:,}")
        limits.require_memory(f"reading {name}", _MEMORY_PER_BYTE * size)
        try:
            header, lines = _header(name, file, required, optional)
            columns = _only_data(_columns(name, header, lines), header)
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            raise ValueError(
                f"{name} is not UTF-8 text, near {near.decode(errors='replace')!r}: "
                "save it as CSV UTF-8"
            ) from None
    if not len(columns[required[0]].rows):
        raise ValueError(f"{name} has no rows below its header")
    return Sheet(header.delimiter, columns)


def _key(title: str) -> str:
    """`Next State`, `next_state` and `NextState (id)` are one column."""
    return re.sub(r"\([^()]*\)|[\W_]", "", title.casefold())


def _header(
    path: str, file: TextIO, required: Sequence[str], optional: Sequence[str]
) -> tuple[_Header, Iterator[str]]:
    """The first of the rows that name the most columns, and the lines below it."""
    head = list(islice(file, _LINES_BEFORE_HEADER))
    known = {_key(name): name for name in (*required, *optional)}
    best, end = _Header("", 0, [], {}), 0
    for delimiter in _DELIMITERS:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        try:
            for row, cells in enumerate(reader, 1):
                places = {known[key]: i for i, key in enumerate(map(_key, cells)) if key in known}
                if len(places) > len(best.places):
                    best, end = _Header(delimiter, row, cells, places), reader.line_num
        except csv.Error:
            continue  # with the wrong delimiter, a long line is one field past the module's limit
    if not best.places:
        cause = "has no header" if any(map(str.strip, head)) else "is empty"
        raise ValueError(f"{path} {cause}: it needs the columns {', '.join(required)}")
    _check_header(f"{path}, row {best.row}", best, required)
    return best, chain(head[end:], file)


def _check_header(where: str, header: _Header, required: Collection[str]) -> None:
    if missing := [name for name in required if name not in header.places]:
        raise ValueError(
            f"the header has no column {' or '.join(missing)}: "
            f"it needs {', '.join(required)} ({where})"
        )
    keys = list(map(_key, header.cells))
    for name in header.places:
        if keys.count(_key(name)) > 1:
            raise ValueError(f"the header has more than one column {name} ({where})")
    for key in keys:
        if key in _LIKE_TERMINATED and "terminated" not in header.places:
            warnings.warn(
                f"the column {key} is ignored: name it terminated if it marks where the task "
                f"itself ended ({where})",
                stacklevel=2,
            )


def _columns(path: str, header: _Header, lines: Iterator[str]) -> dict[str, Column]:
    # No Python code runs for a single row or cell: that is what keeps a long log quick.
    measured: dict[str, list[str]] = {name: [] for name in header.places if name in _MEASUREMENTS}
    coded: dict[str, tuple[dict[str, int], bytearray]] = {
        name: (defaultdict(count().__next__), bytearray())
        for name in header.places
        if name not in measured
    }
    last_row = header.row
    for last_row, cells in _batches(path, header, lines):  # noqa: B007
        for name, texts in measured.items():
            texts += cells[header.places[name]]
        for name, (code_of, codes) in coded.items():
            column = cells[header.places[name]]
            found = itemgetter(*column)(code_of) if len(column) > 1 else [code_of[column[0]]]
            codes += struct.pack(f"{len(column)}i", *found)
    rows = np.arange(header.row + 1, last_row + 1)
    return {
        name: Column(path, name, texts, np.arange(len(texts)), rows)
        for name, texts in measured.items()
    } | {
        name: Column(path, name, list(code_of), np.frombuffer(codes, np.intc), rows)
        for name, (code_of, codes) in coded.items()
    }


def _batches(
    path: str, header: _Header, lines: Iterator[str]
) -> Iterator[tuple[int, list[tuple[str, ...]]]]:
    """The number of each batch's last row, and its cells column by column."""
    # Unless strict, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width, done = len(header.cells), header.row
    while True:
        rows: list[list[str]] = []
        try:
            rows += islice(reader, _ROWS_AT_ONCE)
        except csv.Error as error:
            raise ValueError(
                f"a cell's quotes are wrong, or it is too long: {error} "
                f"({path}, row {done + len(rows) + 1})"
            ) from None
        if not rows:
            return
        if set(map(len, rows)) != {width}:
            for row, cells in enumerate(rows, done + 1):
                if any(map(str.strip, cells[width:])):
                    raise ValueError(
                        f"the row has {len(cells)} cells, but the header has {width}: put quotes "
                        f"around a cell that holds {header.delimiter!r} ({path}, row {row})"
                    )
                cells[width:] = [""] * (width - len(cells))
        done += len(rows)
        yield done, list(zip(*rows, strict=True))


def _only_data(columns: dict[str, Column], header: _Header) -> dict[str, Column]:
    """Drop empty rows, and copies of the header where exports were pasted together."""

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
        return columns
    rows = np.delete(first.rows, dropped)
    return {name: _without(column, dropped, rows) for name, column in columns.items()}


def _without(column: Column, entries: list[int], rows: NDArray[np.int64]) -> Column:
    codes = np.delete(column.codes, entries)
    used = np.bincount(codes, minlength=len(column.texts)) > 0
    texts = list(compress(column.texts, used.tolist()))
    return replace(column, texts=texts, codes=(used.cumsum() - 1)[codes], rows=rows)
