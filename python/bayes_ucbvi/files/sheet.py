"""The columns of a table as text, whatever its source."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count
from operator import itemgetter, not_

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.header import Header, Wanted

BATCH = 256  # rows: few enough to stay in the cache, and not to wake the garbage collector
SAMPLED_ROWS = 200 * BATCH
_SAMPLED_COLUMNS = 40
_TEXTS_REMEMBERED = 2**16


@dataclass(frozen=True)
class Column:
    """Entry `i` holds `texts[codes[i]]`, and stands in row `rows[i]` of the file, from 1.

    Every text is in use. Most repeats are left out, so there are far fewer texts than entries.
    """

    path: str
    delimiter: str
    name: str
    texts: list[str]
    codes: NDArray[np.integer]
    rows: NDArray[np.int64]
    title: str = ""  # as the header has it, with any unit

    def where(self, entries: list[int]) -> str:
        """The file and the rows of some entries, which are in order."""
        rows = self.rows[entries].tolist()
        if len(rows) < 2:
            return ", ".join([self.path, *(f"row {row}" for row in rows)])
        if rows[-1] - rows[0] == len(rows) - 1:
            return f"{self.path}, rows {rows[0]} to {rows[-1]}"
        return f"{self.path}, rows {', '.join(map(str, rows[:8]))}{', ...' * (len(rows) > 8)}"

    def blank(self) -> NDArray[np.bool_]:
        return self._blank.take(self.codes)

    @cached_property
    def plain_numbers(self) -> NDArray[np.float64] | None:
        """Each text's number, if all are finite and written as Python would read them."""
        try:
            numbers = np.fromiter(map(float, self.texts), np.float64, len(self.texts))
        except ValueError:
            return None
        return numbers if np.isfinite(numbers).all() else None

    @cached_property
    def _blank(self) -> NDArray[np.bool_]:
        if self.plain_numbers is not None:
            return np.zeros(len(self.texts), np.bool_)
        return np.fromiter(map(not_, map(str.strip, self.texts)), np.bool_, len(self.texts))

    def only(self, kept: NDArray[np.bool_] | NDArray[np.intp]) -> "Column":
        """Some entries, by a mask or by their places."""
        if kept.dtype == np.bool_ and kept.all():
            return self
        codes = self.codes[kept]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        texts = list(compress(self.texts, used.tolist()))
        codes = (used.cumsum(dtype=np.int32) - 1)[codes]
        return replace(self, texts=texts, codes=codes, rows=self.rows[kept])

    def marks(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """For each entry, whether its text passes."""
        return np.fromiter(map(bool, map(test, self.texts)), np.bool_).take(self.codes)

    def fault(self, bad: ArrayLike, cause: str) -> InputError:
        """An error about the first cell that holds one of the texts marked `bad`."""
        entry = int(np.take(bad, self.codes).argmax())
        text = self.texts[self.codes[entry]].strip()
        what = f"{text[:60]!r} {cause}" if text else "is empty"
        footer = not text and 0 < entry == len(self.rows) - 1
        hint = ": if that row holds totals or a note, delete it" * footer
        return InputError(f"{self.name} {what} ({self.where([entry])}){hint}")


@dataclass(frozen=True)
class Sheet:
    """`columns` go by the names asked for. The rest are named by their titles."""

    columns: dict[str, Column]
    stand_ins: list[Column]
    others: list[Column] = field(default_factory=list)  # of the first entries only

    @property
    def any_column(self) -> Column:
        """To name the file and its rows with."""
        return next(iter(self.columns.values()))

    def only(self, kept: NDArray[np.bool_]) -> "Sheet":
        if kept.all():
            return self
        return Sheet(
            {name: column.only(kept) for name, column in self.columns.items()},
            [column.only(kept) for column in self.stand_ins],
            [column.only(kept[: len(column.codes)]) for column in self.others],
        )


@dataclass(frozen=True)
class Repeated:
    """Cells with each text given once."""

    texts: list[str]
    codes: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.codes)


Cells = Sequence[str] | Repeated


def gathered(
    path: str, header: Header, batches: Iterable[Sequence[Cells]], wanted: Wanted
) -> Sheet:
    """From the rows below a header, a few at a time, as the cells of each of its columns."""
    coders = {place: Coder() for place in header.places.values()}
    sampled = {place: Coder() for place in sampled_places(header, wanted)}
    done = 0
    for batch in batches:
        if wanted.stand_in and not done:
            for place, title in enumerate(header.cells):
                cells = batch[place]
                texts = cells.texts if isinstance(cells, Repeated) else cells
                if place not in coders and wanted.stand_in(title, texts):
                    coders[place] = Coder()
        for place, coder in (*coders.items(), *(sampled.items() if done < SAMPLED_ROWS else ())):
            coder.add(batch[place])
        done += len(batch[0])
    rows = np.arange(done) + header.row + 1

    def finished(held: dict[int, Coder]) -> dict[int, Column]:
        return {place: coder.column(path, header, place, rows) for place, coder in held.items()}

    return assembled(header, finished(coders), list(finished(sampled).values()))


def sampled_places(header: Header, wanted: Wanted) -> list[int]:
    taken = set(header.places.values())
    titled = [i for i, title in enumerate(header.cells) if title.strip() and i not in taken]
    return titled[: _SAMPLED_COLUMNS * wanted.samples_others]


def assembled(header: Header, by_place: dict[int, Column], others: list[Column]) -> Sheet:
    """Without empty rows, or copies of the header where exports were pasted together."""
    named = {name: by_place[place] for name, place in header.places.items()}
    stand_ins = [c for place, c in by_place.items() if place not in header.places.values()]
    sheet = Sheet(named, stand_ins, others)
    empty = np.ones(len(sheet.any_column.rows), np.bool_)
    for name, column in sorted(named.items(), key=lambda pair: len(pair[1].texts)):
        if empty.any():
            nothing = "", header.cells[header.places[name]].strip()
            empty &= np.array([text.strip() in nothing for text in column.texts])[column.codes]
    if empty.all():
        raise InputError(f"{sheet.any_column.path} has no rows below its header")
    return sheet.only(~empty)


class Coder:
    """Gathers a column's cells, keeping a repeated text once."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._code_of: dict[str, int] = defaultdict(count().__next__)
        self._codes = bytearray()
        self._repeats = True

    def add(self, cells: Cells) -> None:
        if isinstance(cells, Repeated):
            done = len(self._codes)
            self.add(cells.texts)
            self._codes[done:] = np.frombuffer(self._codes[done:], np.uintc)[cells.codes].tobytes()
            return
        if not self._repeats:
            first = len(self._texts)
            self._codes += np.arange(first, first + len(cells), dtype=np.uintc).tobytes()
            self._texts += cells
            return
        # itemgetter and pack keep the loops in C.
        found = itemgetter(*cells)(self._code_of)
        self._codes += struct.pack(f"{len(cells)}I", *(found if len(cells) > 1 else [found]))
        if len(self._code_of) > _TEXTS_REMEMBERED:  # a larger table costs more than it saves
            self._texts += self._code_of
            self._code_of.clear()
            self._repeats = len(self._texts) < len(self._codes) // 8  # half of the cells

    def column(self, path: str, header: Header, place: int, rows: NDArray[np.int64]) -> Column:
        texts, codes = [*self._texts, *self._code_of], np.frombuffer(self._codes, np.uintc)
        name, title = header.name(place), header.cells[place]
        return Column(path, header.delimiter, name, texts, codes, rows[: len(codes)], title)
