"""Finding the column that says where the task itself ended, whatever its title."""

import re

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.files import values
from bayes_ucbvi.files.header import title_key
from bayes_ucbvi.files.sheet import Column, Sheet

Flags = NDArray[np.bool_]

_MOST_SPELLINGS = 30  # of true and false, in one column


def _titles(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:next)?(?:is|has)?(?:episode|ep)?(?:{words})s?(?:flag)?")


_TERMINATED = _titles("terminal|terminated?|terminating|termination")
_DONE = _titles("done|ended|gameover")  # also set by a time limit, in the old Gym
_TRUNCATED = _titles("(?:timelimit)?(?:truncated?|truncation)|timed?out|timelimit|censored")
_VAGUE = _titles(
    "(?:end|last|final|terminal|absorbing)(?:state|step|ofepisode)?|term|finish(?:ed)?|over"
    "|stop(?:ped)?|completed?|dead|(?:not|non)(?:done|terminal|terminated)|alive|continue"
)


def terminated(sheet: Sheet, steps_left: Flags | None = None, last: Flags | None = None) -> Flags:
    """Return the column `terminated`, or one that surely means it. One that only may is named.

    A log also says which rows are the `last` of their episode, and which have `steps_left` in the
    longest. These tell an end flag from, say, a column for jobs that got done.
    """
    if "terminated" in sheet.columns:
        return values.flags(sheet.columns["terminated"])
    for titles in _TERMINATED, _DONE:
        for column in _titled(sheet, titles):
            if (ends := _as_end_flag(column, last)) is None:
                continue
            if titles is _DONE:
                for cut in filter(_holds_flags, _titled(sheet, _TRUNCATED)):
                    ends &= ~values.flags(cut)
            return ends
    for column in filter(_holds_flags, sheet.others):
        if _looks_like_one(column, steps_left, last):
            if last is None:
                raise InputError(
                    f"the column {column.name[:60]} may say which outcomes end the episode: if so, "
                    f"title it terminated, and if not, delete it ({column.path})"
                )
            _warn_ignored(column, "", [])
            break
    return np.zeros(len(sheet.any_column.rows), np.bool_)


def _titled(sheet: Sheet, titles: re.Pattern[str]) -> list[Column]:
    return [column for column in sheet.others if titles.fullmatch(title_key(column.name))]


def _holds_flags(column: Column) -> bool:
    few = len(column.distinct) <= _MOST_SPELLINGS
    return few and all(values.truth(text) is not None for text in column.texts)


def _as_end_flag(column: Column, last: Flags | None) -> Flags | None:
    if not _holds_flags(column):
        odd = column.marks(lambda text: values.truth(text) is None)
        if odd.mean() > 0.5:
            _warn_ignored(column, ", since it holds more than true and false", [int(odd.argmax())])
            return None
    ends = values.flags(column)
    if last is not None and 2 * (passed := ends & ~last).sum() > ends.sum():
        _warn_ignored(column, ", since episodes go on after it", [int(passed.argmax())])
        return None
    return ends


def _looks_like_one(column: Column, steps_left: Flags | None, last: Flags | None) -> bool:
    key = title_key(column.name)
    if _TRUNCATED.fullmatch(key) or _TERMINATED.fullmatch(key) or _DONE.fullmatch(key):
        return False
    flags, vague = values.flags(column), bool(_VAGUE.fullmatch(key))
    if last is None or steps_left is None:
        return vague and bool(flags.any())
    short = last & steps_left
    # Under any other title, a column must account for most of the episodes that stop short.
    least = 1 if vague else max(2, short.sum() / 2)
    return any(
        not (marks & ~last).any() and (marks & short).sum() >= least for marks in (flags, ~flags)
    )


def _warn_ignored(column: Column, why: str, entries: list[int]) -> None:
    warn(
        f"the column {column.name[:60]} is ignored{why}: if the task itself "
        f"ended in some rows, mark them true in a column terminated ({column.where(entries)})"
    )
