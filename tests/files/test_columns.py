"""A column has one notation for its numbers and one order for its dates."""

import csv
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.files import dates, labels, values
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.sources import read_sheet

pytestmark = pytest.mark.filterwarnings("error")

YEAR = [date(2024, 1, 1) + timedelta(day) for day in range(366)]
MONTHS = [date(2022 + month // 12, month % 12 + 1, 1) for month in range(30)]
MONDAYS = [date(2023, 10, 2) + timedelta(weeks=week) for week in range(30)]
GERMAN = ["Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"]


def column(cells):
    return read_sheet({"x": cells, "y": np.ones(len(cells))}, Wanted(["x", "y"])).columns["x"]


def days(cells, order=None):
    found = dates.moments(held := column(cells), order)
    assert found.are_dates
    return (found.local[held.codes] // dates.DAY).astype("M8[D]").tolist()


def written(calendar, form):
    return [form(day) if callable(form) else day.strftime(form) for day in calendar]


@pytest.fixture
def numbers(tmp_path):
    def read(cells, delimiter=",", decimal=None):
        with (path := tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([("x", "y"), *((c, 1) for c in cells)])
        return values.numbers(read_sheet(path, Wanted(["x"]), decimal=decimal), "x")[0].tolist()

    return read


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y年%m月%d日", "%Y. %m. %d.", "%Y-%m-%dT%H:%M:%SZ"),
        *("%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y"),
        *("%a %d/%m/%Y", "%m/%d/%Y (%A)", "%y-%m-%d", "%y/%m/%d", "'%d/%m/%Y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%a %b %d %H:%M:%S %Y"),
        *("%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d", "%d%m%y", "%Y%m%d%H%M", "%Y%m%d%H"),
        *("%d%b%Y:00:00:00", "%d/%b/%Y:00:00:00 +0000", "%Y%m%dT000000Z", "w/c %d/%m/%Y"),
        *("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)", "%Y-%m-%d 00:00:00 +0100 CET"),
        lambda day: f"{day:%d/%m/%Y} - {day + timedelta(6):%d/%m/%Y}",
        lambda day: int(day.strftime("%d%m%Y")),
        lambda day: f"{day.day}. {GERMAN[day.month - 1]} {day.year}",
        lambda day: f"mar {day:%d/%m/%Y}",
        lambda day: f"{day:%B} {day.day}th, {day.year}",
        lambda day: day if day.day % 2 else f"{day:%d/%m/%Y}",
        lambda day: (day - date(1899, 12, 30)).days if day.day == 7 else day,
    ],
)
def test_every_way_to_write_a_day(form):
    assert days(written(YEAR, form)) == YEAR


@pytest.mark.parametrize(
    ("calendar", "form"),
    [
        *((MONTHS, form) for form in ("%Y-%m", "%m.%Y", "%b-%y", "%B %Y", "%Y%m", "%m%Y", "%YM%m")),
        *((MONTHS, form) for form in ("%m/%y", "%y-%m", "%y-%b", "FY%Y P%m")),
        (MONTHS, lambda day: f"{day.year}.{day.month}"),
        (MONTHS[::3], lambda day: f"{day.month // 3 + 1}Q{day:%y}"),
        (MONTHS[::3], lambda day: f"{day.year}.{day.month // 3 + 1}"),
        *((MONDAYS, form) for form in ("%G-%V", "%V/%G")),
        (MONTHS, lambda day: float(f"{day:%Y.%m}")),
        (MONTHS, lambda day: f"{GERMAN[day.month - 1]} {day:%y}"),
        (MONTHS, lambda day: pd.Period(day, "M")),
        (MONTHS[::3], lambda day: pd.Period(day, "Q")),
        (MONTHS[::3], lambda day: f"Q{day.month // 3 + 1} {day.year}"),
        *((MONDAYS, form) for form in ("%G-W%V", "KW %V/%G", "%G%V", "Week %V, %G", "%G-W%V-%u")),
        (MONDAYS, lambda day: pd.Period(day, "W")),
    ],
)
def test_a_longer_period_is_its_first_day(calendar, form):
    assert days(written(calendar, form)) == calendar


@pytest.mark.parametrize(
    "form",
    [
        *("%d.%m.%Y %H.%M", "%d/%m/%Y %Hh%M", "%m/%d/%Y %I%p", "%H:%M %d/%m/%Y", "%Y-%m-%dT%H"),
        *("%I:%M %p, %b %d, %Y", "%Y%m%d-%H%M%S", "%Y-%m-%d_%H-%M-%S", "%Y:%m:%d %H:%M:%S"),
        *("%d-%b-%Y %I.%M.%S.000000 %p", "%Y-%m-%d %H%M", "%H:%M %b %d %Y"),
        lambda time: f"{time:%d/%m/%Y %I:%M} {'ap'[time.hour > 11]}. m.",
        lambda time: f"{time:%Y/%m/%d} {'上下'[time.hour > 11]}午{time:%I:%M}",
        lambda time: f"{time:%d/%m/%Y %H:%M}-{time + timedelta(hours=1):%H:%M}",
    ],
)
def test_every_way_to_write_an_hour(form):
    hours = [datetime(2024, 1, 11, tzinfo=UTC) + timedelta(hours=hour) for hour in range(90)]
    found = dates.moments(column(written(hours, form)), None).values
    assert found.tolist() == [hour.timestamp() for hour in hours]


def test_a_spreadsheets_day_numbers_are_dates_under_a_title_that_says_so():
    sheet = read_sheet({"Date": [45292, 45293.5], "job": [45292, 45293]}, Wanted(["date", "job"]))
    found, counted = (dates.moments(each, None) for each in sheet.in_order())
    assert (found.local / dates.DAY).tolist() == [19723, 19724.5] and not counted.are_dates


def test_ids_lose_their_dressing_but_keep_their_case():
    ids = ["p9", "P9", "**p9**", "p10", "1.1", "1.10", "2", "2.0", "é", "e\u0301"]
    assert labels.ranks(column(ids)).tolist() == [4, 3, 4, 5, 0, 1, 2, 2, 6, 6]


def test_a_word_that_begins_like_a_month_is_none():
    assert not any(map(dates.looks_like_date, ["market 10", "decision 12", "junior 24"]))
    assert dates.moments(column(["gen 9", "gen 10"]), None).values.tolist() == [9, 10]
    months = "janvier février marzo aprile maggio giugno juillet augustus Sept. Oktober"
    found = days([f"1 {month} 2024" for month in months.split()])
    assert [day.month for day in found] == [*range(1, 11)]


def test_weekdays_settle_the_order_of_day_and_month():
    for form in "%a %d/%m/%Y", "%a %m/%d/%Y":
        assert days(written(YEAR[:12], form)) == YEAR[:12]


@pytest.mark.parametrize(
    ("calendar", "form", "order"),
    [
        (MONTHS, "%d/%m/%Y", "day-first"),
        (MONTHS, "%m/%d/%y", "month-first"),
        (MONTHS, "%d%m%Y", "day-first"),
        (MONTHS, "%y-%m-%d", "year-first"),
        (YEAR[12:27], "%y/%m/%d", "year-first"),
    ],
)
def test_an_order_that_no_date_shows_is_asked_for(calendar, form, order):
    with pytest.raises(bu.InputError, match=r"is ambiguous.*--dates.*row \d"):
        days(written(calendar, form))
    assert days(written(calendar, form), order) == calendar


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize("calendar", [YEAR, YEAR[:40]])
def test_dates_that_a_spreadsheet_half_converted(calendar, form):
    cells = [f"{d:{form}}" if d.day > 12 else datetime(d.year, d.day, d.month) for d in calendar]
    assert days(cells) == calendar


def test_date_cells_that_are_right_are_not_swapped():
    assert days([f"{d:%d/%m/%Y}" if d.day > 12 else d for d in YEAR[:60]]) == YEAR[:60]


@pytest.mark.parametrize("form", ["%b-%d", "%b %d", "%d/%m", "%m/%d", "%d %b", "%H:%M"])
@pytest.mark.parametrize("calendar", [YEAR, YEAR[:100], YEAR[25:35], MONDAYS])
def test_a_date_with_no_year_is_not_guessed(calendar, form):
    assert np.isnan(dates.moments(column(written(calendar, form)), None).values).all()


def test_an_impossible_date_does_not_change_the_others():
    found = dates.moments(column([*written(YEAR[:40], "%d/%m/%y"), "30/02/24"]), None).values
    assert np.isnan(found[-1]) and (np.diff(found[:-1]) == dates.DAY).all()


@pytest.mark.parametrize("kind", [list, pd.Series, lambda times: list(map(str, times))])
def test_the_calendar_is_local_and_the_order_is_absolute(kind):
    start = datetime(2024, 10, 26, 22, tzinfo=UTC)  # the clocks go back three hours later
    times = [(start + timedelta(hours=h)).astimezone(ZoneInfo("Europe/Berlin")) for h in range(6)]
    found = dates.moments(held := column(kind(times)), None)
    assert found.values[held.codes].tolist() == [time.timestamp() for time in times]
    assert (found.local[held.codes] % dates.DAY / 3600).tolist() == [0, 1, 2, 2, 3, 4]


@pytest.mark.parametrize(
    "cells", [[3, 1, 2], ["week 3", "Week 1", "week 2"], [2024.25, 2024, 2024.5], [10**9, 10**5]]
)
def test_counts_are_not_dates(cells):
    found = dates.moments(column(cells), None)
    assert not found.are_dates
    assert found.values.tolist() == [float(str(cell).split()[-1]) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1.500 €", "600 €"], ",", [1500, 600]),
        (["1,500", "600"], ",", [1500, 600]),
        (["1.500", "600"], ";", [1500, 600]),
        (["1.500", "2"], ",", [1.5, 2]),
        (["1.500", "0.5", "600"], ";", [1.5, 0.5, 600]),
        (["1.500", "1.000.000"], ",", [1500, 1e6]),
        (["1,500", "12,34,567"], "\t", [1500, 1234567]),
        (["1,500", "1 234,500"], "\t", [1.5, 1234.5]),
        (["1/3", "1 1/2", "-1/4", "0.5"], ",", [1 / 3, 1.5, -0.25, 0.5]),
        (
            ["1:30:00", "-0:15:00", "1 day, 2:00:00", "0 days 03:00:00", "0"],
            ",",
            [1.5, -0.25, 26, 3, 0],
        ),
        (["1,234", "567", "12,000"], "\t", [1234, 567, 12000]),
        (["TRUE", "no"], ",", [1, 0]),
        (["1.500,-", "700,--", "5,50-"], ";", [1500, 700, -5.5]),
        (["Rs.1,500.00", "Rs. -7.25", "0"], ",", [1500, -7.25, 0]),
        (["1.500,5 kWh", "-2 kWh"], ";", [1500.5, -2]),
        (['="12"', "\u200e-3"], ",", [12, -3]),
        (["1:30", "36:45"], ",", [1.5, 36.75]),
        (["€5", "6 EUR", "'7", " €-  "], ",", [5, 6, 7, 0]),
    ],
)
def test_numbers_are_read_by_their_column(numbers, cells, delimiter, expected):
    assert numbers(cells, delimiter) == expected


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [(["1.500", "600"], ","), (["1.234 €", "600 €"], ","), (["1.500"], "\t"), (["1.500"], ";")],
)
def test_a_mark_that_no_number_shows_is_asked_for(numbers, cells, delimiter):
    with pytest.raises(bu.InputError, match=r"is ambiguous.*--decimal.*row 2"):
        numbers(cells, delimiter)
    assert numbers(cells, delimiter, "comma")[0] > 1000 > numbers(cells, delimiter, "point")[0]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["$5", "€5"], "several currencies"),
        (["1:30:00", "45"], "'45' has no unit"),
        (["1:02:00", "59:30"], "'59:30' may be hours or minutes"),
        (["5", "yes"], "'yes' is not a number"),
        (["5 kg", "500 g"], "'5 kg' is not a number"),
        (["5 kg", "500"], "'5 kg' is not a number"),
        (["1.5k", "2k"], "is not a number"),
        (["5 DR", "6 DR"], "is not a number"),
        (["1/0"], "is not a number"),
        (["1_000"], "is not a number"),
    ],
)
def test_a_column_of_mixed_units_is_refused(numbers, cells, cause):
    with pytest.raises(bu.InputError, match=cause):
        numbers(cells)


@pytest.mark.parametrize("kind", [list, np.array, lambda cells: list(map(str, cells))])
def test_a_computed_number_equals_the_typed_one(kind):
    held = column(kind([0.1, 1 - 0.9, 100 - 99.9, 0.1 + 0.2 - 0.3, 0.0, 0.1000001]))
    assert values.as_numbers(held).tolist() == [0.1, 0.1, 0.1, 0, 0, 0.1000001]
    assert labels.numbered([held])[1][1:] == ("0.1", "0.1000001")


def test_small_and_single_precision_numbers_are_kept():
    assert values.as_numbers(column([1e-15, 1e-14, 1.0])).tolist() == [1e-15, 1e-14, 1]
    assert values.as_numbers(column([Decimal("1.500"), 600])).tolist() == [1.5, 600]
    assert values.as_numbers(column([0.10001, 5e8])).tolist() == [0.10001, 5e8]
    assert values.as_numbers(column(np.float32([0.1, 0.7]))).tolist() == [0.1, 0.7]


@pytest.mark.parametrize(
    ("cells", "expected", "missing"),
    [
        (["1", "n/a", "#N/A", " ", "2,5"], [1, np.nan, np.nan, np.nan, 2.5], [0, 1, 1, 1, 0]),
        ([1, None, 3], [1, np.nan, 3], [0, 1, 0]),
        (["EU", "NA", "#DIV/0!", "#1"], None, [0, 0, 1, 0]),
        (["007", "7"], None, [0, 0]),
        ([2**60, 2**60 + 1], None, [0, 0]),
        (["none", "1", "2"], None, [0, 0, 0]),
        (["06:00", "14:00"], None, [0, 0]),
    ],
)
def test_numbers_are_told_from_labels(cells, expected, missing):
    np.testing.assert_equal(values.as_numbers(column(cells)), expected)
    assert values.missing(column(cells)).tolist() == missing


def test_a_word_among_many_numbers_is_refused():
    with pytest.raises(bu.InputError, match=r"'1O' is not a number.*row 51"):
        values.as_numbers(column([*range(50), "1O"]))
