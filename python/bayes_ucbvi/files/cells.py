"""A typed cell of a workbook or a frame, as the text that a CSV file would hold."""

from typing import Any

import numpy as np

_MISSING = {"nan", "<NA>", "NaT"}  # as NumPy and pandas print it
_EXACT = 2**53


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) <= _EXACT:
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    text = "" if cell is None or cell is np.ma.masked else str(cell)
    return "" if text in _MISSING else text
