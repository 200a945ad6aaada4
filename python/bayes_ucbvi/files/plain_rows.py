"""Splitting regular CSV rows with NumPy, so that a repeated cell never becomes a Python string.

This gives what the csv module would, or declines. It is what keeps a long log quick.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Coded = tuple[list[str], NDArray[np.integer]]  # some texts, and the one that each row holds

_WORD = 8  # bytes
_LONGEST_CELL = 12 * _WORD
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(_WORD + 1)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_LINE_END, _QUOTE = b'\n"'


def split_plain_rows(
    text: str, delimiter: str, width: int, places: Iterable[int]
) -> list[Coded] | None:
    """The columns at `places`, if each line holds `width` cells and quotes hide no separator."""
    raw = text.encode()
    if b"\0" in raw or not raw.endswith(b"\n"):
        return None
    padded = raw + bytes(_LONGEST_CELL + _WORD)
    data = np.frombuffer(padded, np.uint8)
    line_ends = data == _LINE_END
    ends = np.flatnonzero(line_ends | (data == ord(delimiter)))
    last = ends[width - 1 :: width]
    if len(ends) != width * np.count_nonzero(line_ends) or not line_ends[last].all():
        return None
    starts = np.append(0, ends[:-1] + 1)
    returns = data[last - 1] == ord("\r")
    if np.count_nonzero(returns) != np.count_nonzero(data == ord("\r")):
        return None
    last -= returns
    if _QUOTE in raw:
        quoted = (data[starts] == _QUOTE) & (data[ends - 1] == _QUOTE) & (ends - starts > 1)
        if 2 * np.count_nonzero(quoted) != np.count_nonzero(data == _QUOTE):
            return None
        starts, ends = starts + quoted, ends - quoted
    word_at = np.ndarray(len(padded) - _WORD, "<u8", padded, strides=(1,))
    columns = []
    for place in places:
        first = starts[place::width].copy()
        if (column := _coded(word_at, first, ends[place::width] - first)) is None:
            return None
        columns.append(column)
    return columns


def _coded(
    word_at: NDArray[np.uint64], starts: NDArray[np.intp], lengths: NDArray[np.intp]
) -> Coded | None:
    """Group equal cells by a hash of their bytes. None for a long cell, or if hashes collide."""
    if lengths.max() > _LONGEST_CELL:
        return None
    words = [
        word_at[starts + offset] & _FIRST_BYTES.take(lengths - offset, mode="clip")
        for offset in range(0, max(1, lengths.max()), _WORD)
    ]
    hashes = words[0]
    for word in words[1:]:
        hashes = (hashes ^ hashes >> np.uint64(32)) * _MIXER + word
    distinct, codes = np.unique(hashes, return_inverse=True)
    examples = np.empty(len(distinct), np.intp)
    examples[codes] = np.arange(len(codes))
    kept = [word[examples] for word in words]
    if len(words) > 1 and any((k[codes] != w).any() for k, w in zip(kept, words, strict=True)):
        return None
    cells = np.stack(kept, axis=1).astype("<u8").view(f"S{_WORD * len(words)}").ravel()
    return b"\0".join(cells.tolist()).decode().split("\0"), codes
