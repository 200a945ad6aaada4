"""Matching what people type in a cell with the values that are already known."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayes_ucbvi.files import labels, values

_CODE = re.compile(r"0\d+|\d{16,}")  # such as 007, or an id too long for a float


def matcher(known: Sequence[Any], edges: Sequence[float] = ()) -> Callable[[str], int | None]:
    """Return a function from a cell's text to its place among the `known` values, or None.

    A cell matches by its text, else in any case, else as a number or a truth value. With `edges`,
    a number matches its band.
    """
    are_flags = all(value in (False, True) for value in known)

    def forms(text: str) -> list[Any]:
        name = labels.label(text)
        number = values.truth(name) if are_flags else values.any_number(name)
        return [name, _folded(name), None if _CODE.fullmatch(name) else number]

    tables: list[dict[Any, int | None]] = [{}, {}, {}]
    for place, value in enumerate(known):
        for table, form in zip(tables, forms(str(value)), strict=True):
            table[form] = None if form in table or form is None or form != form else place

    def find(text: str) -> int | None:
        found = [table.get(form) for table, form in zip(tables, forms(text), strict=True)]
        if edges and values.is_number(text):
            return int(np.searchsorted(edges, values.any_number(text), "right"))
        return next((place for place in found if place is not None), None)

    return find


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
