"""Many lines of a CSV file at once, where no cell is quoted. The `csv` module takes all else."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bayes_ucbvi.files.sheet import Repeated

_LONGEST = 64  # bytes of a cell
_WORD = 8
_MASKS = np.array([256**size - 1 for size in range(_WORD + 1)], np.uint64)


def columns(text: str, mark: str, width: int) -> list[Repeated] | None:
    """None unless each line has `width` short cells, and no quote."""
    data = text.encode().replace(b"\r\n", b"\n")
    if not data.endswith(b"\n") or any(odd in data for odd in (b'"', b"\r", b"\0")):
        return None
    raw = np.frombuffer(data + bytes(_LONGEST + _WORD), np.uint8)
    ends = np.flatnonzero((raw == ord(mark)) | (raw == ord("\n")))
    if len(ends) != width * data.count(b"\n") or (raw[ends[width - 1 :: width]] != ord("\n")).any():
        return None
    starts = np.append(0, ends[:-1] + 1)
    if (lengths := ends - starts).max() > _LONGEST:
        return None
    words = sliding_window_view(raw, _WORD).view("<u8")[:, 0]
    return [_column(words, starts[place::width], lengths[place::width]) for place in range(width)]


def _column(
    words: NDArray[np.uint64], starts: NDArray[np.intp], lengths: NDArray[np.intp]
) -> Repeated:
    """Cells are compared as whole numbers, 8 bytes at a time, so only distinct ones become text."""
    parts = [
        words[starts + done] & _MASKS[(lengths - done).clip(0, _WORD)]
        for done in range(0, max(lengths.max(), 1), _WORD)
    ]
    codes = np.unique(parts[0], return_inverse=True)[1]
    for part in parts[1:]:
        keys = codes * len(part) + np.unique(part, return_inverse=True)[1]
        codes = np.unique(keys, return_inverse=True)[1]
    sample = np.empty(codes.max() + 1, np.intp)
    sample[codes] = np.arange(len(codes))
    cells = np.column_stack([part[sample] for part in parts]).astype("<u8")
    texts = b"\n".join(cells.view(f"S{_WORD * len(parts)}").ravel().tolist())
    return Repeated(texts.decode().split("\n"), codes)
