"""Reading one sheet of an `.xlsx` or `.ods` workbook."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import sheet
from bayes_ucbvi.files.cells import cell_text
from bayes_ucbvi.files.header import ROWS_SEARCHED, Header, Wanted
from bayes_ucbvi.files.workbook_size import require_room


def sheet_names(path: str) -> list[str]:
    with _opened(path) as book:
        return list(book.sheet_names)


def read_workbook(path: str, wanted: Wanted, name: str | None) -> sheet.Sheet:
    """With no `name`, the one sheet that has the columns. A hidden one only if no other does."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    has_merges = not path.lower().endswith(".ods")  # calamine reads none from OpenDocument
    with _opened(path) as book:
        about = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        names = [each.name for each in about]
        shown = {each.name for each in about if each.visible == SheetVisibleEnum.Visible}
        candidates: dict[str, list[Header]] = {}
        fitting: dict[str, Any] = {}
        for title in names if name is None else [_named(path, str(name), names)]:
            page = book.get_sheet_by_name(title, load_merged_cells=has_merges)
            head = enumerate(islice(_rows(page), ROWS_SEARCHED), 1)
            candidates[title] = [wanted.match(list(map(cell_text, r)), i) for i, r in head]
            if any(not wanted.missing(header) for header in candidates[title]):
                fitting[title] = page
        chosen = [title for title in fitting if title in shown] or list(fitting)
        if len(chosen) > 1:
            raise InputError(
                f"the sheets {', '.join(map(repr, chosen))} of {path} all have these columns: "
                "name one with --sheet or sheet="
            )
        title = chosen[0] if chosen else _nearest(path, candidates, wanted)
        where = path if len(names) == 1 else f"{path}, sheet {title!r}"
        header = wanted.best(where, candidates[title])
        below = islice(_rows(fitting[title], header.row if has_merges else None), header.row, None)
        return sheet.gathered(where, header, _batches(below), wanted)


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        require_room(path)
        with CalamineWorkbook.from_path(path) as book:
            yield book
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:
        damage = CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError
        # A panic in Rust arrives as a BaseException whose class cannot be imported.
        if not isinstance(error, damage) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{path} is damaged, has a password, or is not the workbook that its name says "
            f"({error}): open it, and save it again as .xlsx"
        ) from None


def _named(path: str, name: str, names: list[str]) -> str:
    for title in names:
        if title.strip().casefold() == name.strip().casefold():
            return title
    raise InputError(f"{path} has no sheet {name!r}: it has {', '.join(map(repr, names))}")


def _nearest(path: str, candidates: dict[str, list[Header]], wanted: Wanted) -> str:
    """The sheet to complain of: the one with the most of the columns, or else the most cells."""
    if not candidates:
        raise InputError(f"{path} has no sheet of cells")

    def fit(title: str) -> tuple[int, int]:
        rows = candidates[title]
        return max((row.first_choices for row in rows), default=0), sum(len(r.cells) for r in rows)

    return max(candidates, key=fit)


def _rows(page: Any, merged_from: int | None = None) -> Iterator[list[Any]]:
    """From the sheet's first row. Below `merged_from`, a cell merged downwards fills its rows."""
    if page.start is None:
        return
    spans = defaultdict(list)
    if merged_from is not None:
        for (top, left), (bottom, _) in page.merged_cell_ranges:
            if bottom > top >= merged_from and 0 <= left - page.start[1] < page.width:
                spans[top].append((left - page.start[1], bottom))
    held: list[tuple[int, int, Any]] = []
    for number, row in enumerate(page.iter_rows()):
        if held or number in spans:
            held = [span for span in held if span[1] >= number]
            held += [(place, bottom, row[place]) for place, bottom in spans.get(number, ())]
            for place, _, value in held:
                row[place] = value
        yield row


def _batches(rows: Iterator[list[Any]]) -> Iterator[list[tuple[str, ...]]]:
    for first in rows:
        batch = chain([first], islice(rows, sheet.BATCH - 1))
        yield [tuple(map(cell_text, cells)) for cells in zip(*batch, strict=True)]
