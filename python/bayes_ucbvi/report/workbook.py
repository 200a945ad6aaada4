"""The advice as an `.xlsx` workbook, in which text is only ever text."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.text import printable
from bayes_ucbvi.files.atomic import StrPath, atomic_write
from bayes_ucbvi.report import wording
from bayes_ucbvi.report.findings import Findings

_MOST_ROWS = 1_048_575  # below a sheet's header


def write(findings: Findings, path: StrPath) -> None:
    """Write the advice for each state, the changes and the verdict, a sheet each."""
    layers = range(len(findings.table.advised))
    sheets = {
        "Advice": findings.state_rows(layers),
        "Changes": findings.change_rows(),
        "Verdict": (["about", "finding"], _verdict(findings)),
    }
    write_sheets(path, sheets, len(layers) * len(findings.table.digits))


def write_sheets(path: StrPath, sheets: Mapping[str, Any], rows: int) -> None:
    """Write each sheet's header and rows. `rows` is the most that one of them has."""
    import xlsxwriter

    if rows > _MOST_ROWS:
        raise InputError(f"the advice has {rows:,} rows, more than a sheet holds: write it as .csv")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        for name, table in sheets.items():
            _table(book, name, *table)
    with atomic_write(path) as file:
        file.write(content.getbuffer())


def _verdict(findings: Findings) -> list[Sequence[Any]]:
    change = findings.change
    rows: list[Sequence[Any]] = [("verdict", wording.headline(findings))]
    rows += [("", line) for line in [*wording.details(findings), wording.sensitivity(findings)]]
    if change is not None:
        low, high = change.gain
        figures = {"estimate": change.estimate, "least gain": low, "greatest gain": high}
        rows += [(name, float(x)) for name, x in figures.items() if math.isfinite(x)]
        rows += [("reason", line) for line in change.reasons]
    rows += [("rule", line) for line in findings.rule]
    rows += [("limit", ": ".join(row)) for row in wording.limits(findings)[1]]
    rows += [(f"check of {name}", ": ".join(found)) for name, *found in wording.checks(findings)]
    rows += [("warning", line) for line in findings.warnings]
    rows += [("assumption", line) for line in wording.assumptions(findings)]
    return [*(row for row in rows if row[1] != ""), *findings.facts]


def _table(book: Any, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The library's plain `write` would make formulas and links of text."""
    sheet, widths = book.add_worksheet(name), [len(title) for title in header]
    bold = book.add_format({"bold": True, "bottom": 1})
    text = book.add_format({"num_format": "@", "valign": "top"})  # so that an edit keeps it text
    prose = book.add_format({"num_format": "@", "valign": "top", "text_wrap": True})
    figure = book.add_format({"num_format": "#,##0.00##"})
    for column, title in enumerate(header):
        sheet.write_string(0, column, printable(title), bold)
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells):
            if isinstance(cell, int | float) and not isinstance(cell, bool):
                sheet.write_number(row, column, cell, figure if isinstance(cell, float) else None)
            elif cell is not None and (shown := printable(str(cell))):
                sheet.write_string(row, column, shown, prose if len(shown) > 90 else text)
                widths[column] = max(widths[column], len(shown))
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(max(width, 9), 90) + 2)
    sheet.freeze_panes(1, 0)
