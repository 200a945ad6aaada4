"""Numbers, steps and truth values as spreadsheets write them. A column has one notation."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.files.sheet import Column, Floats, Sheet

DECIMALS = {"point": ".", "comma": ","}
USUAL_MARK = {",": ".", " ": ".", ";": ","}  # by delimiter
# As a spreadsheet shows it, in its own language.
ERROR_CELL = r"^(#(N/[AD]|NV|N/B|(?-i:[^a-z #]{3,}[!?]))|Err:\d+)$"

_SAMPLE = 2000  # distinct cells, from which to tell numbers from labels
_NO_NUMBER = r"^(|n/?a|n\.a\.|nan|<na>|null|\\N|missing|\?)$"
CODE = re.compile(r"0\d+|\d{16,}")  # such as 007, or an id too long for a float
_CURRENCY = re.compile(
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥₹₩₽₺₪₫₱฿₦]"
    r"|(?<![^\W\d])(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč)(?![^\W\d])"
)
_SAME_SIGN = {"EUR": "€", "USD": "$", "US$": "$", "GBP": "£", "JPY": "¥", "INR": "₹", "kr.": "kr"}
# Words around a number, but for those that change its size or its sign.
_UNIT = re.compile(r"(?P<before>[^\W\d]+\.?)?\s*[-+]?\d[\d.,' ]*?\s*(?P<after>[^\W\d][^\d\s]*)?")
_NO_UNIT = re.compile(
    r"(?i)([kmbte]|mm|mn|bn|mio|mrd|tsd|cr|dr|[千万億亿])(?![^\W\d]).*|k(eur|usd)"
)
_NUMERALS = {
    mark: re.compile(
        rf"(?P<whole>[1-9]\d{{0,2}}(?P<gap>[ '\u2019{gap}])"
        r"(?:(?:\d{3}(?P=gap))*|(?:\d\d(?P=gap))+)\d{3}|\d*)"
        rf"(?:[{mark}](?P<part>\d*))?(?:[eE](?P<power>[+-]?\d{{1,4}}))? ?(?P<percent>%)?"
    )
    for mark, gap in (".,", ",.")
}
# What shows the decimal mark: 0.125, 1234.5, 1.25, 1.2345, 1,234.5, 1,234,567.
_SHOWS_MARK = {
    mark: rf"(^|[^\d.,])0?[{mark}]\d|(\d{{4}}|\d[^\d{mark}]\d{{3}})[{mark}]\d"
    rf"|\d[{mark}](\d\d?([^\d.,]|$)|\d{{4}}|\d+e[-+\d]|-)|\d[{gap}]\d{{2,3}}[{gap}]\d{{3}}"
    for mark, gap in (".,", ",.")
}
_FRACTION = re.compile(r"(-)?(?:(\d{1,15}) )?(\d{1,15}) ?/ ?([1-9]\d{0,14})")
_DURATION = re.compile(
    r"(?:(-?\d{1,9}) days?,? \+?)?(-)?(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
)
_ZERO_OR_ONE = re.compile(r"([01])[.,]0+(?:[eE]\+0+)?")
# A spreadsheet writes TRUE and FALSE in its own language.
_TRUE = "1 true t yes y wahr vrai verdadero vero waar ja oui sí sì"
_FALSE = "0 false f no n falsch faux falso onwaar nein nee non"
_TRUTH = {"": False} | dict.fromkeys(_FALSE.split(), False) | dict.fromkeys(_TRUE.split(), True)


def numbers(sheet: Sheet, *names: str) -> list[Floats]:
    """Return the finite number in each entry of these columns. Durations are in hours."""
    columns = [sheet.columns[name] for name in names]
    return [distinct_numbers(column, columns)[column.codes] for column in columns]


def as_numbers(*columns: Column, insist: bool = False) -> Floats | None:
    """Return the columns' entries end to end, with NaN where missing, or None if they are labels.

    Among many numbers, a few words are slips, and are refused. With `insist`, any word is.
    Floating-point noise is removed, so that a computed 0.1 equals a typed one.
    """
    if not (insist or _hold_numbers(columns)):
        return None
    found = [distinct_numbers(column, columns, _missing(column)) for column in columns]
    scale = max(np.nanmax(np.abs(values), initial=0) for values in found)
    cleaned = (_without_noise(values, scale) for values in found)
    return np.concatenate([v[column.codes] for v, column in zip(cleaned, columns, strict=True)])


def missing(column: Column) -> NDArray[np.bool_]:
    """Return which entries are blank or errors. Among numbers, so are `n/a` and the like."""
    found = _missing(column)
    if found.any() and not _hold_numbers([column]):
        found = column.matches(f"^$|{ERROR_CELL}")
    return found.take(column.codes)


def distinct_numbers(
    column: Column, siblings: Sequence[Column] = (), skipped: NDArray[np.bool_] | None = None
) -> Floats:
    """Return the finite number that each of the column's `texts` spells, but for those `skipped`.

    The `siblings` settle the decimal mark where the column itself does not.
    """
    import pyarrow.compute as pc

    stored = column.stored
    values = np.full(len(column.distinct), np.nan) if stored is None else stored.copy()
    needed = np.ones(len(values), np.bool_) if skipped is None else ~skipped
    mark = "."
    if column.is_text and (unread := np.isnan(values) & needed).any():
        column = _without_unit(column, needed)
        mark = column.decimal or _decimal_mark(column, siblings)
        if mark == "." and column.plain_numbers is not None:
            return column.plain_numbers
        plain = unread & column.matches(rf"^[-+]?\d+([{mark}]\d*)?(e[-+]?\d+)?$")
        digits = column.trimmed.take(np.flatnonzero(plain))
        values[plain] = pc.replace_substring(digits, ",", ".").cast("float64")
        if (dressed := unread & ~plain).any():
            texts = column.trimmed.take(np.flatnonzero(dressed)).to_pylist()
            values[dressed] = [_quantity(text, mark) for text in texts]
            _require_one_unit(column, texts, values)
            if not np.isfinite(values).any() and all(t and truth(t) is not None for t in texts):
                values[dressed] = list(map(truth, texts))  # such as whether a customer bought
    if (bad := ~np.isfinite(values) & needed).any():
        text = column.texts[column.codes[bad[column.codes].argmax()]]
        if is_number(text):
            name = "point" if mark == "." else "comma"
            raise column.fault(bad, f"lacks the decimal {name} that other cells have")
        raise column.fault(bad, "is not a number")
    return values


def any_number(text: str) -> float:
    """Read one cell alone: with a decimal point if it can be, else with a comma, else as NaN."""
    try:
        number = math.nan if "_" in text else float(text)
    except ValueError:
        number = _number(text, ".")
        number = _number(text, ",") if math.isnan(number) else number
    return number if math.isfinite(number) else math.nan


def is_number(text: str) -> bool:
    return not math.isnan(any_number(text))


def currency(column: Column) -> str:
    """Return the sign that the column's cells or its title carry, if any."""
    found = _CURRENCY.search(" ".join([*map(str, column.distinct[:100].to_pylist()), column.title]))
    return found[0] if found else ""


def steps(sheet: Sheet) -> tuple[NDArray[np.int32], int]:
    """Return the steps counted from 0, and the number that the file gives the first: 0 or 1.

    Evenly spaced steps, such as the minutes 0, 5 and 10, follow one another.
    """
    column = sheet.columns["step"]
    given = distinct_numbers(column)
    if (bad := (given < 0) | (given != np.floor(given))).any():
        raise column.fault(bad, "is not a whole number from 0 up")
    first = int(given.min())
    if first > 1:
        raise column.fault(given == first, "is the lowest, but steps must start at 0 or 1")
    present, places = np.unique(given, return_inverse=True)
    gaps = np.diff(present)
    if len(gaps) > 1 and np.ptp(gaps) == 0:
        given = first + places.astype(float)
    elif (gaps > 1).any():
        before, after = present[gaps.argmax() :][:2]
        slip = column.fault(given == after, f"may be a slip, as no row has step {before + 1:.0f}")
        if gaps.sum() > 2 * len(present):  # as written, it would stretch every episode
            raise InputError(f"{slip}: number the steps with no gaps")
        warn(str(slip))
    if given.max() - first >= limits.HORIZON:
        raise column.fault(given == given.max(), f"is past the limit of {limits.HORIZON:,} steps")
    return (given - first).astype(np.int32)[column.codes], first


def truth(text: str) -> bool | None:
    """Return True, False or, for any other text, None. An empty cell is False."""
    text = text.strip()
    if number := _ZERO_OR_ONE.fullmatch(text):
        return number[1] == "1"
    return _TRUTH.get(text.casefold())


def flags(column: Column) -> NDArray[np.bool_]:
    """Return each entry as true or false."""
    found = list(map(truth, column.texts))
    if None in found:
        odd = [flag is None for flag in found]
        raise column.fault(odd, "is not true or false, yes or no, or 1 or 0")
    return np.take(np.array(found, np.bool_), column.codes)


def _missing(column: Column) -> NDArray[np.bool_]:
    if column.stored is not None and not column.is_text:
        return np.isnan(column.stored)
    if column.plain_numbers is not None:
        return np.zeros(len(column.distinct), np.bool_)
    none = "|^none$" * (len(column.distinct) > 12)  # among a few levels, it is a level
    return column.matches(f"{_NO_NUMBER}|{ERROR_CELL}{none}")


def _hold_numbers(columns: Sequence[Column]) -> bool:
    sample: list[str] = []
    for column in columns:
        known = column.distinct.take(np.flatnonzero(~_missing(column))[:_SAMPLE])
        sample += (str(cell).strip() for cell in known.to_pylist())
    timed = len(sample) > 30 and all(map(_DURATION.fullmatch, sample))  # a few are shifts' names
    words = 0 if timed else sum(not is_number(text) for text in sample)
    return bool(sample) and words <= len(sample) / 30 and not any(map(CODE.fullmatch, sample))


def _without_unit(column: Column, needed: NDArray[np.bool_]) -> Column:
    """Return the column without a unit, such as kWh, that all its cells but zeros have."""
    import pyarrow.compute as pc

    if column.plain_numbers is not None or not (needed := needed & column.matches("[1-9]")).any():
        return column
    text = column.trimmed[needed.argmax()].as_py()
    found = None if len(text) > 60 or is_number(text) else _UNIT.fullmatch(text)
    if not found or _NO_UNIT.fullmatch(unit := found["after"] or found["before"] or "k"):
        return column
    pattern = rf"^(.*[\d\s])\Q{unit}\E$" if found["after"] else rf"^\Q{unit}\E([-+\d\s].*)$"
    if not column.matches(pattern)[needed].all():
        return column
    return replace(column, distinct=pc.replace_substring_regex(column.trimmed, pattern, r"\1"))


def _without_noise(values: Floats, scale: float) -> Floats:
    """Round what is within rounding error of a number of 10 digits, on the column's scale."""
    if not 1e-12 < scale < 1e9:
        return values + 0.0
    rounded = values.round(9 - math.floor(math.log10(scale)))
    power = 10 ** (11 - np.floor(np.log10(np.abs(values).clip(1e-11, 1e9))))
    typed = np.round(values * power) / power == values  # it has at most 12 digits of its own
    noisy = ~typed & (np.abs(values - rounded) < 1e-12 * scale)
    return np.where(noisy, rounded, values) + 0.0


def _decimal_mark(column: Column, siblings: Sequence[Column]) -> str:
    """Return the mark that numbers such as 0,5 show. If all are like 1,250, context must agree."""
    for witness in column, *siblings:
        if witness.is_text:
            typed = np.isfinite(witness.stored) if witness.stored is not None else np.False_
            shown = {m: (witness.matches(_SHOWS_MARK[m]) & ~typed).sum() for m in ".,"}
            if any(shown.values()):
                return max(shown, key=shown.__getitem__)
    unsure = column.matches(r"\d[.,]\d{3}")
    unsure &= True if column.stored is None else np.isnan(column.stored)
    if not unsure.any():
        return "."
    seen = {mark for mark in ".," if (column.matches(rf"\d[{mark}]\d") & unsure).any()}
    usual = USUAL_MARK.get(column.delimiter)
    is_money = bool(_CURRENCY.search(column.texts[unsure.argmax()]))
    hundreds = column.matches(r"^\D*\d{3}\D*$").any()
    # No format writes both 1.500 and 600 unless the mark sets off thousands.
    grouped = hundreds and column.matches(r"\d[.,]\d\d0(\D|$)").any()
    if len(seen) == 1 and grouped and (is_money or usual not in seen):
        return "," if "." in seen else "."
    if usual in seen and not grouped and not (is_money and hundreds):
        return str(usual)
    raise column.fault(
        unsure,
        "is ambiguous, since its mark may set off decimals or thousands: "
        "give --decimal point or --decimal comma (decimal= in Python)",
    )


def _require_one_unit(column: Column, dressed: Sequence[str], values: Floats) -> None:
    signs = {_SAME_SIGN.get(m[0], m[0]) for m in map(_CURRENCY.search, dressed) if m}
    if len(signs) > 1:
        odd = column.matches(re.escape(max(signs, key=len)))
        raise column.fault(odd, f"is among several currencies, {', '.join(sorted(signs))}: use one")
    if (timed := column.matches(r"\d:\d\d")).any() and np.isfinite(values[timed]).all():
        if (bare := ~timed & (np.abs(values) > 0)).any():
            raise column.fault(bare, "has no unit, among durations: write it as h:mm:ss")
        if (brief := timed & ~column.matches(r":\d\d:")).any() and (timed & ~brief).any():
            raise column.fault(brief, "may be hours or minutes: write it as h:mm:ss")


def _quantity(text: str, mark: str) -> float:
    """Read a number, a fraction such as 1/3, or a duration such as 1:30:00 in hours."""
    if found := _FRACTION.fullmatch(text):
        return (-1 if found[1] else 1) * (int(found[2] or 0) + int(found[3]) / int(found[4]))
    if found := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in found.group(1, 3, 4, 5))
        return 24 * days + (-1 if found[2] else 1) * (3600 * hours + 60 * minutes + seconds) / 3600
    return _number(text, mark)


def _number(text: str, mark: str) -> float:
    """Read -1,234.5, ($1,234.50), 12.5% and the like. NaN for anything else."""
    # NFKC makes every kind of space a plain one, but it would also turn 2² into 22.
    if not text.isascii() and "No" in map(unicodedata.category, text):
        return math.nan
    text, signs = _CURRENCY.subn("", unicodedata.normalize("NFKC", text), count=1)
    text = text.strip(' \t\r\n\u200e\u200f="').removeprefix("'")
    text = re.sub(rf"(?<=\d)[{mark}][-\u2013\u2014]+$", "", text)  # 700,- has no cents
    if signs and text == "-":  # zero, in the accounting format
        return 0
    if text.endswith("-"):  # as accounting programs export it
        text = f"-{text[:-1]}"
    in_brackets = text.startswith("(") and text.endswith(")")
    sign = "-" if in_brackets or text.startswith(("-", "\u2212", "\u2013")) else ""
    unsigned = text[1:-1] if in_brackets else text[1:] if sign else text.removeprefix("+")
    parts = _NUMERALS[mark].fullmatch(unsigned.strip())
    if parts is None or not (parts["whole"] or parts["part"]):
        return math.nan
    whole = parts["whole"].replace(parts["gap"] or "", "")
    power = int(parts["power"] or 0) - 2 * bool(parts["percent"])
    return float(f"{sign}{whole}.{parts['part'] or ''}e{power}")
