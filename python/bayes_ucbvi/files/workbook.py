"""Reading one sheet of an `.xlsx`, `.xls` or `.ods` workbook, with python-calamine."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.cells import cell_text, encode_objects
from bayes_ucbvi.files.header import ROWS_SEARCHED, Header, Wanted
from bayes_ucbvi.files.sheet import Sheet
from bayes_ucbvi.files.workbook_xml import SheetMarkup, scan

_UNCALCULATED = "#UNCALCULATED!"  # stands for a formula with no result, as an error cell would


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as (book, _):
        return list(book.sheet_names)


def read_workbook(path: Path, wanted: Wanted, name: str | None) -> Sheet:
    """With no `name`, read the one sheet that has the columns. A hidden one is the last choice."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    has_merges = path.suffix.lower() != ".ods"  # calamine reads none from OpenDocument
    with _opened(path) as (book, markups):
        about = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        names = [each.name for each in about]
        shown = {each.name for each in about if each.visible == SheetVisibleEnum.Visible}
        candidates: dict[str, list[Header]] = {}
        fitting: dict[str, Any] = {}
        for title in names if name is None else [_named(path.name, str(name), names)]:
            page = book.get_sheet_by_name(title, load_merged_cells=has_merges)
            head = [list(map(cell_text, row)) for row in _cells(page, ROWS_SEARCHED)]
            candidates[title] = list(wanted.candidates(head, ""))
            if any(not wanted.missing(header) for header in candidates[title]):
                fitting[title] = page
        filled = [title for title, page in fitting.items() if page.height > 1] or list(fitting)
        chosen = [title for title in filled if title in shown] or filled
        if len(chosen) > 1:
            raise InputError(
                f"the sheets {', '.join(map(repr, chosen))} of {path.name} all have these "
                "columns: name one with --sheet or sheet="
            )
        title = chosen[0] if chosen else _nearest(path.name, candidates)
        where = path.name if len(names) == 1 else f"{path.name}, sheet {title!r}"
        header = wanted.best(where, candidates[title])
        markup = markups.get(title, SheetMarkup())
        markup.merged += fitting[title].merged_cell_ranges if has_merges else []
        return _sheet(where, header, _cells(fitting[title]), markup, wanted)


def _cells(page: Any, rows: int | None = None) -> Any:
    """Return the sheet from A1 on, as objects. An error cell is its text, such as `#N/A`."""
    from python_calamine import CellError

    cells = np.array(page.to_python(False, rows, preserve_errors=True), object)
    for place, cell in enumerate(cells.flat):
        if type(cell) is CellError:
            cells.flat[place] = cell.value if cell.value.startswith("#") else "#VALUE!"
    return cells


def _sheet(where: str, header: Header, cells: Any, markup: SheetMarkup, wanted: Wanted) -> Sheet:
    for top, left in markup.uncalculated:
        cells[top : top + 1, left : left + 1] = _UNCALCULATED
    for (top, left), (bottom, _) in markup.merged:  # a cell merged downwards fills its rows
        if header.row <= top < len(cells):
            cells[top : bottom + 1, left : left + 1] = cells[top, left : left + 1]
    sheet = Sheet.of(where, wanted, header, map(encode_objects, cells[header.row :].T))
    if markup.uncalculated:  # a row of totals is not filled in, and is not used
        filled = ~np.any([sheet.columns[name].blank() for name in wanted.required], axis=0)
        for column in sheet.only(filled).columns.values() if wanted.required else ():
            if (found := column.marks(_UNCALCULATED.__eq__)).any():
                raise InputError(
                    f"{column.name} is a formula that was never calculated "
                    f"({column.where([int(found.argmax())])}): open the workbook in a spreadsheet "
                    "program, recalculate it, and save it"
                )
    return replace(sheet, hidden_rows=[row + 1 for row in markup.hidden])


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, SheetMarkup]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    damage = CalamineError, zipfile.BadZipFile, zlib.error, ParseError, EOFError, RuntimeError
    try:
        with path.open("rb") as file:
            markups = scan(path) if file.read(2) == b"PK" else {}
            file.seek(0)
            yield CalamineWorkbook.from_filelike(file), markups
    except (InputError, PermissionError):
        raise
    except BaseException as error:
        # A panic in Rust arrives as a BaseException whose class cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, (*damage, ValueError, LookupError, OSError))):
            raise
        raise InputError(
            f"{path.name} is damaged, has a password, or is not the workbook that its name says "
            f"({' '.join(str(error).split())}): open it, and save it again as .xlsx"
        ) from None


def _named(path: str, name: str, names: list[str]) -> str:
    for title in names:
        if title.strip().casefold() == name.strip().casefold():
            return title
    raise InputError(f"{path} has no sheet {name!r}: it has {', '.join(map(repr, names))}")


def _nearest(path: str, candidates: dict[str, list[Header]]) -> str:
    """Return the sheet to complain of: that with the most of the columns, or else of cells."""
    if not candidates:
        raise InputError(f"{path} has no sheet of cells")

    def fit(title: str) -> tuple[int, int]:
        rows = candidates[title]
        return max((row.first_choices for row in rows), default=0), sum(len(r.cells) for r in rows)

    return max(candidates, key=fit)
