"""Setting aside the rows of a log that record no decision: totals, and those with blank cells."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.files import values
from bayes_ucbvi.files.sheet import Column, Sheet
from bayes_ucbvi.logs.account import TOTALS, Account

Flags = NDArray[np.bool_]

_TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand|sub)[ -]?)?(?:total[es]?|sum(?:me|a|ma)?|somme|gesamt\w*|totaal|average)"
    r"\b.{0,40}|.{1,40} total\W*"
)
_SHEET_ERRORS = {"", "#n/a", "#nv", "#value!", "#div/0!", "#ref!"}
_NO_NUMBER = {*_SHEET_ERRORS, "na", "n/a", "n.a.", "nan", "null", "none", "missing", "?"}
_MANY = 0.1  # of the rows


def missing(column: Column) -> Flags:
    """Blank cells. Among numbers, also `n/a` and the like, which elsewhere may be labels."""
    if column.plain_numbers is not None:
        return np.zeros(len(column.codes), np.bool_)
    found = {
        place: text.strip().casefold()
        for place, text in enumerate(column.texts)
        if not text[-1:].isdigit() and text.strip().casefold() in _NO_NUMBER
    }
    marks = _SHEET_ERRORS
    if not marks.issuperset(found.values()):
        rest = [text for place, text in enumerate(column.texts[:2000]) if place not in found]
        if rest and all(map(values.is_number, rest)):
            marks = _NO_NUMBER - ({"none"} if len(rest) < 12 else set())
    flags = np.zeros(len(column.texts), np.bool_)
    flags[[place for place, text in found.items() if text in marks]] = True
    return flags.take(column.codes)


def without_totals(sheet: Sheet, account: Account) -> Sheet:
    """A row of totals says so in a cell and has another blank, or stands last with no like row."""
    texts = [c for role, c in sheet.columns.items() if role not in ("reward", "cost")]
    blank = np.any([c.blank() for c in texts if c is not sheet.columns.get("terminated")], axis=0)
    idle = sheet.columns["action"].blank()
    totals = np.zeros_like(blank)
    for column in texts:
        if blank.any():
            totals[blank] |= column.only(blank).marks(_TOTAL.fullmatch) & idle[blank]
        last = column.codes[-1]
        if _TOTAL.fullmatch(column.texts[last]) and np.count_nonzero(column.codes == last) == 1:
            totals[-1] |= blank[-1] or values.is_number(column.texts[column.codes[0]])
    account.note(TOTALS, totals, sheet.any_column)
    return only(sheet, ~totals)


def without_blanks(sheet: Sheet, roles: Sequence[str], account: Account) -> Sheet:
    """Without the rows that lack one of these columns."""
    return only(sheet, ~blanks(sheet, roles, account))


def blanks(
    sheet: Sheet, roles: Sequence[str], account: Account, among: Flags | bool = True
) -> Flags:
    """Which rows lack one of these columns. They are entered in the account."""
    lacking = np.zeros(len(sheet.any_column.rows), np.bool_)
    for column in (sheet.columns[role] for role in roles):
        new = missing(column) & ~lacking & among
        account.note(f"with no {column.name}", new, column)
        if new.sum() > max(_MANY * len(new), 2):
            warn(
                f"{column.name} is blank in {new.mean():.0%} of the rows, which are left out: if a "
                "blank means nothing done, 0 or the same as above, write that in "
                f"({column.where([int(new.argmax())])})"
            )
        lacking |= new
    return lacking


def only(sheet: Sheet, kept: Flags) -> Sheet:
    if not kept.any():
        raise InputError(f"{sheet.any_column.path} has no row that is filled in")
    return sheet.only(kept)
