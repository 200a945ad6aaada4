"""Dates and times as sheets save them. A column has one order of day, month and year.

Arrow splits off the time of day. What is left of each distinct day is reduced to its numbers and
its month's name, and `strptime` reads those strictly.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.files import values
from bayes_ucbvi.files.sheet import Column, Floats

DAY = 86_400  # seconds

# Formats of a date's numbers and words with single spaces. M marks a named month.
_ANY_ORDER = (
    *("%Y %m %d", "%d M%m %Y", "M%m %d %Y", "%Y M%m %d", "M%m %d %y", "%Y %m", "%m %Y"),
    *("M%m %Y", "%Y M%m", "%G w %V %u", "w %V %G %u", "q %m %Y", "%Y q %m", "q %m %y", "%y q %m"),
)
_BY_ORDER = {
    "day-first": ("%d %m %Y", "%d %m %y", "%d M%m %y"),
    "month-first": ("%m %d %Y", "%m %d %y", "%d M%m %y"),
    "year-first": ("%y %m %d", "%y M%m %d"),
}
_SHORT_MONTHS = ("M%m %y", "%m %y"), ("%y M%m", "%y %m")
ORDERS = tuple(_BY_ORDER)
# How months begin and end in English, German, French, Spanish, Portuguese, Italian and Dutch.
_MONTHS = (
    *("jan|ene|gen", "feb|fev", "mar|mrz|maa|mrt", "apr|avr|abr", "ma[yigj]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|aou|ago", "sep|set", "o[ckut]t", "nov", "de[cz]|dic"),
)
_MONTH_ENDING = r".{3,4}|.*(ar[iyt]?|ie?r|[hizt]o|rco|[eib]ro|ch|ile?|gno|llet|st(us)?|ber|bre)"
_WEEKDAYS = "mon", "tue", "wed", "thu", "fri", "sat", "sun"
_MORNING, _AFTERNOON = r"\d\W*a\W*m\b|vorm|上午|午前|오전", r"\d\W*p\W*m\b|nachm|下午|午後|오후"
_CLOCK = (
    r"(?is)^(?P<day>.*?)(?:(?:^|[^\d:+-])(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)?"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d*)?)?)?(?:[^\d+-]{0,5}(?P<sign>[+-]) ?(?P<hours>\d\d?)"
    r":?(?P<minutes>\d\d)?(?:[^\d/.-]|$))?(?P<rest>\D[^:]*)?)?$"
)
# After a whole date, a time of day may have other separators than colons, or none.
_ODD_CLOCK = (
    r"(?i)^(\d{8}|\d{1,4}(?:[-/.:]\d\d?[-/.:]|[- /]?[a-z]{3}[- /]?)\d{1,4})[ T_:-]([0-2]?\d)"
    r"(?:[.:h-]?(\d\d)(?:[.:-]?(\d\d)(?:([.,]\d+))?)?)?([^\d/.]|$)"
)
_YEAR, _WEEK = r"((?:19|20|21)\d\d)", r"(0[1-9]|[1-4]\d|5[0-3])"
_MONTH, _DAY = r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# The first pattern that all of a column's cells fit is rewritten. A number loses its leading zero.
_SHORTHANDS = {
    rf"{_YEAR}{_MONTH}{_DAY}": r"\1-\2-\3",
    rf"{_YEAR}{_MONTH}{_DAY}[T _-]?([0-2]\d):?([0-5]\d)?:?([0-5]\d)?Z?": r"\1-\2-\3 \4:\5:\6",
    rf"([1-9]|[0-3]\d){_DAY}{_YEAR}": r"\1-\2-\3",
    rf"{_YEAR}[.T]?([1-4])": r"\1 Q\2",
    rf"{_YEAR}(?:[-/.]?{_MONTH}|\.([1-9]))": r"\1-\2\3",
    rf"{_YEAR}[-/.]?{_WEEK}": r"\1-W\2",
    rf"(0?[1-9]|1[0-2])[-/.]?{_YEAR}": r"\1-\2",
    rf"{_WEEK}[-/.]{_YEAR}": r"\2-W\1",
    rf"(\d\d){_DAY}(\d\d)|([1-9]){_DAY}(\d\d)": r"\1\4-\2\5-\3\6",
    rf"(1[5-9]|2\d){_MONTH}": r"20\1-\2",
}
_SERIAL = r"[2-5]\d{4}([.,]\d+)?"  # a spreadsheet's date that lost its format
_DATE_TITLE = re.compile("(?i)dat[eau]|day|week|month|quarter|time|when|period|fecha")
_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL_ZERO = date(1899, 12, 30).toordinal() - _EPOCH
_CURE = "give --dates day-first, month-first or year-first (dates= in Python)"


class Moments(NamedTuple):
    """For each of a column's `texts`: seconds from 1970, or a plain number. NaN if neither."""

    values: Floats  # instants, which order rows
    are_dates: bool
    local: Floats  # as the clock on the wall showed them, for days, weeks and months


def moments(column: Column, order: str | None) -> Moments:
    """Read dates or counts. `order` is one of `ORDERS`, for dates that do not settle it."""
    import pyarrow.compute as pc

    if order is not None:
        checks.choice("dates", order, ORDERS)
    blank = column.matches(f"^$|{values.ERROR_CELL}")
    texts = _expanded(column, blank)
    if texts is None and (counts := _counts(column, blank)) is not None:
        return Moments(counts, False, counts)
    texts = column.trimmed if texts is None else texts
    if not pc.any(pc.match_substring_regex(texts, r"\d[ T]\d\d?:")).as_py():
        texts = pc.replace_substring_regex(texts, _ODD_CLOCK, r"\1 \2:\3:\4\5\6")
    field = pc.extract_regex(texts, _CLOCK).field

    def number(name: str) -> Floats:
        digits = pc.utf8_lpad(pc.replace_substring(field(name), ",", "."), 1, "0")
        return np.asarray(digits.cast("float64"))

    parts = field("day").cast("string"), field("rest").cast("string")
    days = pc.binary_join_element_wise(*parts, " ").dictionary_encode()
    codes = days.indices.to_numpy()
    hour, afternoon = number("hour"), column.matches(_AFTERNOON)
    hour = np.where(afternoon | column.matches(_MORNING), hour % 12 + 12 * afternoon, hour)
    local = DAY * _days(column, days.dictionary.to_pylist(), codes, order)[codes]
    local += 3600 * hour + 60 * number("minute") + number("second")
    offset = 3600 * number("hours") + 60 * number("minutes")
    offset *= np.where(np.asarray(pc.equal(field("sign"), "-")), -1, 1)
    is_span = np.ptp(offset) > 3600 and not column.matches(r"\+|:\d\d:").any()  # as 06:00-14:00
    return Moments(local if is_span else local - offset, True, local)


def looks_like_date(text: str) -> bool:
    """Tell whether one cell could be a date, in any order of day, month and year."""
    tokens = _tokens(re.sub(r"[ T,]+\d\d?:\d\d.*", "", text))
    formats = sum(_BY_ORDER.values(), (*_ANY_ORDER, "M%m %y"))
    return not values.is_number(text) and bool(np.isfinite(_parsed([tokens], formats)))


def _expanded(column: Column, blank: NDArray[np.bool_]) -> Any:
    """Return the cells written out, if all are dates such as 20240131. As numbers, they jump."""
    import pyarrow.compute as pc

    texts = column.trimmed
    if column.matches(rf"^{_YEAR}\.0\d$").any():  # as a number, October is 2024.1
        texts = pc.replace_substring_regex(texts, rf"^{_YEAR}\.1$", r"\1.10")
    if not (column.matches("^.{6}").any() or re.search("(?i)month|quarter", column.title)):
        return None
    for pattern, written in () if _are_serial(column, blank) else _SHORTHANDS.items():
        if np.all(np.asarray(pc.match_substring_regex(texts, f"^(?:{pattern})$")) | blank):
            return pc.replace_substring_regex(texts, f"^(?:{pattern})$", written)
    return None


def _counts(column: Column, blank: NDArray[np.bool_]) -> Floats | None:
    """Return plain numbers, or those of `week 12` or `12 days`. None if the cells are dates."""
    sample = column.trimmed.take(np.flatnonzero(~blank)[:200]).to_pylist()
    words = r"([^\W\d][^\d\\]*?|#)\s*\d{1,15}|\d{1,15}( [a-z]+s)"
    if sample and (counted := re.fullmatch(words, sample[0], re.IGNORECASE)):
        before, after = counted.groups("")
        if (column.matches(rf"^\Q{before}\E\s*\d{{1,15}}{after}?$") | blank).all():
            found = np.array([float(re.sub(r"\D", "", text) or 0) for text in column.texts])
            return np.where(blank, np.nan, found)
    if _are_serial(column, blank) or 2 * sum(map(values.is_number, sample)) <= len(sample):
        return None
    if any(map(looks_like_date, sample)):
        return None
    unread = ~column.matches(r"^'?[-+]?\d([\d.,' ]*|[\d.,]*e[-+]?\d+)$")
    return np.where(unread, np.nan, values.distinct_numbers(column, skipped=unread))


def _are_serial(column: Column, blank: NDArray[np.bool_]) -> bool:
    return bool(_DATE_TITLE.search(column.title) and (column.matches(f"^{_SERIAL}$") | blank).all())


def _tokens(text: str) -> str:
    """Return a date's numbers and words as the formats have them. Weekdays and the like go."""
    text = unicodedata.normalize("NFKD", text[:100]).encode("ascii", "replace").decode().lower()
    text = re.sub(r"(?<=[a-z])\?|(?<=\d{4}-\d\d-\d\d)/.*", "", text)  # accents; a period's end
    text = re.sub(r"(\d+\D\d+\D\d+) (-|to|\?) \d.*", r"\1", text)
    text = re.sub(r"\b([1-4])q|q ?([1-4])\b", lambda n: f" q {3 * int(n[1] or n[2]) - 2} ", text)
    text = re.sub(r"\bw/[ce]\b|\bweek (of|ending|starting|commencing)", "", text)
    numbers, words = re.findall(r"\d+", text), re.findall(r"\d+|[a-z]+", text)
    words = ["w" if word in ("cw", "kw", "wk", "week") else word for word in words]
    if "w" in words or "q" in words:
        kept = [word for word in words if word in ("w", "q", *numbers)]
        return " ".join(kept) + " 1" * ("w" in words and len(numbers) == 2)
    if len(numbers) == 3 or set(words) <= {*numbers, "m", "p", "fy"}:
        return "" if re.search(r"(?<![\d:])\d\d?:", text) else " ".join(numbers)
    possible = [word for word in words if re.fullmatch(_MONTH_ENDING, word)]
    named = {w: m for w in possible for m, start in enumerate(_MONTHS, 1) if re.match(start, w)}
    month = next(reversed(named), None)  # "mar" before a date is a Tuesday
    kept = [f"M{named[w]}" if w == month else w for w in words if w in (month, *numbers)]
    return " ".join(kept) if month else ""


def _parsed(tokens: list[str], formats: tuple[str, ...]) -> Floats:
    """Return the days from 1970 by the first format that fits, or NaN."""
    days = np.full(len(tokens), np.nan)
    for place, text in enumerate(tokens):
        for form in (form for form in formats if form.count(" ") == text.count(" ")):
            with suppress(ValueError):
                days[place] = datetime.strptime(text, form).toordinal() - _EPOCH
                break
    return days


def _days(column: Column, texts: list[str], codes: NDArray[np.int32], order: str | None) -> Floats:
    """Return days from 1970. `codes` gives the place among `texts` of each of the column's own."""
    tokens = list(map(_tokens, texts))
    days = _parsed(tokens, _ANY_ORDER)
    tokens = [text if np.isnan(day) else "" for text, day in zip(tokens, days, strict=True)]
    for place, text in enumerate(texts):
        if re.fullmatch(_SERIAL, text := text.strip()):
            days[place] = _SERIAL_ZERO + round(float(text.replace(",", ".")) * DAY) / DAY
    days = np.fmax(days, _short_months(tokens))
    ways = {way: _parsed(tokens, formats) for way, formats in _BY_ORDER.items()}
    if np.isnan(list(ways.values())).all():
        return days
    first, *rivals = [order] if order else _fitting(ways, texts, tokens)
    for rival in rivals:
        if (differ := np.abs(ways[rival] - ways[first]) > 0).any():
            what = "year and day" if rival == "year-first" else "day and month"
            raise column.fault(differ[codes], f"is ambiguous, as {what} could swap: {_CURE}")
    swapped = np.isnan(ways[first]) & np.isfinite(np.fmax(ways["day-first"], ways["month-first"]))
    if swapped.any():
        rest = f"--dates {order}" if order else "other dates"
        raise column.fault(swapped[codes], f"has day and month the other way round from {rest}")
    return np.fmax(ways[first], _unswapped(column, days, ways[first], codes, order))


def _short_months(tokens: list[str]) -> Floats:
    """Return months such as Jan-24 or 01/24, unless the cells could be days with no year."""
    pairs = {text for text in tokens if text.count(" ") == 1}
    if len(pairs) > 12 or any("M" in text for text in pairs):
        for formats in _SHORT_MONTHS:
            gaps = np.diff(np.sort(months := _parsed(list(pairs), formats)))
            in_turn = len(gaps) < 2 or np.median(gaps) < 100
            if np.isfinite(months).all() and in_turn and gaps.sum() < 25 * 365:
                return _parsed(tokens, formats)
    return np.full(len(tokens), np.nan)


def _fitting(ways: dict[str, Floats], texts: list[str], tokens: list[str]) -> list[str]:
    """Return the orders that read the most dates, and agree with the most weekdays."""
    named = [re.search("|".join(_WEEKDAYS), text.lower()) for text in texts]
    weekday = np.array([_WEEKDAYS.index(found[0]) if found else -1 for found in named])
    score = {way: np.isfinite(d).sum() + ((d + 3) % 7 == weekday).sum() for way, d in ways.items()}
    others = max(score["day-first"], score["month-first"])
    if score["year-first"] > 0.9 * others > 0.8 * score["year-first"]:
        # In 24-01-31, the day is the end that runs through a month's days.
        ends = [re.fullmatch(r"(\d\d?) \w+ (\d{1,4})", text) for text in tokens]
        first, last = np.ptp(np.array([found.groups() for found in ends if found], int), axis=0)
        if last >= 20 and first <= 10:
            return ["year-first"]
        dashed = any(re.search(r"\d-\d\d-\d", text) for text in texts)
        in_doubt = not (first >= 20 and last <= 10) and (dashed or last > max(first, 10))
        score["year-first"] = others if in_doubt else 0
    return [way for way in ORDERS if score[way] == max(score.values())]


def _unswapped(
    column: Column, days: Floats, typed: Floats, codes: NDArray[np.int32], order: str | None
) -> Floats:
    """Undo a spreadsheet's half conversion of dates that were `typed` in another country's order.

    It leaves as text exactly those with a day past 12, and swaps day and month in all others.
    """
    known, typed = np.isfinite(days), typed[np.isfinite(typed)]
    converted, left = ([date.fromordinal(int(d) + _EPOCH) for d in x] for x in (days[known], typed))
    if any(day.day > 12 for day in converted) or any(day.day <= 12 for day in left):
        return days
    swapped = days.copy()
    swapped[known] += [(date(day.year, day.day, day.month) - day).days for day in converted]
    moved = known & (swapped != days)
    span, new_span = (np.ptp([*each[known], *typed]) for each in (days, swapped))
    if not moved.any() or span < new_span:
        return days
    if span == new_span and moved.sum() < 12 and order is None:
        cause = "may have day and month swapped, as the dates past the 12th were left as text"
        raise column.fault(moved[codes], f"{cause}: if so, {_CURE}, and if not, write all alike")
    return swapped
