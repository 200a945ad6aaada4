"""Reading a table from a CSV file, a workbook, a Parquet file or a data frame."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.delimited import read_csv
from bayes_ucbvi.files.frames import read_frame, read_parquet
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.inputs import protect
from bayes_ucbvi.files.sheet import Sheet
from bayes_ucbvi.files.values import DECIMALS
from bayes_ucbvi.files.workbook import read_workbook, sheet_names

WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"
PARQUET = ".parquet", ".pq"


def suffix(table: Any) -> str:
    """Return a path's suffix in lower case, or "" for a table in memory."""
    return Path(table).suffix.lower() if isinstance(table, str | PathLike) else ""


def has_sheet(table: Any, name: str) -> bool:
    names = sheet_names(Path(table)) if _is_workbook(table) else []
    return name.strip().casefold() in (title.strip().casefold() for title in names)


def read_sheet(
    table: Any, wanted: Wanted, sheet: str | None = None, *, decimal: str | None = None
) -> Sheet:
    """Read every column, without empty rows. A file's suffix tells its format.

    `decimal` is one of `DECIMALS`. It is needed only where no number of a column settles it.
    """
    if sheet is not None and suffix(table) not in WORKBOOKS:
        raise InputError(f"a sheet is named, {sheet!r}, but the table is not .xlsx, .xls or .ods")
    mark = None if decimal is None else DECIMALS[checks.choice("decimal", decimal, DECIMALS)]
    is_path = isinstance(table, str | PathLike)
    found = _read_file(Path(table), wanted, sheet) if is_path else read_frame(table, wanted)
    return found.map(lambda column: replace(column, decimal=mark))


def _read_file(path: Path, wanted: Wanted, sheet: str | None) -> Sheet:
    if (size := path.stat().st_size) > limits.FILE_BYTES:
        raise InputError(f"{path} holds {size:,} bytes, and the limit is {limits.FILE_BYTES:,}")
    protect(path)
    if path.is_dir() or suffix(path) in PARQUET:
        return read_parquet(path, wanted)
    if suffix(path) in (".xlsb", ".numbers", ".zip", ".xz", ".json", ".jsonl", ".feather"):
        raise InputError(f"{path.name} is in a format that is not read: save it as .csv or .xlsx")
    return read_workbook(path, wanted, sheet) if _is_workbook(path) else read_csv(path, wanted)


def _is_workbook(table: Any) -> bool:
    if suffix(table) != ".xls":
        return suffix(table) in WORKBOOKS
    with Path(table).open("rb") as file:  # business programs often give a text file this name
        return file.read(2) in (b"PK", b"\xd0\xcf")
