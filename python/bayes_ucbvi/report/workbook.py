"""The advice as an `.xlsx` workbook, in which text is only ever text."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath, atomic_write
from bayes_ucbvi.report import wording
from bayes_ucbvi.report.findings import Findings, spelled

_MOST_ROWS = 1_048_575  # below a sheet's header


def write(findings: Findings, path: StrPath) -> None:
    import xlsxwriter

    layers = range(len(findings.advised))
    if (rows := len(layers) * len(findings.digits)) > _MOST_ROWS:
        raise InputError(f"the advice has {rows:,} rows, more than a sheet holds: write it as .csv")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        _table(book, "Advice", *findings.table(layers))
        _table(book, "Changes", *_changes(findings))
        _table(book, "Verdict", ["about", "finding"], _verdict(findings))
    with atomic_write(path) as file:
        file.write(content.getbuffer())


def _changes(findings: Findings) -> tuple[list[str], list[list[Any]]]:
    when = ["step"] if len(findings.advised) > 1 else []
    return [*when, *findings.columns, "now", "advice", "worth", "times tried"], [
        [
            *(change[name] for name in when),
            *change["state"].values(),
            spelled(change["from"]),
            spelled(change["shares"]),
            change["worth"],
            change["rows"],
        ]
        for change in findings.changes
    ]


def _verdict(findings: Findings) -> list[Sequence[Any]]:
    rows: list[Sequence[Any]] = [("verdict", wording.headline(findings))]
    rows += [("", line) for line in wording.details(findings)]
    if findings.judged is not None:
        rows += zip(("least gain", "greatest gain"), findings.judged.gain, strict=True)
    rows += [("warning", line) for line in findings.warnings]
    rows += [("assumption", line) for line in wording.assumptions(findings)]
    return [*rows, *findings.facts]


def _table(book: Any, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The library's plain `write` would make formulas and links of text."""
    sheet, widths = book.add_worksheet(name), [len(title) for title in header]
    bold = book.add_format({"bold": True, "bottom": 1})
    text = book.add_format({"num_format": "@", "valign": "top"})  # so that an edit keeps it text
    prose = book.add_format({"num_format": "@", "valign": "top", "text_wrap": True})
    figure = book.add_format({"num_format": "#,##0.00##"})
    for column, title in enumerate(header):
        sheet.write_string(0, column, title, bold)
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells):
            if isinstance(cell, int | float) and not isinstance(cell, bool):
                sheet.write_number(row, column, cell, figure if isinstance(cell, float) else None)
            elif cell is not None and (shown := str(cell)):
                sheet.write_string(row, column, shown, prose if len(shown) > 90 else text)
                widths[column] = max(widths[column], len(shown))
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(max(width, 9), 90) + 2)
    sheet.freeze_panes(1, 0)
