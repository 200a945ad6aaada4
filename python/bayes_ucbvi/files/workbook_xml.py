"""What python-calamine does not report of a workbook, taken from its XML before it is read.

That is hidden rows, formulas with no result, merged cells in OpenDocument, and the size. Calamine
holds a sheet as a full rectangle and ends the process if that does not fit, and a file of a few
kilobytes can ask for any amount, by a cell far out or by one text that is used many times.
"""

import html
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError

Place = tuple[int, int]  # a row and a column, from 0

_BYTES_A_CELL = 100
_REFERENCE = rb""" r=["']([A-Za-z]{1,9})(\d{1,18})["']"""
_FILLED = re.compile(_REFERENCE + rb"[^<>]*+(?<!/)>")
_FORMULA = re.compile(
    rb"<(?:\w+:)?c(?=[^<>]*?"
    + _REFERENCE
    + rb")([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*<[^<>]*>)"
    rb"\s*(?:<(?:\w+:)?v>([^<]*))?"
)
_HIDDEN = re.compile(rb"""row(?= [^<>]*\bhidden=["'][1t])[^<>]*? r=["'](\d{1,9})""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[ />]")
_USE_OF_TEXT = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^<>]*)?/?>")


@dataclass
class SheetMarkup:
    """One sheet's size, and the rows and cells that are not what they seem."""

    height: int = 0
    width: int = 0
    text: int = 0  # bytes, counting each use of a shared text
    hidden: list[int] = field(default_factory=list)
    uncalculated: list[Place] = field(default_factory=list)
    merged: list[tuple[Place, Place]] = field(default_factory=list)


def scan(path: Path) -> dict[str, SheetMarkup]:
    """Return each sheet's markup by its name, or refuse a workbook that is too large."""
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        _require(path, size, limits.WORKBOOK_BYTES, "unpacks to {:,} bytes")
        limits.require_memory(f"reading {path.name}", 2 * size)
        # Each is read, since that refuses a part that holds more than it claims.
        parts = {part.filename.lower(): archive.read(part) for part in archive.infolist()}
    sheets = _ods(parts["content.xml"]) if "content.xml" in parts else _xlsx(parts)
    cells = sum(sheet.height * sheet.width for sheet in sheets.values())
    text = sum(sheet.text for sheet in sheets.values())
    _require(path, cells, limits.WORKBOOK_CELLS, "spans {:,} cells up to its last rows and columns")
    _require(path, text, limits.WORKBOOK_BYTES, "holds {:,} bytes of text")
    limits.require_memory(f"reading {path.name}", _BYTES_A_CELL * cells + text)
    return sheets


def _require(path: Path, size: int, limit: int, what: str) -> None:
    if size > limit:
        cure = "save the table alone, as CSV"
        raise InputError(f"{path.name} {what.format(size)}, and the limit is {limit:,}: {cure}")


def _xlsx(parts: dict[str, bytes]) -> dict[str, SheetMarkup]:
    shared = b"".join(xml for name, xml in parts.items() if "sharedstrings" in name)
    lengths = np.diff([*(text.start() for text in _SHARED_TEXT.finditer(shared)), len(shared)])
    main = next((name for name in parts if re.fullmatch(r"(.*/)?workbook\w*\.xml", name)), "")
    folder, file = posixpath.split(main)
    links = ElementTree.fromstring(parts[posixpath.join(folder, "_rels", f"{file}.rels")])
    targets = {link.get("Id"): posixpath.join("/", folder, link.attrib["Target"]) for link in links}
    # A library that cannot calculate stores 0 for each result, and asks for this.
    is_stale = bool(re.search(rb"""fullCalcOnLoad=["'][1t]""", parts[main]))
    sheets = {}
    for sheet in ElementTree.fromstring(parts[main]).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        xml = parts.get(posixpath.normpath(targets.get(link, "")).lstrip("/").lower(), b"")
        sheets[sheet.attrib["name"]] = _xlsx_sheet(xml, lengths, is_stale)
    return sheets


def _xlsx_sheet(xml: bytes, lengths: np.ndarray, is_stale: bool) -> SheetMarkup:
    sheet, letters = SheetMarkup(), set()
    for cell in _FILLED.finditer(xml):
        letters.add(cell[1])
        sheet.height = max(sheet.height, int(cell[2]))
    sheet.width = max(map(_column_number, letters), default=0)
    if lengths.max(initial=0) * xml.count(b"v>") > limits.WORKBOOK_BYTES:
        uses = np.fromiter((int(found[1]) for found in _USE_OF_TEXT.finditer(xml)), np.int64)
        sheet.text = int(lengths.take(uses, mode="clip").sum())
    sheet.hidden = [int(row) - 1 for row in _HIDDEN.findall(xml)] if b"hidden=" in xml else []
    formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >/]", xml) else []
    calculated = {column for column, _, _, value in formulas if value not in (b"", b"0")}
    for column, row, attributes, value in formulas:
        is_absent = not value and b"str" not in attributes  # as text, "" is a result
        if is_absent or (is_stale and value == b"0" and column not in calculated):
            sheet.uncalculated.append((int(row) - 1, _column_number(column) - 1))
    return sheet


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _ods(xml: bytes) -> dict[str, SheetMarkup]:
    """Equal rows and cells are written once, with a count of repeats."""
    sheet = SheetMarkup()
    sheets = {"": sheet}
    row = column = rows = copies = begin = 0
    for tag in _ODS_TAG.finditer(xml):
        sheet.text += max(copies - 1, 0) * (tag.start() - begin)
        kind, attributes, copies, begin = tag[1], tag[2] or b"", 0, tag.end()
        repeats = _count(rb"(?:rows|columns)-repeated", attributes)
        if kind == b"table":
            name = re.search(rb"""table:name=(["'])(.*?)\1""", attributes)
            sheet = sheets.setdefault(
                html.unescape(name[2].decode()) if name else "", SheetMarkup()
            )
            row = 0
        elif kind == b"table-row":
            row, column, rows = row + repeats, 0, repeats
            if re.search(rb"""visibility=["'](collapse|filter)""", attributes):
                sheet.hidden += range(row - rows, row)[: limits.WORKBOOK_ROWS - len(sheet.hidden)]
        else:
            here, column = (row - rows, column), column + repeats
            if b"value" in attributes or b"formula" in attributes:
                sheet.height, sheet.width = max(sheet.height, row), max(sheet.width, column)
                copies = rows * repeats
            is_empty = attributes.endswith(b"/") or xml.startswith(b"</", begin)
            if b"formula=" in attributes and b"value-type" not in attributes and is_empty:
                sheet.uncalculated.append(here)
            if (spanned := _count(b"rows-spanned", attributes)) > 1:
                sheet.merged.append((here, (here[0] + spanned - 1, here[1])))
    sheet.text += max(copies - 1, 0) * (len(xml) - begin)
    return sheets


def _count(name: bytes, attributes: bytes) -> int:
    found = b"number-" in attributes and re.search(name + rb"""=["'](\d{1,18})""", attributes)
    return int(found[1]) if found else 1
