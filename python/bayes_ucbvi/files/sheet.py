"""Reading the columns of a CSV file as spreadsheets save it."""

import csv
import io
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, count, islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.plain_rows import Coded, split_plain_rows

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 100
_LONGEST_TITLE = 2**18  # characters, so that a file with no line ends is not read whole
_BLOCK = 2**21  # characters: enough for most labels to repeat within a block
_MEMORY_PER_BYTE = 8
_LIKE_TERMINATED = ("done", "terminal", "terminate", "terminates", "termination", "ended")


@dataclass(frozen=True)
class Column:
    """Entry `i` holds `texts[codes[i]]`, and stands in row `rows[i]` of the file, from 1.

    Every text is in use. Most repeats are left out, so there are far fewer texts than entries.
    """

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

    def fault(self, bad: ArrayLike, cause: str) -> InputError:
        """An error about the first cell that holds one of the texts marked `bad`."""
        entry = int(np.take(bad, self.codes).argmax())
        text = self.texts[self.codes[entry]].strip()
        what = f"{text[:60]!r} {cause}" if text else "is empty"
        return InputError(f"{self.name} {what} ({self.where([entry])})")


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
            raise InputError(f"{name} holds {size:,} bytes, and the limit is {limits.FILE_BYTES:,}")
        limits.require_memory(f"reading {name}", _MEMORY_PER_BYTE * size)
        try:
            header, text = _header(name, file, required, optional)
            columns = _only_data(_columns(name, header, text, file), header)
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            raise InputError(
                f"{name} is not UTF-8 text, near {near.decode(errors='replace')!r}: "
                "save it as CSV UTF-8"
            ) from None
    if not len(columns[required[0]].rows):
        raise InputError(f"{name} has no rows below its header")
    return Sheet(header.delimiter, columns)


def _key(title: str) -> str:
    """`Next State`, `next_state` and `NextState (id)` are one column."""
    return re.sub(r"\([^()]*\)|[\W_]", "", title.casefold())


def _header(
    path: str, file: TextIO, required: Sequence[str], optional: Sequence[str]
) -> tuple[_Header, str]:
    """The first of the rows that name the most columns, and the text read beyond it."""
    head = list(islice(iter(lambda: file.readline(_LONGEST_TITLE), ""), _LINES_BEFORE_HEADER))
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
        raise InputError(f"{path} {cause}: it needs the columns {', '.join(required)}")
    _check_header(f"{path}, row {best.row}", best, required)
    return best, "".join(head[end:])


def _check_header(where: str, header: _Header, required: Collection[str]) -> None:
    if missing := [name for name in required if name not in header.places]:
        raise InputError(
            f"the header has no column {' or '.join(missing)}: "
            f"it needs {', '.join(required)} ({where})"
        )
    keys = list(map(_key, header.cells))
    for name in header.places:
        if keys.count(_key(name)) > 1:
            raise InputError(f"the header has more than one column {name} ({where})")
    for key in keys:
        if key in _LIKE_TERMINATED and "terminated" not in header.places:
            warnings.warn(
                f"the column {key} is ignored: name it terminated if it marks where the task "
                f"itself ended ({where})",
                stacklevel=2,
            )


def _columns(path: str, header: _Header, text: str, file: TextIO) -> dict[str, Column]:
    """Read `text`, and then the rest of the file, a block of whole lines at a time."""
    texts: dict[str, list[str]] = {name: [] for name in header.places}
    codes: dict[str, list[NDArray[np.integer]]] = {name: [np.empty(0, np.intp)] for name in texts}
    done = header.row
    while text := text + file.read(_BLOCK) + file.readline():
        block = split_plain_rows(text, header.delimiter, len(header.cells), header.places.values())
        block = block or _split_any_rows(path, header, text, file, done)
        for name, (new_texts, new_codes) in zip(header.places, block, strict=True):
            codes[name].append(new_codes + len(texts[name]))
            texts[name] += new_texts
        text, done = "", done + len(new_codes)
    rows = np.arange(header.row + 1, done + 1)
    return {
        name: Column(path, name, texts[name], np.concatenate(codes.pop(name)), rows)
        for name in header.places
    }


def _split_any_rows(path: str, header: _Header, text: str, file: TextIO, done: int) -> list[Coded]:
    """The rows in `text`, which follow row `done`. A quoted cell may run on into `file`."""
    lines = io.StringIO(text, newline="").readlines()
    # Unless strict, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(
        chain(lines, file), delimiter=header.delimiter, skipinitialspace=True, strict=True
    )
    width, pick = len(header.cells), itemgetter(*header.places.values())
    cells: list[str] = []
    try:
        for row in islice(reader, len(lines)):
            if len(row) != width:
                if any(map(str.strip, row[width:])):
                    raise csv.Error(
                        f"it has {len(row)} cells and the header has {width}, "
                        f"so put quotes around any cell that holds {header.delimiter!r}"
                    )
                row += [""] * (width - len(row))
            cells += pick(row)
    except csv.Error as error:
        where = f"{path}, row {done + len(cells) // len(header.places) + 1}"
        raise InputError(f"a row's separators or quotes are wrong: {error} ({where})") from None
    return [_coded(cells[i :: len(header.places)]) for i in range(len(header.places))]


def _coded(cells: list[str]) -> Coded:
    """The distinct texts, and the place of each cell among them."""
    code_of: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells))
    return list(code_of), codes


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
