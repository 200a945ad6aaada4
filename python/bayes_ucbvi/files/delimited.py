"""Reading a CSV file as spreadsheets save it."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TextIO

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import sheet, unquoted
from bayes_ucbvi.files.header import ROWS_SEARCHED, Header, Wanted

_DELIMITERS = ",;\t|"
_LONGEST_TITLE = 2**18  # characters, so that a file with no line ends is not read whole
_MEMORY_PER_BYTE = 8
_CELLS_AT_ONCE = 2**19


def read_csv(path: str, wanted: Wanted) -> sheet.Sheet:
    limits.require_memory(f"reading {path}", _MEMORY_PER_BYTE * Path(path).stat().st_size)
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        try:
            header, text = _header(path, file, wanted)
            lines = chain(io.StringIO(text + file.readline(), newline=""), file)
            return sheet.gathered(path, header, _batches(path, header, lines), wanted)
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            raise InputError(
                f"{path} is not UTF-8 text, near {near.decode(errors='replace')!r}: "
                "save it as CSV UTF-8, or as .xlsx"
            ) from None


def _header(path: str, file: TextIO, wanted: Wanted) -> tuple[Header, str]:
    """The header, and the text read beyond it."""
    head = list(islice(iter(lambda: file.readline(_LONGEST_TITLE), ""), ROWS_SEARCHED))
    candidates, ends = [], {}
    for delimiter in _DELIMITERS:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        # With the wrong delimiter, a long line is one field past the module's limit.
        with suppress(csv.Error):
            for row, cells in enumerate(reader, 1):
                candidates.append(wanted.match(cells, row, delimiter))
                ends[delimiter, row] = reader.line_num
    if head and not candidates:
        raise InputError(f"{path} has no header: its first line is too long to be one")
    header = wanted.best(path, candidates)
    return header, "".join(head[ends[header.delimiter, header.row] :])


def _batches(path: str, header: Header, lines: Iterator[str]) -> Iterator[Sequence[sheet.Cells]]:
    """Some rows at a time, as the cells of each column of the header."""
    row, size = header.row + 1, sheet.BATCH
    while block := list(islice(lines, size)):
        is_first, size = row == header.row + 1, _CELLS_AT_ONCE // len(header.cells) + 1
        plain = (
            None
            if is_first
            else unquoted.columns("".join(block), header.delimiter, len(header.cells))
        )
        if plain is not None:
            yield plain
            row += len(block)
            continue
        # Unless strict, a quote that is never closed swallows the rest of the file.
        reader = csv.reader(
            chain(block, lines), delimiter=header.delimiter, skipinitialspace=True, strict=True
        )
        while reader.line_num < len(block):
            yield (columns := _parsed(path, header, reader, row))
            row += len(columns[0])


def _parsed(
    path: str, header: Header, reader: Iterator[list[str]], first: int
) -> list[tuple[str, ...]]:
    width = len(header.cells)

    def fault(row: int, cause: object) -> InputError:
        return InputError(f"a row's separators or quotes are wrong: {cause} ({path}, row {row})")

    rows: list[list[str]] = []
    try:
        rows += islice(reader, sheet.BATCH)
    except csv.Error as error:
        raise fault(first + len(rows), error) from None
    columns = list(zip_longest(*rows, fillvalue=""))
    if any("".join(cells).strip() for cells in columns[width:]):
        long = next(i for i, row in enumerate(rows) if "".join(row[width:]).strip())
        raise fault(
            first + long,
            f"it has {len(rows[long])} cells and the header has {width}, "
            f"so put quotes around any cell that holds {header.delimiter!r}",
        )
    return columns + [("",) * len(rows)] * (width - len(columns))
