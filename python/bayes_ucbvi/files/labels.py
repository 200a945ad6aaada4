"""Numbering the states and actions that a file gives as labels."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import warn
from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.files.tables import unescape
from bayes_ucbvi.files.values import USUAL_MARK

Names = tuple[str, ...] | None

# A data frame writes 3 as 3.0 once its column has held a gap, and a format may add more zeros.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,99})(?:([.,])(0+))?")
_BRIEF = re.compile(r"[0-9]+(?:[.,]00?)?")
_SAVETXT = re.compile(r"-?[0-9]\.[0-9]{18}e\+[0-9]{2}")  # NumPy's default format
_DECIMAL = re.compile(r"(-?[0-9]+)[.,]([0-9]+)")
# What pasting leaves round a name: colour codes, HTML, Markdown's emphasis, and further lines.
_DRESSING = re.compile(r"(?s)\x1b\[[0-9;]*m|</?[a-z]+>|&nbsp;|^(\*\*|`)|(\*\*|`)$|[\t\r\n].*")
_DIGITS = re.compile(r"([0-9]+)")
_ALIKE = 0.75  # one wrong letter in four
_LONGEST_COMPARED = 60  # difflib takes quadratic time or worse


def label(text: str) -> str:
    """A cell's text without the spaces around it or our escape, and with accents composed."""
    return unicodedata.normalize("NFC", unescape(text.strip()))


def whole_number(name: str, delimiter: str = ",") -> int | None:
    """The number that a label such as 2 or 2.000 spells. None for 02, 2.5 or words."""
    if _SAVETXT.fullmatch(name):
        return int(float(name)) if float(name).is_integer() else None
    if not (match := _WHOLE.fullmatch(name)):
        return None
    number, mark, zeros = int(match[1]), match[2], match[3]
    may_be_thousands = (
        zeros == "000" and 0 < abs(number) < 1000 and mark != USUAL_MARK.get(delimiter)
    )
    return None if may_be_thousands else number


def numbered(
    columns: Sequence[Column], more: Iterable[str] = (), *, merge: bool = True
) -> tuple[int, Names, list[NDArray[np.int32]]]:
    """How many labels these columns and `more` hold, their names, and each column as numbers.

    Labels that run from 0 to n-1 are their own numbers, and have no names. Others are numbered in
    sorted order, so that the order of the rows does not matter. With `merge`, 2 and 2.0 are one
    label even among words.
    """
    label_of = {text: label(text) for text in set(more).union(*(c.texts for c in columns))}
    blank = {text for text in label_of if not label_of[text].strip()}
    for column in columns:
        if not blank.isdisjoint(column.texts):
            raise column.fault([text in blank for text in column.texts], "is blank")
    whole_of = {name: whole_number(name, columns[0].delimiter) for name in label_of.values()}
    wholes = {name: whole for name, whole in whole_of.items() if whole is not None}
    only_wholes = len(wholes) == len(whole_of)
    shortest = {wholes[name]: name for name in sorted(wholes, key=_by_length, reverse=True)}
    usual = {name: shortest[whole] for name, whole in wholes.items() if merge or only_wholes}
    if only_wholes:
        names = tuple(shortest[whole] for whole in sorted(shortest))
    else:
        names = tuple(sorted({usual.get(name, name) for name in whole_of}, key=natural_order))
        _warn_of_twins(names, columns[0])
    place = {name: number for number, name in enumerate(names)}
    number_of = {text: place[usual.get(name, name)] for text, name in label_of.items()}
    own = all(wholes.get(name) == n and _BRIEF.fullmatch(name) for name, n in place.items())
    tables = [np.fromiter(map(number_of.__getitem__, c.texts), np.int32) for c in columns]
    numbers = [table[c.codes] for table, c in zip(tables, columns, strict=True)]
    return len(names), None if own else names, numbers


def ranks(column: Column) -> NDArray[np.intp]:
    """Each cell's place among the sorted labels, for ids that are too many to need names."""
    texts = [" ".join(text.split()) for text in column.texts]  # pasting leaves no-break spaces
    if "" in texts:
        raise column.fault([not text for text in texts], "is empty")
    distinct = list(dict.fromkeys(texts))
    try:
        floats = np.fromiter(map(float, distinct), np.float64)
    except ValueError:
        in_order = sorted(distinct, key=natural_order)
    else:
        if len(np.unique(floats)) == len(distinct):
            rank_of = dict(zip(distinct, floats.argsort().argsort().tolist(), strict=True))
            return np.take([rank_of[text] for text in texts], column.codes)
        # Equal floats may be two ids, as 1.1 and 1.10 are, or two of 19 digits.
        in_order = [distinct[i] for i in np.lexsort((np.array(distinct, object), floats))]
    rank_of_key: dict[str | int, int] = {}
    rank_of = {}
    for text in in_order:
        whole = whole_number(text, column.delimiter)
        rank_of[text] = rank_of_key.setdefault(text if whole is None else whole, len(rank_of_key))
    return np.take([rank_of[text] for text in texts], column.codes)


def find(given: str, names: Names) -> str | int | None:
    """The name that `given` spells or, where there are no names, the number."""
    name = label(given)
    if names and name in names:
        return name
    if (whole := whole_number(name)) is None or names is None:
        return whole
    return next((other for other in names if whole_number(other) == whole), None)


def natural_order(name: str) -> tuple[str, str]:
    """A key that sorts `bay 9` before `Bay 10`."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name.casefold()), name


def look_alike(name: str, others: Iterable[str]) -> str | None:
    """The name that this one may be a slip for. `bay 1` is no slip for `bay 2`."""
    if len(name) > _LONGEST_COMPARED:
        return None
    digits = _DIGITS.findall(name)
    rivals = [other for other in others if _DIGITS.findall(other) == digits]
    return next(iter(difflib.get_close_matches(name, rivals, 1, _ALIKE)), None)


def _by_length(name: str) -> tuple[int, str]:
    return len(name), name


def _readings(name: str) -> list[str]:
    """What a name may stand for: whatever its case, spacing, dressing or zeros after a mark."""
    plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    key, bare = (" ".join(text.split()) for text in (plain, _DRESSING.sub("", plain)))
    if not (decimal := _DECIMAL.fullmatch(key)):
        return [key, bare or key]
    whole, part = decimal.groups()
    value = f"{whole}.{part.rstrip('0')}".rstrip(".")
    as_thousands = [whole + part] if len(part) == 3 and not whole.startswith("0") else []
    return ["0" if value == "-0" else value, *as_thousands]


def _warn_of_twins(names: Iterable[str], column: Column) -> None:
    seen: dict[str, str] = {}
    for name in names:
        for reading in _readings(name):
            if (twin := seen.setdefault(reading, name)) != name:
                warn(
                    f"{twin!r} and {name!r} count as two {column.name}s: "
                    f"spell them alike if they are one ({column.path})"
                )
                return
