"""Setting aside the rows of a table that record no decision: totals, notes and strays."""

import re

import numpy as np

from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.arrays import Flags
from bayes_ucbvi.files import values
from bayes_ucbvi.files.sheet import Sheet
from bayes_ucbvi.logs.records import RowAccount
from bayes_ucbvi.logs.roles import LogSheet

_TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand|sub)[ -]?)?(?:total[es]?|sum(?:me|a|ma)?|somme|gesamt\w*|totaal|average)"
    r"\b.{0,40}|.{1,40} total\W*"
)
_PLACING = "unit", "episode", "time", "step"
MANY_BLANKS, TOO_MANY_BLANKS = 0.1, 1 / 3  # of the rows: for a warning, and for no verdict


def placeable(found: LogSheet, account: RowAccount, strict: bool) -> Sheet:
    """Return the sheet without its totals and, unless `strict`, rows that lack a unit or a time."""
    sheet, rows = found.sheet, found.sheet.any_column.rows
    dropped = _totals(found)
    account.leave_out("of totals or notes", dropped, rows)
    for column in (sheet.columns[key] for key in found.of_kind(*_PLACING) if not strict):
        blank = values.missing(column) & ~dropped
        account.leave_out(f"with no {column.name}", blank, rows)
        if blank.sum() > max(MANY_BLANKS * len(blank), 2):
            message = many_blanks(column.name, blank, column.where([int(blank.argmax())]))
            if blank.mean() > TOO_MANY_BLANKS:
                raise InputError(message)
            warn(message)
        dropped |= blank
    if dropped.all():
        raise InputError(f"{sheet.any_column.path} has no row that is filled in")
    return sheet.only(~dropped)


def many_blanks(title: str, blank: Flags, where: str) -> str:
    """Return the message for a column that is often blank."""
    return (
        f"{title} is blank in {blank.mean():.0%} of the rows, which are no use: if a blank means "
        f"nothing done, 0 or the same as above, write that in, and else delete them ({where})"
    )


def _totals(found: LogSheet) -> Flags:
    """A row of totals has no action, and says so in a cell or has no state and no time."""
    columns = found.sheet.columns
    idle = columns["action"].blank()
    totals = np.zeros_like(idle)
    for column in (columns[key] for key in found.of_kind(*_PLACING, "state")):
        totals[idle] |= column.only(idle).marks(_TOTAL.fullmatch)
        first, last = (column.only(np.array([end])).texts[0] for end in (0, len(idle) - 1))
        totals[-1] |= bool(_TOTAL.fullmatch(last)) and values.is_number(first)
    if states := found.of_kind("state"):
        totals |= idle & np.all([columns[key].blank() for key in states], axis=0)
    if "time" in columns:  # totals in any language
        times = columns["time"].only(idle)
        totals[idle] |= times.marks(lambda text: not any(map(str.isdigit, text)))
    return totals
