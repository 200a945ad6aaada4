"""A table held in memory or in a Parquet file, read as a sheet is. Its rows count from 1."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import sheet
from bayes_ucbvi.files.cells import cell_text
from bayes_ucbvi.files.header import Header, Wanted

_BYTES_A_CELL = 80
_AT_ONCE = 2**16


def read_frame(table: Any, wanted: Wanted) -> sheet.Sheet:
    """From a data frame, a dictionary of columns, or a list of dictionaries."""
    titles, columns = _columns(table)
    for title, cells in zip(titles, columns, strict=True):
        if (
            getattr(cells, "ndim", 1) != 1
            or isinstance(cells, str)
            or not hasattr(cells, "__len__")
        ):
            raise InputError(f"the table's column {title} must be one list of values")
    if len(lengths := set(map(len, columns))) > 1:
        raise InputError(f"the table's columns must have one length, not {sorted(lengths)}")
    if lengths <= {0}:
        raise InputError("the table has no rows")
    return _sheet("the table", list(map(str, titles)), columns.__getitem__, wanted)


def read_parquet(path: str, wanted: Wanted) -> sheet.Sheet:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(
            f'reading {path} needs PyArrow: pip install "bayes-ucbvi[parquet]", or save it as CSV'
        ) from None
    with Path(path).open("rb") as file:
        try:
            stored = parquet.ParquetFile(file)
            titles, about = stored.schema_arrow.names, stored.metadata
            unpacked = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
            cells = about.num_rows * min(len(titles), len(wanted.required) + 3)
            limits.require_memory(f"reading {path}", _BYTES_A_CELL * cells + unpacked)
            return _sheet(path, titles, lambda place: stored.read([titles[place]])[0], wanted)
        except (pyarrow.ArrowException, OSError, OverflowError, UnicodeError) as error:
            raise InputError(f"{path} is damaged, or is not a Parquet file: {error}") from None


def _columns(table: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(table, Mapping):
        return list(table), list(table.values())
    if hasattr(table, "iloc") and hasattr(table, "columns"):  # pandas, whose index may hold data
        index = table.index
        levels = [name for name in index.names if name is not None and name not in table.columns]
        columns = [table.iloc[:, place].array for place in range(table.shape[1])]
        return [*levels, *table.columns], [*map(index.get_level_values, levels), *columns]
    if hasattr(table, "collect_schema"):  # Polars, lazy or not
        frame = table.lazy().collect()
        return frame.columns, frame.get_columns()
    if hasattr(table, "column_names"):  # Arrow
        return table.column_names, table.columns
    if isinstance(table, np.ndarray) and table.dtype.names:
        return list(table.dtype.names), [table[name] for name in table.dtype.names]
    if isinstance(table, Sequence) and all(isinstance(row, Mapping) for row in table):
        titles = list(dict.fromkeys(title for row in table for title in row))
        return titles, [[row.get(title) for row in table] for title in titles]
    raise InputError(
        "a table must be a file's path, a data frame, a dictionary of columns or a list of "
        f"dictionaries, not {type(table).__name__}"
    )


def _sheet(
    path: str, titles: list[str], cells: Callable[[int], Any], wanted: Wanted
) -> sheet.Sheet:
    header = wanted.best(path, [wanted.match(titles, 0)])
    whole = {place: _column(path, header, place, cells(place)) for place in header.places.values()}
    others, sampled = [], sheet.sampled_places(header, wanted)
    for place in sorted(set(range(len(titles))) - set(whole)):
        given = cells(place)
        first = _column(path, header, place, given[: sheet.BATCH])
        if wanted.stand_in and wanted.stand_in(titles[place], first.texts):
            whole[place] = _column(path, header, place, given)
        if place in sampled:
            others.append(_column(path, header, place, given[: sheet.SAMPLED_ROWS]))
    return sheet.assembled(header, whole, others)


def _column(path: str, header: Header, place: int, cells: Any) -> sheet.Column:
    rows = np.arange(1, len(cells) + 1)
    if (array := _plain_array(cells)) is not None:
        distinct, codes = np.unique(array, return_inverse=True)
        own_text = array.dtype.kind == "M" or array.dtype.itemsize < 8  # tolist would alter these
        texts = list(map(cell_text, distinct if own_text else distinct.tolist()))
        name, title = header.name(place), header.cells[place]
        return sheet.Column(path, ",", name, texts, codes.astype(np.int32), rows, title)
    coder = sheet.Coder()
    for first in range(0, len(cells), _AT_ONCE):
        part = cells[first : first + _AT_ONCE]
        lister = next((m for m in ("to_pylist", "to_list", "tolist") if hasattr(part, m)), None)
        coder.add(list(map(cell_text, getattr(part, lister)() if lister else part)))
    return coder.column(path, header, place, rows)


def _plain_array(cells: Any) -> np.ndarray | None:
    """Numbers or dates, if NumPy holds them as they are. Gaps would make floats of long ids."""
    if not (hasattr(cells, "__array__") and len(cells)) or np.ma.isMaskedArray(cells):
        return None
    if np.asarray(cells[:1]).dtype.kind not in "biufM":
        return None
    kind = getattr(cells, "dtype", getattr(cells, "type", None))
    if getattr(kind, "time_zone", getattr(kind, "tz", None)):  # NumPy would move them to UTC
        return None
    array = np.asarray(cells)
    if array.dtype.kind == "f":
        return None if (np.abs(array) >= np.float64(2**53)).any() else array
    return array if array.dtype.kind in "biuM" and array.ndim == 1 else None
