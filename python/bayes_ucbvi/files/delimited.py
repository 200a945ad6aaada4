"""Reading a CSV file as spreadsheets and programs save it."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.cells import encode_arrow
from bayes_ucbvi.files.header import ROWS_SEARCHED, Header, Wanted
from bayes_ucbvi.files.sheet import Sheet

_DELIMITERS = ",;\t|"
_LONGEST_LINE = 2**18  # characters of a line that may be the header
_MEMORY_PER_BYTE = 8
_BYTES_AT_ONCE, _ROWS_AT_ONCE = 2**24, 2**12


def read_csv(path: Path, wanted: Wanted) -> Sheet:
    """Read UTF-8 text, which may be compressed. The delimiter is the one that splits the header."""
    data = _contents(path)
    try:
        header = _header(path.name, data, wanted)
        columns = _regular_columns(data, header) or _any_columns(path.name, data, header)
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20].decode(errors="replace")
        raise InputError(
            f"{path.name} is not UTF-8 text, near {near!r}: save it as CSV UTF-8, or as .xlsx"
        ) from None
    del data
    return Sheet.of(path.name, wanted, header, map(encode_arrow, columns))


def _contents(path: Path) -> bytes:
    import pyarrow as pa

    limits.require_memory(f"reading {path.name}", _MEMORY_PER_BYTE * path.stat().st_size)
    blocks: list[bytes] = []
    with pa.input_stream(path) as stream:  # its suffix tells any compression
        try:
            while block := stream.read(_BYTES_AT_ONCE):
                size = _MEMORY_PER_BYTE * _BYTES_AT_ONCE * len(blocks)
                limits.require_memory(f"reading {path.name}", size)
                blocks.append(block)
        except OSError as error:
            raise InputError(f"{path.name} is damaged: {error}") from None
    return b"".join(blocks)


def _text(data: bytes) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")


def _header(name: str, data: bytes, wanted: Wanted) -> Header:
    file = _text(data)
    head = list(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), ROWS_SEARCHED))
    candidates: list[Header] = []
    for delimiter in [",", *(mark for mark in f"{_DELIMITERS[1:]} " if mark in "".join(head))]:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # with the wrong delimiter, a long line is too long a field
            rows += csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        if delimiter == " ":  # NumPy puts a # before its header
            rows = [row[row[:1] == ["#"] :] for row in rows]
            rows = [[] if set(_DELIMITERS) & set("".join(row)) else row for row in rows]
        candidates += wanted.candidates(rows, delimiter)
    if not candidates and "".join(head).strip():
        raise InputError(f"{name} has no header: its first line is too long to be one")
    return wanted.best(name, candidates)


def _regular_columns(data: bytes, header: Header) -> list[Any]:
    """Return the text below the header as Arrow arrays, or none if PyArrow might misread it.

    PyArrow needs rows of one length, takes a quote after a space for text, and lets a quote that
    is never closed swallow the rows that follow.
    """
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as arrow

    quotes = data.count(b'"')
    if header.delimiter == " " or quotes % 2 or f'{header.delimiter} "'.encode() in data:
        return []
    names = list(map(str, range(len(header.cells))))
    reading = arrow.ReadOptions(column_names=names, use_threads=False, block_size=_BYTES_AT_ONCE)
    reading.skip_rows_after_names = header.row
    parsing = arrow.ParseOptions(delimiter=header.delimiter, newlines_in_values=quotes > 0)
    parsing.ignore_empty_lines = False
    as_text = arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        columns = arrow.read_csv(pa.BufferReader(data), reading, parsing, as_text).columns
    except pa.ArrowInvalid:
        return []
    breaks = (pc.any(pc.match_substring_regex(cells, "[\r\n]")).as_py() for cells in columns)
    return [] if quotes and any(breaks) else list(columns)


def _any_columns(name: str, data: bytes, header: Header) -> list[Any]:
    """Return the same by Python's `csv`, which is slower and names the row of a mistake."""
    import pyarrow as pa

    rows = _even_rows(name, data, header)
    batches = [[pa.array([], pa.string())] * len(header.cells)]
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        batches.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
    return [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]


def _even_rows(name: str, data: bytes, header: Header) -> Iterator[list[str]]:
    lines, mark, number = _text(data), header.delimiter, header.row
    list(islice(csv.reader(lines, delimiter=mark, skipinitialspace=True), header.row))
    width, unnamed = len(header.cells), None
    titled = max(place for place, title in enumerate(header.cells, 1) if title.strip())
    try:
        for row in csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True):
            if unnamed is None and row:  # R leaves the column of row numbers out of the header
                unnamed = mark in " \t" and len(row) == width + 1 and row[0] == "1" and row[-1]
            row = row[1:] if unnamed else row
            shifted = mark == " " and any(row) and len(row) < titled
            if shifted or "".join(row[width:]).strip():
                raise csv.Error(
                    f"it has {len(row)} cells and the header has {width}, "
                    f"so put quotes around any cell that holds {mark!r}"
                )
            number += 1
            yield row[:width] + [""] * (width - len(row))
    except csv.Error as error:
        raise InputError(
            f"a row's separators or quotes are wrong: {error} ({name}, row {number + 1})"
        ) from None
