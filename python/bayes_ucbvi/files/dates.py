"""Dates and times as sheets save them."""

import math
import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.files import values
from bayes_ucbvi.files.sheet import Column

ORDERS = "day-first", "month-first"
DAY = 86_400  # seconds

_EPOCH = datetime(1970, 1, 1)
_SERIAL_ZERO = datetime(1899, 12, 30)  # of a spreadsheet's count of days
_YEAR = r"((?:19|20|21)\d\d)"
_CLOCK = r"(?:[ T,]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?)?"
_YEAR_LAST = re.compile(rf"(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{{4}}|\d\d){_CLOCK}", re.IGNORECASE)
_YEAR_FIRST = re.compile(rf"(\d{{4}})[./年-] ?(\d\d?)[./月-] ?(\d\d?)[.日]?{_CLOCK}", re.IGNORECASE)
_NAMED_MONTH = re.compile(r"([^\W\d]{3,9})[-'](\d\d)")  # Excel's mmm-yy
_COUNTED = re.compile(r"(\D+?)(\d{1,15})")  # week 12
_PARTS_OF_YEARS: list[tuple[re.Pattern[str], Callable[[int, int], date]]] = [
    (re.compile(pattern, re.IGNORECASE), start)
    for mark, start in [
        ("", lambda year, month: date(year, month, 1)),
        ("m", lambda year, month: date(year, month, 1)),
        ("q", lambda year, quarter: date(year, 3 * quarter - 2, 1)),
        ("[ck]?w", lambda year, week: date.fromisocalendar(year, week, 1)),
    ]
    for gap in [f"[ ./-]{'?' * bool(mark)}"]
    for pattern in (
        rf"(?P<year>{_YEAR}){gap}{mark} ?(?P<part>\d\d?)",
        rf"{mark} ?(?P<part>\d\d?)[ ./-](?P<year>{_YEAR})",
    )
]
_PACKED = re.compile(rf"{_YEAR}(\d\d)(\d\d)?")
_MONTH_AND_YEAR = re.compile(rf"\d\d?\.{_YEAR}")


class Moments(NamedTuple):
    """For each of a column's `texts`: seconds from 1970, or a plain number. NaN if neither."""

    values: NDArray[np.float64]
    are_dates: bool


def moments(column: Column, order: str | None) -> Moments:
    """`order` is one of `ORDERS`. It is needed only where no date of the column settles it."""
    texts = [_tidy(text) for text in column.texts]
    if (packed := _packed(texts)) is not None:
        return Moments(packed, True)
    if not all(map(_MONTH_AND_YEAR.fullmatch, texts)) and all(map(values.is_number, texts)):
        return Moments(values.distinct_numbers(column), False)
    day_first = _day_first(column, texts, order)
    found = np.array([_seconds(text, day_first) for text in texts])
    if np.isnan(found).all():
        counted = [_COUNTED.fullmatch(text.casefold()) for text in texts]
        if len({match and match[1].strip() for match in counted}) == 1 and all(counted):
            return Moments(np.array([float(match[2]) for match in counted if match]), False)
    if np.isnan(found[column.codes]).mean() > 0.5:
        unread = [not values.is_number(text) for text in texts]
        if np.take(unread, column.codes).mean() < 0.5:
            return Moments(np.where(unread, np.nan, 0), False)
    for place in np.flatnonzero(np.isnan(found)).tolist():
        if re.fullmatch(r"[2-7]\d{4}(\.\d+)?", texts[place]):  # a date that lost its format
            found[place] = _since_epoch(_SERIAL_ZERO + timedelta(float(texts[place])))
    return Moments(found, True)


def looks_like_date(text: str) -> bool:
    text = _tidy(text)
    return not values.is_number(text) and any(
        math.isfinite(_seconds(text, day_first)) for day_first in (True, False)
    )


def _tidy(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).strip().lstrip("'")


def _packed(texts: list[str]) -> NDArray[np.float64] | None:
    """20240131, 202401 or, where some pass 12, the weeks 202452. As numbers, they would jump."""
    if not all(map(_PACKED.fullmatch, texts)) or len(set(map(len, texts))) > 1:
        return None
    parts = [(int(text[:4]), int(text[4:6]), int(text[6:] or 1)) for text in texts]
    weekly = len(texts[0]) == 6 and max(part[1] for part in parts) > 12
    try:
        days = [(datetime.fromisocalendar if weekly else datetime)(*part) for part in parts]
    except ValueError:
        return None
    return np.array(list(map(_since_epoch, days)))


def _day_first(column: Column, texts: list[str], order: str | None) -> bool:
    if order is not None:
        return order == ORDERS[0]
    found = (_YEAR_LAST.match(text) for text in texts)
    first, second = np.array([(int(m[1]), int(m[2])) if m else (0, 0) for m in found]).T
    cure = "give --dates day-first or --dates month-first (dates= in Python)"
    if (first > 12).any() and (second > 12).any():
        rarer = min(first > 12, second > 12, key=lambda marks: marks[column.codes].sum())
        raise column.fault(rarer, "has day and month the other way round from other dates")
    if max(first.max(), second.max()) <= 12 and (first != second).any():
        raise column.fault(first != second, f"is ambiguous, as day and month could swap: {cure}")
    return bool((first > 12).any())


def _seconds(text: str, day_first: bool) -> float:
    try:
        return _since_epoch(_moment(text, day_first))
    except (ValueError, OverflowError):
        return math.nan


def _since_epoch(moment: datetime) -> float:
    return (moment - (_EPOCH.replace(tzinfo=UTC) if moment.tzinfo else _EPOCH)).total_seconds()


def _moment(text: str, day_first: bool) -> datetime:
    if len(text) >= 10 and text[4] == text[7] == "-" and text[-1] not in "mM":
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if found := _YEAR_LAST.fullmatch(text):
        day, month = found.group(1, 2) if day_first else found.group(2, 1)
        return datetime(_year(found[3]), int(month), int(day)) + _clock(found)
    if found := _YEAR_FIRST.fullmatch(text):
        return datetime(*map(int, found.group(1, 2, 3))) + _clock(found)  # type: ignore[arg-type]
    for pattern, start in _PARTS_OF_YEARS:
        if found := pattern.fullmatch(text):
            first = start(int(found["year"]), int(found["part"]))
            return datetime(first.year, first.month, first.day)
    return _worded(text, day_first)


def _year(digits: str) -> int:
    return int(digits) + (len(digits) == 2) * (2000 if int(digits) < 69 else 1900)


def _clock(found: re.Match[str]) -> timedelta:
    hour, minute, second, half = found.group(4, 5, 6, 7)
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
    return timedelta(hours=hours, minutes=int(minute or 0), seconds=float(second or 0))


def _worded(text: str, day_first: bool) -> datetime:
    """With a month's name in English. A date with no year could not be put in order."""
    from dateutil import parser

    if found := _NAMED_MONTH.fullmatch(text):
        text = f"{found[1]} {_year(found[2])}"
    if len(text) > 60 or not re.search(r"[A-Za-z]{3}", text):
        raise ValueError(text)
    moment: datetime = parser.parse(
        text, default=datetime(4, 1, 1), dayfirst=day_first, ignoretz=True
    )
    if moment.year < 1000:
        raise ValueError(text)
    return moment
