"""Refusing a workbook that is too large, before its reader allocates.

The reader holds each sheet as a full rectangle, and ends the process if that does not fit. A file
of a few kilobytes can ask for any amount, by a cell far out or by one text that is used many times.
"""

import re
import zipfile

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError

_BYTES_A_CELL = 64
_AT_ONCE = 2**22  # bytes
_FILLED = re.compile(rb""" r=["']([A-Za-z]{1,9})(\d{1,18})["'][^<>]*+(?<!/)>""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[ />]")
_USE_OF_TEXT = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^<>]*)?/?>")
_REPEATED = re.compile(rb"""number-(?:rows|columns)-repeated=["'](\d{1,18})""")


def require_room(path: str) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        if (size := sum(part.file_size for part in parts)) > limits.WORKBOOK_BYTES:
            raise _too_large(path, f"unpacks to {size:,} bytes", limits.WORKBOOK_BYTES)
        limits.require_memory(f"reading {path}", 2 * size)
        # Each is read, since that refuses a part that holds more than it claims.
        shared = b"".join(archive.read(p) for p in parts if "sharedstrings" in p.filename.lower())
        lengths = np.diff([*(text.start() for text in _SHARED_TEXT.finditer(shared)), len(shared)])
        cells = text = 0
        for part in parts:
            xml = archive.read(part)
            found = _ods_size(xml) if part.filename == "content.xml" else _xlsx_size(xml, lengths)
            cells, text = cells + found[0], text + found[1]
    if cells > limits.WORKBOOK_CELLS:
        what = f"spans {cells:,} cells up to its last rows and columns"
        raise _too_large(path, what, limits.WORKBOOK_CELLS)
    if text > limits.WORKBOOK_BYTES:
        raise _too_large(path, f"holds {text:,} bytes of text", limits.WORKBOOK_BYTES)
    limits.require_memory(f"reading {path}", _BYTES_A_CELL * cells + text)


def _too_large(path: str, what: str, limit: int) -> InputError:
    return InputError(f"{path} {what}, and the limit is {limit:,}: save the table alone, as CSV")


def _xlsx_size(xml: bytes, lengths: np.ndarray) -> tuple[int, int]:
    """The cells that a sheet spans, and the bytes of shared text in them."""
    width = height = 0
    for begin in range(0, len(xml), _AT_ONCE):
        if filled := _FILLED.findall(xml, begin, begin + _AT_ONCE + 1000):
            width = max(width, *map(_column_number, {letters for letters, _ in filled}))
            height = max(height, *map(int, {digits for _, digits in filled}))
    if lengths.max(initial=0) * xml.count(b"v>") <= limits.WORKBOOK_BYTES:
        return width * height, 0
    uses = np.fromiter((int(found[1]) for found in _USE_OF_TEXT.finditer(xml)), np.int64)
    return width * height, int(lengths.take(uses, mode="clip").sum())


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _ods_size(xml: bytes) -> tuple[int, int]:
    """The same, for all sheets. Rows and cells are written once, with a count of repeats."""
    spans, text = [(0, 0)], 0
    row = column = rows = copies = begin = 0
    for tag in _ODS_TAG.finditer(xml):
        text += max(copies - 1, 0) * (tag.start() - begin)
        kind, attributes, copies, begin = tag[1], tag[2] or b"", 0, tag.end()
        repeats = int(found[1]) if (found := _REPEATED.search(attributes)) else 1
        if kind == b"table":
            spans.append((0, 0))
            row = 0
        elif kind == b"table-row":
            row, column, rows = row + repeats, 0, repeats
        else:
            column += repeats
            if b"value" in attributes or b"formula" in attributes:
                spans[-1], copies = (row, max(spans[-1][1], column)), rows * repeats
    text += max(copies - 1, 0) * (len(xml) - begin)
    return sum(height * width for height, width in spans), text
