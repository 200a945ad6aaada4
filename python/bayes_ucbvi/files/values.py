"""Numbers, steps and truth values as spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import warn
from bayes_ucbvi.files.sheet import Column, Sheet

_MARKS = {".": "point", ",": "comma"}
USUAL_MARK = {",": ".", ";": ","}  # by delimiter
_CURRENCY = re.compile(
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥₹₩₽₺₪₫₱฿₦]"
    r"|(?<![^\W\d])(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč)(?![^\W\d])"
)
_NUMERALS = {
    mark: re.compile(
        rf"(?P<whole>[1-9]\d{{0,2}}(?P<gap>[ '\u2019{gap}])\d{{3}}(?:(?P=gap)\d{{3}})*|\d*)"
        rf"(?:[{mark}](?P<part>\d*))?(?:[eE](?P<power>[+-]?\d{{1,4}}))? ?(?P<percent>%)?"
    )
    for mark, gap in (".,", ",.")
}
_ZERO_OR_ONE = re.compile(r"([01])[.,]0+(?:[eE]\+0+)?")
# A spreadsheet writes TRUE and FALSE in its own language.
_TRUTH = dict.fromkeys(
    ("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "vero", "waar"), True
) | dict.fromkeys(("", "0", "false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"), False)


def numbers(sheet: Sheet, *names: str) -> list[NDArray[np.float64]]:
    """The finite numbers in these columns, which share one decimal mark."""
    columns = [sheet.columns[name] for name in names]
    mark = _decimal_mark(columns)
    return [_numbers(column, mark)[column.codes] for column in columns]


def distinct_numbers(column: Column) -> NDArray[np.float64]:
    """The finite number that each of the column's `texts` spells."""
    return _numbers(column, _decimal_mark([column]))


def any_number(text: str) -> float:
    """One cell alone: with a decimal point if it can be read so, else with a comma, else NaN."""
    try:
        number = math.nan if "_" in text else float(text)
    except ValueError:
        number = _number(text, ".")
        number = _number(text, ",") if math.isnan(number) else number
    return number if math.isfinite(number) else math.nan


def is_number(text: str) -> bool:
    return not math.isnan(any_number(text))


def currency(column: Column) -> str:
    """The sign that the column's cells or its title carry, if any."""
    found = _CURRENCY.search(" ".join([*column.texts[:100], column.title]))
    return found[0] if found else ""


def steps(sheet: Sheet) -> tuple[NDArray[np.int32], int]:
    """The steps counted from 0, and the number that the file gives the first: 0 or 1."""
    column = sheet.columns["step"]
    given = _numbers(column, _decimal_mark([column]))
    if (bad := (given < 0) | (given != np.floor(given))).any():
        raise column.fault(bad, "is not a whole number from 0 up")
    first = int(given.min())
    if first > 1:
        raise column.fault(given == first, "is the lowest, but steps must start at 0 or 1")
    if given.max() - first >= limits.HORIZON:
        raise column.fault(given == given.max(), f"is past the limit of {limits.HORIZON:,} steps")
    present = np.unique(given)
    if len(skips := np.flatnonzero(np.diff(present) > 1)):
        before, after = present[skips[0] : skips[0] + 2]
        cause = f"is read as written, but no row has step {before + 1:.0f}: mend it if it is a slip"
        warn(str(column.fault(given == after, cause)))
    return (given - first).astype(np.int32)[column.codes], first


def truth(text: str) -> bool | None:
    """An empty cell is False. None for a text that is neither."""
    text = text.strip()
    if number := _ZERO_OR_ONE.fullmatch(text):
        return number[1] == "1"
    return _TRUTH.get(text.casefold())


def flags(column: Column) -> NDArray[np.bool_]:
    found = list(map(truth, column.texts))
    if None in found:
        raise column.fault(
            [flag is None for flag in found], "is not true or false, yes or no, or 1 or 0"
        )
    return np.take(np.array(found, np.bool_), column.codes)


def _decimal_mark(columns: Sequence[Column]) -> str:
    """The mark of the first number that can be read only one way, as 0,5 can and 1,250 cannot."""
    usual = USUAL_MARK.get(columns[0].delimiter)
    if usual == "." and all(column.plain_numbers is not None for column in columns):
        return usual
    everything = "".join("".join(column.texts) for column in columns)
    if all(mark == usual or mark not in everything for mark in _MARKS):
        return usual or "."
    doubt = None
    for column in columns:
        for text in column.texts:
            if "." in text or "," in text:
                readable = [mark for mark in _MARKS if not math.isnan(_number(text, mark))]
                if len(readable) == 1:
                    return readable[0]
                if readable and doubt is None and (usual is None or usual not in text):
                    doubt = column.fault(
                        [other == text for other in column.texts],
                        "is ambiguous, since its mark may set off decimals or thousands: "
                        "write it without the mark, or with one more decimal",
                    )
    if doubt is not None:
        raise doubt
    return usual or "."


def _numbers(column: Column, mark: str) -> NDArray[np.float64]:
    texts = column.texts
    if mark == "." and column.plain_numbers is not None:
        return column.plain_numbers
    if mark == "," and "." not in "".join(texts):
        plain = map(str.replace, texts, repeat(","), repeat("."))
        with suppress(ValueError):
            values = np.fromiter(map(float, plain), np.float64, len(texts))
            if np.isfinite(values).all():
                return values
    value_of = {text: _number(text, mark) for text in set(texts)}
    values = np.array([value_of[text] for text in texts])
    if (bad := ~np.isfinite(values)).any():
        text = texts[column.codes[bad[column.codes].argmax()]]
        if any(math.isfinite(_number(text, other)) for other in _MARKS):
            raise column.fault(bad, f"lacks the decimal {_MARKS[mark]} that other cells have")
        a_word = not re.fullmatch(r".*\d.*|[+-]?(nan|inf|infinity)", text, re.I | re.S)
        units = bad[column.codes[0]] and a_word and not bad.all()
        raise column.fault(
            bad, "is not a number" + ": if its row holds units, delete it" * bool(units)
        )
    return values


def _number(text: str, mark: str) -> float:
    """Reads -1,234.5, ($1,234.50), 12.5% and the like. NaN for anything else."""
    # NFKC makes every kind of space a plain one, but it would also turn 2² into 22.
    if any(unicodedata.category(character) == "No" for character in text):
        return math.nan
    text, signs = _CURRENCY.subn("", unicodedata.normalize("NFKC", text), count=1)
    text = text.strip()
    if signs and text == "-":  # zero, in the accounting format
        return 0
    if text.endswith("-"):  # as accounting programs export it
        text = f"-{text[:-1]}"
    in_brackets = text.startswith("(") and text.endswith(")")
    sign = "-" if in_brackets or text.startswith(("-", "\u2212")) else ""
    unsigned = text[1:-1] if in_brackets else text[1:] if sign else text.removeprefix("+")
    parts = _NUMERALS[mark].fullmatch(unsigned.strip())
    if parts is None or not (parts["whole"] or parts["part"]):
        return math.nan
    whole = parts["whole"].replace(parts["gap"] or "", "")
    power = int(parts["power"] or 0) - 2 * bool(parts["percent"])
    return float(f"{sign}{whole}.{parts['part'] or ''}e{power}")
