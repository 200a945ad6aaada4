"""Reading a table in memory, or in Parquet files. Its rows count from 1."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.cells import EncodedCells, cell_text, encode_arrow, encode_objects
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.inputs import protect
from bayes_ucbvi.files.sheet import Sheet

_BYTES_A_CELL = 40
_DAMAGE = OSError, ArithmeticError, ValueError, LookupError, TypeError


def read_frame(table: Any, wanted: Wanted, name: str = "the table") -> Sheet:
    """Read a data frame, a dictionary of columns, or a list of dictionaries."""
    titles, columns = _columns(table)
    for title, cells in zip(titles, columns, strict=True):
        is_list = hasattr(cells, "__len__") and not isinstance(cells, str)
        if getattr(cells, "ndim", 1) != 1 or not is_list:
            raise InputError(f"the table's column {title} must be one list of values")
    if len(lengths := set(map(len, columns))) > 1:
        raise InputError(f"the table's columns must have one length, not {sorted(lengths)}")
    if lengths <= {0}:
        raise InputError(f"{name} has no rows")
    levels = [title if isinstance(title, tuple) else (title,) for title in titles]
    rows = [[str(t[i]) if i < len(t) else "" for t in levels] for i in range(max(map(len, levels)))]
    header = wanted.best(name, [wanted.match(rows, 0)])
    return Sheet.of(name, wanted, header, map(_encoded, columns))


def read_parquet(path: Path, wanted: Wanted) -> Sheet:
    """Read a Parquet file, or a folder of them, whose names such as `site=A` are columns too."""
    import pyarrow as pa
    from pyarrow import dataset

    try:
        stored = dataset.dataset(path, format="parquet", partitioning="hive")
        parts = list(stored.get_fragments())
        size = sum(group.total_byte_size for part in parts for group in part.row_groups)
        cells = sum(part.metadata.num_rows for part in parts) * len(stored.schema)
        limits.require_memory(f"reading {path.name}", _BYTES_A_CELL * cells + size)
        for part in parts:
            protect(part.path)
        # Otherwise the first file's columns and types would stand for all.
        schemas = [stored.schema, *(part.physical_schema for part in parts[1:])]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        table = stored.replace_schema(schema).to_table(use_threads=False)
        table.validate(full=True)
        return read_frame(_as_pandas_wrote_it(table), wanted, path.name)
    except InputError:
        raise
    except (pa.ArrowException, *_DAMAGE) as error:
        kind = "a folder of Parquet files" if path.is_dir() else "a Parquet file"
        cause = str(error).partition("\n")[0].replace(str(path), path.name)
        raise InputError(f"{path.name} is damaged, or is not {kind}: {cause}") from None


def _as_pandas_wrote_it(table: Any) -> Any:
    """pandas keeps periods, intervals and an index that counts rows only in the metadata."""
    about = table.schema.pandas_metadata or {}
    own_types = any("pandas." in f"{field.type} {field.metadata}" for field in table.schema)
    if own_types and find_spec("pandas"):
        return table.to_pandas()
    for index in about.get("index_columns", ()):
        if isinstance(index, str) and index.startswith("__index_level_"):
            table = table.drop_columns([index])
        elif isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            counted = range(index["start"], index["stop"], index["step"])
            if len(counted) == len(table):
                table = table.add_column(0, str(index["name"]), [counted])
    return table


def _columns(table: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(table, Mapping):
        return list(table), list(table.values())
    if hasattr(table, "iloc") and hasattr(table, "columns"):  # pandas, whose index may hold data
        index = table.index
        levels = [name for name in index.names if name is not None and name not in table.columns]
        columns = [table.iloc[:, place] for place in range(table.shape[1])]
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


def _encoded(cells: Any) -> EncodedCells:
    import pyarrow as pa

    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return encode_arrow(cells)
    kind: Any = getattr(cells, "dtype", "object")
    is_ordered = getattr(kind, "ordered", False) or type(kind).__name__ == "Enum"  # pandas, Polars
    order = tuple(map(cell_text, kind.categories)) if is_ordered else None
    # Arrow would give mixed objects one type and one time zone, and periods no calendar.
    by_arrow = str(kind).lower() != "object" or set(map(type, cells)) in ({str}, {int}, {float})
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if by_arrow:
            array = cells.to_arrow() if hasattr(cells, "to_arrow") else pa.array(cells)
            if "pandas." not in str(array.type):
                return encode_arrow(array)._replace(order=order)
    return encode_objects(cells)._replace(order=order)
