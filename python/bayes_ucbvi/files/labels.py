"""Numbering the states and actions that a file gives as labels."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import warn
from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.files.tables import unescape
from bayes_ucbvi.files.values import ERROR_CELL, USUAL_MARK

Names = tuple[str, ...] | None

# A data frame writes 3 as 3.0 once its column has held a gap, and a format may add more zeros.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,99})(?:([.,])(0+))?")
_BRIEF = re.compile(r"[0-9]+(?:[.,]00?)?")
_SAVETXT = re.compile(r"-?[0-9]\.[0-9]{18}e\+[0-9]{2}")  # NumPy's default format
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})[.,][0-9]{0,11}[1-9]")
_COMPUTED = re.compile(r"-?[0-9]{1,9}[.,][0-9]{11,19}([eE]-[0-9]{1,3})?")
# What pasting leaves round a name: colour codes, HTML, Markdown, and invisible characters.
_DRESSING = re.compile(r"\x1b\[[0-9;]*m|</?[a-z]+>|&nbsp;|^(\*\*|`)|(\*\*|`)$|[\0\u200b\ufeff]")
_DITTO = r"""^(-?["\x{201d}\x{2033}\x{3003}]-?|''|ditto|idem|(same )?as above)$"""
_DIGITS = re.compile(r"([0-9]+)")
_COUNTER = re.compile(r"[0-9]+|(?<![a-zA-Z])[a-zA-Z]$|(?<=[a-z])[A-Z]$")
_ALIKE = 0.75  # one wrong letter in four
_LONGEST_COMPARED = 60  # difflib takes quadratic time or worse


def label(text: str) -> str:
    """Return a cell's text without outer spaces or our escape, and with accents composed."""
    return unicodedata.normalize("NFC", unescape(text.strip()))


def whole_number(name: str, delimiter: str = ",") -> int | None:
    """Return the number that a label such as 2 or 2.000 spells. None for 02, 2.5 or words."""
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
    columns: Sequence[Column],
    more: Iterable[str] = (),
    *,
    merge: bool = True,
    tell: Callable[[str], object] = warn,
) -> tuple[int, Names, list[NDArray[np.int32]]]:
    """Return how many labels these columns and `more` hold, their names, and each column's numbers.

    Labels that run from 0 to n-1 are their own numbers, and have no names. Others are numbered in
    sorted order, or a categorical's own, so that the order of the rows does not matter. With
    `merge`, the spellings of one label are one: `Good` and `good`, or 2 and 2.0 among words.
    `tell` is given a sentence on words that were merged, or numbers that were not.
    """
    label_of = {text: label(text) for text in set(more).union(*(c.texts for c in columns))}
    uses = Counter(dict.fromkeys(label_of.values(), 0))
    for column in columns:
        if (unknown := column.matches(f"^$|{ERROR_CELL}")).any():
            raise column.fault(unknown, "is a spreadsheet's error, and no label")
        if (ditto := column.matches(_DITTO)).any() and not ditto[column.codes[0]]:
            raise column.fault(ditto, "may stand for the cell above: write that out")
        for text, count in zip(column.texts, np.bincount(column.codes).tolist(), strict=True):
            uses[label_of[text]] += count
    wholes = {name: whole_number(name, columns[0].delimiter) for name in uses}
    only_wholes = None not in wholes.values()
    key_of = {name: _key(name, wholes[name]) if merge or only_wholes else name for name in uses}
    chosen: dict[object, str] = {}  # a number's shortest spelling, and a word's commonest
    for name in sorted(uses, key=lambda n: (-uses[n] * isinstance(key_of[n], str), len(n), n)):
        chosen.setdefault(key_of[name], name)
    usual = {name: chosen[key] for name, key in key_of.items()}
    if slips := [n for n in sorted(uses) if usual[n] != n and isinstance(key_of[n], str)]:
        listed = ", ".join(f"{slip!r} as {usual[slip]!r}" for slip in slips[:5])
        tell(f"in {columns[0].name}, spellings are merged: {listed} ({columns[0].path})")
    if twins := _equal_numbers(list(chosen.values())):
        tell(f"{twins} count as two {columns[0].name}s: spell them alike if they are one")
    declared = {label(text): rank for rank, text in enumerate(columns[0].order or ())}
    names = sorted(
        chosen.values(), key=(lambda n: wholes[n] or 0) if only_wholes else _natural_order
    )
    names.sort(key=lambda name: declared.get(name, len(declared)))
    place = {name: number for number, name in enumerate(names)}
    number_of = {text: place[usual[name]] for text, name in label_of.items()}
    own = all(wholes[name] == n and _BRIEF.fullmatch(name) for name, n in place.items())
    numbers = [np.array([number_of[t] for t in c.texts], np.int32)[c.codes] for c in columns]
    return len(names), None if own else tuple(names), numbers


def ranks(column: Column) -> NDArray[np.intp]:
    """Return each cell's place among the sorted labels, for ids that are too many to need names."""
    numbers = column.plain_numbers
    if numbers is not None and len(np.unique(numbers)) == len(numbers):  # 1.1 and 1.10 are two ids
        return numbers.argsort().argsort().take(column.codes)
    names = [" ".join(_DRESSING.sub("", label(text)).split()) for text in column.texts]
    if "" in names:
        raise column.fault([not name for name in names], "is empty")
    wholes = (whole_number(name, column.delimiter) for name in names)
    keys = [
        name if whole is None else str(whole) for name, whole in zip(names, wholes, strict=True)
    ]
    rank_of = {key: rank for rank, key in enumerate(sorted(set(keys), key=_natural_order))}
    return np.take([rank_of[key] for key in keys], column.codes)


def find(given: str, names: Names) -> str | int | None:
    """Return the name that `given` spells or, where there are no names, the number."""
    name = label(given)
    if names and name in names:
        return name
    if names is None:
        return whole_number(name)
    key = _key(name, whole_number(name))
    return next((other for other in names if _key(other, whole_number(other)) == key), None)


def _natural_order(name: str) -> tuple[str, str]:
    """Return a key that sorts `bay 9` before `Bay 10`."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name.casefold()), name


def look_alike(name: str, others: Iterable[str]) -> str | None:
    """Return the name that this one may be a slip for. `bay 1` is no slip for `bay 2`."""
    if len(name) > _LONGEST_COMPARED:
        return None
    marks = _COUNTER.findall(name)
    rivals = [other for other in others if _COUNTER.findall(other) == marks]
    return next(iter(difflib.get_close_matches(name, rivals, 1, _ALIKE)), None)


def _equal_numbers(names: list[str]) -> str | None:
    """Return two labels that may be one number, as 1.1 and 1.10 are, or 1.000 and 1000."""
    seen: dict[float, str] = {}
    for name in sorted(names):
        if found := re.fullmatch(r"(-?(?:0|[1-9][0-9]{0,8}))(?:[.,]([0-9]{1,6}))?", name):
            whole, part = found[1], found[2] or ""
            as_thousands = [whole + part] if len(part) == 3 and int(whole) else []
            for number in map(float, [f"{whole}.{part}", *as_thousands]):
                if seen.setdefault(number, name) != name:
                    return f"{seen[number]!r} and {name!r}"
    return None


def _key(name: str, whole: int | None) -> str | float:
    """Return what the spellings of one label share."""
    if whole is not None:
        return whole
    if _COMPUTED.fullmatch(name):  # 0.09999999999999998 is 0.1, and 5.551115123125783e-17 is 0
        number = float(name.replace(",", "."))
        return float(f"{number:.12g}") if abs(number) > 1e-13 else 0
    if _DECIMAL.fullmatch(name):  # but 1.10 may be another bay than 1.1
        return float(name.replace(",", "."))
    plain = unicodedata.normalize("NFKC", name).casefold()
    key = " ".join(_DRESSING.sub("", plain).split()).rstrip(".")
    return key if len(key) > 2 else name  # short ones, such as a and A, are often grades or codes
