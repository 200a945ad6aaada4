"""Dates and times as sheets save them. A column has one order of day, month and year."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.files import values
from bayes_ucbvi.files.sheet import Column

Floats = NDArray[np.float64]

ORDERS = "day-first", "month-first", "year-first"
DAY = 86_400  # seconds

# Formats for `strptime`, of a date's numbers and words with single spaces. M marks a named month.
_ANY_ORDER = (
    *("%Y %m %d", "%d M%m %Y", "M%m %d %Y", "%Y M%m %d", "M%m %d %y"),
    *("%Y %m", "%m %Y", "M%m %Y", "%Y M%m", "M%m %y", "%G w %V %u", "w %V %G %u"),
)
_FORMATS = {
    "day-first": ("%d %m %Y", "%d %m %y", "%d M%m %y"),
    "month-first": ("%m %d %Y", "%m %d %y", "%d M%m %y"),
    "year-first": ("%y %m %d", "%y M%m %d"),
}
# How months begin in English, German, French, Spanish, Italian and Dutch.
_MONTHS = (
    *("jan|ene|gen", "feb|fev", "mar|mrz|maa|mrt", "apr|avr|abr", "may|mai|mag|mei"),
    *(
        "jun|juin|giu",
        "jul|juil|lug",
        "aug|aou|ago",
        "sep|set",
        "oct|okt|ott",
        "nov",
        "dec|dez|dic",
    ),
)
_MONTH_ENDING = re.compile(
    r".{3,4}|.*(ar[iyt]?|ie?r|ero|io|ch|[zt]o|ile?|gno|llet|st(us)?|ber|bre)"
)
_WEEKDAYS = "mon", "tue", "wed", "thu", "fri", "sat", "sun"
_CLOCK = (
    r"(?i)^'?(?P<day>.*?)(?:[ T,_]+(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?[ \x{a0}\x{202f}]?(?P<half>[ap]\.?m\.?)? ?[a-z]{0,4}"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?P<year> \d{4})?(?: [a-z]{3,4})?)?$"
)
_YEAR = r"((?:19|20|21)\d\d)"
_MONTH, _DAY = r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# Dates that look like numbers, and the same with separators. A number loses its leading zero.
_PACKED = {
    rf"{_YEAR}{_MONTH}{_DAY}": r"\1-\2-\3",
    rf"{_YEAR}{_MONTH}{_DAY}T?([01]\d|2[0-3])([0-5]\d)([0-5]\d)?": r"\1-\2-\3 \4:\5:\6",
    rf"{_YEAR}{_MONTH}{_DAY}([01]\d|2[0-3])": r"\1-\2-\3 \4:00",
    rf"([1-9]|[0-3]\d){_DAY}{_YEAR}": r"\1-\2-\3",
    rf"{_YEAR}\.?{_MONTH}": r"\1-\2",
    rf"{_YEAR}(0[1-9]|[1-4]\d|5[0-3])": r"\1-W\2",
    rf"(0?[1-9]|1[0-2])\.?{_YEAR}": r"\1-\2",
    rf"(\d\d?){_DAY}(\d\d)": r"\1-\2-\3",
}
_SERIAL = r"[2-5]\d{4}([.,]\d+)?"  # a spreadsheet's date that lost its format
_DATE_TITLE = re.compile("(?i)dat[eau]|day|week|month|time|when|period|fecha")
_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL_ZERO = date(1899, 12, 30).toordinal() - _EPOCH  # of a spreadsheet's count of days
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
    texts = _unpacked(column, blank)
    if texts is None and (counts := _counts(column, blank)) is not None:
        return Moments(counts, False, counts)
    texts = column.trimmed if texts is None else texts
    parts = pc.extract_regex(pc.replace_substring(texts, "\n", " "), _CLOCK)

    def number(name: str) -> Floats:
        digits = pc.utf8_lpad(pc.replace_substring(parts.field(name), ",", "."), 1, "0")
        return np.asarray(digits.cast("float64"))

    def has(name: str, start: str) -> NDArray[np.bool_]:
        return np.asarray(pc.starts_with(parts.field(name), start, ignore_case=True), np.bool_)

    day_texts = pc.binary_join_element_wise(
        *(parts.field(name).cast("string") for name in ("day", "year")), ""
    )
    encoded = day_texts.dictionary_encode()
    days, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    hour, afternoon = number("hour"), has("half", "p")
    hour = np.where(afternoon | has("half", "a"), hour % 12 + 12 * afternoon, hour)
    local = DAY * _days(column, days, codes, order)[codes]
    local += 3600 * hour + 60 * number("minute") + number("second")
    offset = (3600 * number("hours") + 60 * number("minutes")) * np.where(has("sign", "-"), -1, 1)
    return Moments(local - offset, True, local)


def looks_like_date(text: str) -> bool:
    """Tell whether one cell could be a date, in any order of day, month and year."""
    tokens = _tokens(re.sub(r"[ T,]+\d\d?:\d\d.*", "", text))
    formats = _ANY_ORDER + sum(_FORMATS.values(), ())
    return not values.is_number(text) and bool(np.isfinite(_parsed(tokens, formats)))


def _unpacked(column: Column, blank: NDArray[np.bool_]) -> Any:
    """The cells with separators, if all are dates such as 20240131. As numbers, they would jump."""
    import pyarrow.compute as pc

    texts = column.trimmed
    if column.matches(rf"^{_YEAR}\.0\d$").any():  # as a number, October is 2024.1
        texts = pc.replace_substring_regex(texts, rf"^{_YEAR}\.1$", r"\1.10")
    if not column.matches(r"^[\d.T]{6,}$").any():
        return None
    for pattern, written in _PACKED.items():
        if np.all(np.asarray(pc.match_substring_regex(texts, f"^{pattern}$")) | blank):
            return pc.utf8_rtrim(pc.replace_substring_regex(texts, f"^{pattern}$", written), ":")
    return None


def _counts(column: Column, blank: NDArray[np.bool_]) -> Floats | None:
    """Plain numbers, or those of `week 12`. None if the cells are dates."""
    sample = column.trimmed.take(np.flatnonzero(~blank)[:200]).to_pylist()
    counted = re.fullmatch(r"([^\W\d][^\d\\]*?|#)\s*\d{1,15}", sample[0]) if sample else None
    if counted and (column.matches(rf"^\Q{counted[1]}\E\s*\d{{1,15}}$") | blank).all():
        found = np.array([float(re.sub(r"\D", "", text) or 0) for text in column.texts])
        return np.where(blank, np.nan, found)
    are_serial = _DATE_TITLE.search(column.title) and (column.matches(f"^{_SERIAL}$") | blank).all()
    are_numbers = 2 * sum(map(values.is_number, sample)) > len(sample)
    if are_serial or not are_numbers or any(map(looks_like_date, sample)):
        return None
    unread = ~column.matches(r"^'?[-+]?\d([\d.,' ]*|[\d.,]*e[-+]?\d+)$")
    return np.where(unread, np.nan, values.distinct_numbers(column, skipped=unread))


def _tokens(text: str) -> str:
    """A date's numbers and words, as the formats have them. Other words, such as weekdays, go."""
    text = unicodedata.normalize("NFKD", text[:80]).encode("ascii", "replace").decode().lower()
    text = re.sub(r"(?<=[a-z])\?|(?<=\d{4}-\d\d-\d\d)/.*", "", text)  # accents; a period's end
    numbers, tokens = re.findall(r"\d+", text), re.findall(r"\d+|[a-z]+", text)
    if len(numbers) == 3 and "w" not in tokens:
        return "" if ":" in text else " ".join(numbers)
    if found := re.fullmatch(r"(\d{4} )?q ([1-4])( \d{4})?", plain := " ".join(tokens)):
        return f"{(found[1] or found[3] or '').strip()} {3 * int(found[2]) - 2}"
    plain = re.sub(r"\b([ck]w|wk|week)\b", "w", plain)
    if "w" in plain.split():
        return plain + " 1" * (len(numbers) == 2)
    words = filter(_MONTH_ENDING.fullmatch, tokens)
    named = {t: m for t in words for m, start in enumerate(_MONTHS, 1) if re.match(start, t)}
    month = next(reversed(named), None)  # "mar" before a date is a Tuesday
    if month is None and not set(tokens) <= {*numbers, "m"}:
        return ""
    return " ".join(
        f"M{named[t]}" if t == month else t for t in tokens if t == month or t in numbers
    )


def _parsed(tokens: str, formats: tuple[str, ...]) -> float:
    for form in formats:
        if form.count(" ") == tokens.count(" "):
            with suppress(ValueError):
                return float(datetime.strptime(tokens, form).toordinal() - _EPOCH)
    return np.nan


def _days(column: Column, texts: list[str], codes: NDArray[np.int32], order: str | None) -> Floats:
    """Days from 1970. `codes` gives the place among `texts` of each of the column's own."""
    tokens = list(map(_tokens, texts))
    days = np.array([_parsed(each, _ANY_ORDER) for each in tokens])
    if (short := np.array([bool(re.fullmatch(r"M\d+ \d\d", each)) for each in tokens])).any():
        gaps = np.diff(np.unique(days[short]))  # Jan-24 is a month, unless these run as days do
        days[short & (len(gaps) > 300 or (len(gaps) > 1 and np.median(gaps) > 100))] = np.nan
    ways = {
        way: np.array(
            [np.nan if d == d else _parsed(t, forms) for t, d in zip(tokens, days, strict=True)]
        )
        for way, forms in _FORMATS.items()
    }
    readable = np.logical_or.reduce(np.isfinite(list(ways.values())))
    if readable.any():
        fitting = [order] if order else _fitting(ways, texts, tokens, readable)
        found = ways[fitting[0]]
        for rival in fitting[1:]:
            if (differ := np.abs(ways[rival] - found) > 0).any():
                what = "year and day" if rival == "year-first" else "day and month"
                raise column.fault(differ[codes], f"is ambiguous, as {what} could swap: {_CURE}")
        swapped = np.isnan(found) & np.isfinite(np.fmax(ways["day-first"], ways["month-first"]))
        if swapped.any():
            rest = f"--dates {order}" if order else "other dates"
            raise column.fault(swapped[codes], f"has day and month the other way round from {rest}")
    for place in np.flatnonzero(np.isnan(days) & ~readable):
        if re.fullmatch(_SERIAL, texts[place]):
            days[place] = _SERIAL_ZERO + round(float(texts[place].replace(",", ".")) * DAY) / DAY
    if not readable.any():
        return days
    return np.where(np.isnan(days), found, _unswapped(column, days, found, codes, order))


def _fitting(
    ways: dict[str, Floats], texts: list[str], tokens: list[str], readable: NDArray[np.bool_]
) -> list[str]:
    """The orders that read the most dates, and agree with the most weekdays."""
    named = [re.search("|".join(_WEEKDAYS), text.lower()) for text in texts]
    weekday = np.array([_WEEKDAYS.index(found[0]) if found else -1 for found in named])
    score = {way: np.isfinite(d).sum() + ((d + 3) % 7 == weekday).sum() for way, d in ways.items()}
    others = max(score["day-first"], score["month-first"])
    if score["year-first"] > 0.9 * others > 0.8 * score["year-first"]:
        # In 24-01-31, the day is the end that runs through a month's days.
        ends = [re.findall(r"\d+", tokens[place])[::2] for place in np.flatnonzero(readable)]
        first, last = np.ptp(np.array([pair for pair in ends if len(pair) == 2], int), axis=0)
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
    known = np.isfinite(days)
    converted, left = (
        [date.fromordinal(int(day) + _EPOCH) for day in some[np.isfinite(some)]]
        for some in (days, typed)
    )
    if any(day.day > 12 for day in converted) or any(day.day <= 12 for day in left):
        return days
    swapped = days.copy()
    swapped[known] += [(date(day.year, day.day, day.month) - day).days for day in converted]
    moved = known & (swapped != days)
    span, new_span = (np.ptp([*d[known], *typed[np.isfinite(typed)]]) for d in (days, swapped))
    if not moved.any() or span < new_span:
        return days
    if span == new_span and moved.sum() < 12 and order is None:
        cause = "may have day and month swapped, as the dates past the 12th were left as text"
        raise column.fault(moved[codes], f"{cause}: if so, {_CURE}, and if not, write all alike")
    return swapped
