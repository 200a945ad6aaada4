"""Dictionary encoding of a column's cells, whether they are Python objects or an Arrow array."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError

_MISSING = {"nan", "NaN", "<NA>", "NaT"}  # as NumPy and pandas print it
_EXACT = 2**53


class EncodedCells(NamedTuple):
    """Cell `i` is `distinct[codes[i]]`."""

    distinct: Any  # an Arrow array of text or of numbers
    codes: NDArray[np.integer]
    stored: NDArray[np.float64] | None = None  # where the source holds a number, and else NaN
    order: tuple[str, ...] | None = None  # the labels of an ordered categorical


def cell_text(cell: Any) -> str:
    """Return the text that a CSV file would hold for a typed cell."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) <= _EXACT:
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, np.timedelta64):
        cell = cell.astype("m8[us]").item()
    text = "" if cell is None or cell is np.ma.masked else str(cell)
    return "" if text in _MISSING else text


def encode_objects(cells: Iterable[Any]) -> EncodedCells:
    """Encode cells of mixed types. A number's value is kept, so its mark is never in doubt."""
    import pyarrow as pa

    code_of: dict[str, int] = {}
    codes, numbers = [], {}
    for cell in cells:
        codes.append(code_of.setdefault(text := cell_text(cell), len(code_of)))
        if text and isinstance(cell, float | np.floating | Decimal):
            numbers[text] = float(text)
    try:
        distinct = pa.array(list(code_of), pa.string())
    except UnicodeError as error:
        raise InputError(f"a cell is not valid text: {error}") from None
    stored = np.array([numbers.get(text, np.nan) for text in code_of]) if numbers else None
    return EncodedCells(distinct, np.array(codes, np.int32), stored)


def encode_arrow(array: Any) -> EncodedCells:
    """Encode an Arrow array. Numbers stay numbers, durations become hours, and the rest text."""
    import pyarrow as pa
    from pyarrow import types

    array, order = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]), None
    if types.is_dictionary(array.type):
        labels = array.unify_dictionaries().combine_chunks()
        order = tuple(map(cell_text, labels.dictionary.to_pylist())) if array.type.ordered else None
        array = pa.chunked_array([labels.dictionary.cast(_plain(labels.type)).take(labels.indices)])
    kind = array.type
    if types.is_duration(kind):
        array = pa.array(array.to_numpy() / np.timedelta64(1, "h"))
    elif types.is_decimal(kind) or types.is_float32(kind):  # by text, so that 0.1 stays 0.1
        array = array.cast(pa.string()).cast(pa.float64())
    elif types.is_boolean(kind):
        array = pa.array(["False", "True"]).take(array.cast(pa.int8()))
    elif types.is_timestamp(kind) or types.is_date(kind) or "string" in str(kind).partition("<")[0]:
        array = array.cast(pa.large_string() if kind != pa.string() else kind)
    elif not (types.is_integer(kind) or types.is_float64(kind)):
        return encode_objects(array.to_pylist())._replace(order=order)
    is_text = "string" in str(array.type)
    encoded = (array.fill_null("") if is_text else array).dictionary_encode("encode")
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    distinct = encoded.dictionary
    stored = None if is_text else distinct.to_numpy(zero_copy_only=False).astype(float, copy=False)
    return EncodedCells(distinct, encoded.indices.to_numpy(), stored, order)


def _plain(dictionary: Any) -> Any:
    """Return the type of a dictionary's values, but for string views, which Arrow cannot `take`."""
    import pyarrow as pa

    return pa.large_string() if "string" in str(dictionary.value_type) else dictionary.value_type
