"""Reading a table from a CSV file, a workbook, a Parquet file or a data frame."""

import os
from pathlib import Path
from typing import Any

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.delimited import read_csv
from bayes_ucbvi.files.frames import read_frame, read_parquet
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.inputs import protect
from bayes_ucbvi.files.sheet import Sheet
from bayes_ucbvi.files.workbook import read_workbook, sheet_names

WORKBOOKS = ".xlsx", ".xlsm", ".ods"
PARQUET = ".parquet", ".pq"


def is_path(table: object) -> bool:
    return isinstance(table, str | os.PathLike)


def suffix(table: Any) -> str:
    return Path(table).suffix.lower() if is_path(table) else ""


def has_sheet(table: Any, name: str) -> bool:
    names = sheet_names(os.fspath(table)) if suffix(table) in WORKBOOKS else []
    return name.strip().casefold() in (title.strip().casefold() for title in names)


def read_sheet(table: Any, wanted: Wanted, sheet: str | None = None) -> Sheet:
    """The wanted columns, without empty rows. A file's suffix tells its format."""
    if sheet is not None and suffix(table) not in WORKBOOKS:
        raise InputError(f"a sheet is named, {sheet!r}, but the table is not .xlsx or .ods")
    if not is_path(table):
        return read_frame(table, wanted)
    path = os.fspath(table)
    protect(path)
    if (size := Path(path).stat().st_size) > limits.FILE_BYTES:
        raise InputError(f"{path} holds {size:,} bytes, and the limit is {limits.FILE_BYTES:,}")
    if suffix(path) in WORKBOOKS:
        return read_workbook(path, wanted, sheet)
    return (read_parquet if suffix(path) in PARQUET else read_csv)(path, wanted)
