"""A table held in memory, read as a sheet is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.sheet import Chooser, Column, Sheet, title_key

_MISSING = {"nan", "<NA>", "NaT"}  # as NumPy and pandas print it


def sheet_of(
    table: Any, required: Sequence[str], optional: Sequence[str], stand_in: Chooser | None = None
) -> Sheet:
    """From a data frame, a dictionary of columns, or a list of dictionaries. Rows count from 1."""
    given = {str(title): column for title, column in _columns(table)}
    keys = [title_key(title) for title in given]
    named = {}
    for name in *required, *optional:
        if keys.count(title_key(name)) > 1:
            raise InputError(f"the table has more than one column {name}")
        if title_key(name) in keys:
            named[name] = _column(name, list(given.values())[keys.index(title_key(name))])
        elif name in required:
            raise InputError(f"the table has no column {name}: it has {', '.join(given) or 'none'}")
    known = set(map(title_key, named))
    others = [_column(title, given[title]) for title in given if title_key(title) not in known]
    if len(lengths := {len(column.rows) for column in (*named.values(), *others)}) > 1:
        raise InputError(f"the table's columns must have one length, not {sorted(lengths)}")
    if lengths == {0}:
        raise InputError("the table has no rows")
    return Sheet(named, [c for c in others if stand_in and stand_in(c.name, c.texts)])


def _columns(table: Any) -> list[tuple[Any, Any]]:
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        return [(title, table[title]) for title in getattr(table, "columns", table)]
    if isinstance(table, Sequence) and all(isinstance(row, Mapping) for row in table):
        titles = dict.fromkeys(title for row in table for title in row)
        return [(title, [row.get(title) for row in table]) for title in titles]
    raise InputError(
        "a table must be a CSV file's path, a data frame, a dictionary of columns or a list of "
        f"dictionaries, not {type(table).__name__}"
    )


def _column(name: str, cells: Any) -> Column:
    if getattr(cells, "ndim", 1) != 1 or isinstance(cells, str) or not hasattr(cells, "__len__"):
        raise InputError(f"the table's column {name} must be one list of values")
    place: dict[str, int] = {}
    codes = np.array([place.setdefault(_text(cell), len(place)) for cell in cells], np.int64)
    return Column("the table", ",", name, list(place), codes, np.arange(1, len(codes) + 1))


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    return "" if cell is None or cell is np.ma.masked or str(cell) in _MISSING else str(cell)
