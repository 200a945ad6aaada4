"""Numbering the states and actions that a file gives as labels."""

import difflib
import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.files.tables import unescape

Names = tuple[str, ...] | None

# A data frame writes 3 as 3.0 once its column has held a gap.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:[.,]00?)?")
_DIGITS = re.compile(r"([0-9]+)")
_ALIKE = 0.75  # one wrong letter in four
_LONGEST_COMPARED = 60  # difflib takes quadratic time or worse


def label(text: str) -> str:
    """A cell's text without the spaces around it or our escape, and with accents composed."""
    return unicodedata.normalize("NFC", unescape(text.strip()))


def numbered(
    columns: Sequence[Column], more: Iterable[str] = ()
) -> tuple[int, Names, list[NDArray[np.int32]]]:
    """How many labels these columns and `more` hold, their names, and each column as numbers.

    Labels that run from 0 to n-1 are their own numbers, and have no names. Others are numbered in
    sorted order, so that the order of the rows does not matter.
    """
    label_of = {text: label(text) for text in set(more).union(*(c.texts for c in columns))}
    blank = {text for text in label_of if not label_of[text].strip()}
    for column in columns:
        if not blank.isdisjoint(column.texts):
            raise column.fault([text in blank for text in column.texts], "is blank")
    distinct = set(label_of.values())
    wholes = {text: int(match[1]) for text in distinct if (match := _WHOLE.fullmatch(text))}
    names: Names
    if len(wholes) == len(distinct):
        shortest = {wholes[text]: text for text in sorted(distinct, reverse=True)}
        order = {whole: number for number, whole in enumerate(sorted(shortest))}
        number_of = {text: order[whole] for text, whole in wholes.items()}
        own_numbers = all(whole == number for whole, number in order.items())
        size, names = len(order), None if own_numbers else tuple(map(shortest.__getitem__, order))
    else:
        size, names = len(distinct), tuple(sorted(distinct, key=natural_order))
        number_of = {name: number for number, name in enumerate(names)}
        _warn_of_twins(names, columns[0])
    number_of = {text: number_of[label_of[text]] for text in label_of}
    tables = [np.fromiter(map(number_of.__getitem__, c.texts), np.int32) for c in columns]
    return size, names, [table[c.codes] for table, c in zip(tables, columns, strict=True)]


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


def _warn_of_twins(names: Iterable[str], column: Column) -> None:
    seen: dict[str, str] = {}
    for name in names:
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if (twin := seen.setdefault(key, name)) != name:
            warnings.warn(
                f"{twin!r} and {name!r} count as two {column.name}s: "
                f"spell them alike if they are one ({column.path})",
                stacklevel=2,
            )
            return
