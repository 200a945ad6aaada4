"""Writing CSV tables in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable

from bayes_ucbvi.base.text import printable
from bayes_ucbvi.files.atomic import StrPath, atomic_write

# What a spreadsheet would run as a formula. Apostrophes in front count, so that escaping can be
# undone; a plain negative number is harmless.
_FORMULA = re.compile(r"'*(?!-[0-9]+(\.[0-9]+)?\Z)([\t\r]|\s*[=+\-@])")


def escape(text: str) -> str:
    """Spell out control characters, and put an apostrophe before what would run as a formula."""
    text = printable(text, keep="\t\r\n")
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    """Undo `escape`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(path: StrPath, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 CSV atomically. Pass numbers as numbers: only `str` cells are escaped."""
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(map(escape, header))
        writer.writerows([escape(c) if isinstance(c, str) else c for c in row] for row in rows)
        text.detach()
