"""A table as dictionary-encoded columns, whatever its source."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.cells import EncodedCells, cell_text
from bayes_ucbvi.files.header import Header, Wanted

Floats = NDArray[np.float64]
Selection = NDArray[np.bool_] | NDArray[np.intp]


@dataclass(frozen=True)
class Column:
    """Entry `i` holds `texts[codes[i]]`, and stands in row `rows[i]` of the file, from 1.

    Every text is in use, so work on a column is done once for each distinct cell.
    """

    path: str  # the file's name, and any sheet's
    delimiter: str  # empty for a workbook
    name: str
    title: str  # as the header has it, with any unit
    place: int  # among the file's columns
    rows: NDArray[np.int64]
    distinct: Any  # the rest are as in `EncodedCells`
    codes: NDArray[np.integer]
    stored: Floats | None = None
    order: tuple[str, ...] | None = None
    decimal: str | None = None  # the decimal mark, if the user gave it

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def is_text(self) -> bool:
        """Whether `distinct` holds text, and not numbers."""
        return "string" in str(self.distinct.type)

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells as Python strings, which are costly for a million measurements."""
        cells: list[Any] = self.distinct.to_pylist()
        return cells if self.is_text else list(map(cell_text, cells))

    @cached_property
    def trimmed(self) -> Any:
        """The distinct cells as an Arrow array of text, with no spaces around them."""
        import pyarrow as pa
        import pyarrow.compute as pc

        text = self.distinct if self.is_text else pa.array(self.texts, pa.string())
        return pc.utf8_trim_whitespace(text)

    @cached_property
    def plain_numbers(self) -> Floats | None:
        """Each text's number, if all are finite and written as a program writes them."""
        try:
            numbers = self.distinct.cast("float64").to_numpy() if self.is_text else self.stored
        except ValueError:
            return None
        return numbers if numbers is not None and np.isfinite(numbers).all() else None

    def matches(self, pattern: str) -> NDArray[np.bool_]:
        """Return for each text whether this regular expression is found in it, in any case."""
        import pyarrow.compute as pc

        return np.asarray(pc.match_substring_regex(self.trimmed, f"(?i){pattern}"), np.bool_)

    def blank(self) -> NDArray[np.bool_]:
        """Return for each entry whether it is empty, or holds only spaces."""
        if self.stored is not None and not self.is_text:
            return np.isnan(self.stored).take(self.codes)
        return self.matches("^$").take(self.codes)

    def marks(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """Return for each entry whether its text passes."""
        return np.fromiter(map(bool, map(test, self.texts)), np.bool_).take(self.codes)

    def cells(self) -> list[Any]:
        """Return each entry as a number if the source stores one, and else as its text."""
        cells = np.array(self.texts, object)
        if self.stored is not None:
            exact = np.abs(self.stored) < 2**53
            cells[exact] = [n if n % 1 else int(n) for n in self.stored[exact].tolist()]
        return list(cells[self.codes])

    def only(self, kept: Selection) -> "Column":
        """Return some entries, by a mask or by their places."""
        if kept.dtype == np.bool_ and kept.all():
            return self
        codes = self.codes[kept]
        used = np.bincount(codes, minlength=len(self.distinct)) > 0
        return replace(
            self,
            rows=self.rows[kept],
            distinct=self.distinct.take(np.flatnonzero(used)),
            codes=(used.cumsum(dtype=np.int32) - 1)[codes],
            stored=None if self.stored is None else self.stored[used],
        )

    def where(self, entries: list[int]) -> str:
        """Name the file and the rows of some entries, which are in order."""
        rows = self.rows[entries].tolist()
        if len(rows) < 2:
            return ", ".join([self.path, *(f"row {row}" for row in rows)])
        if rows[-1] - rows[0] == len(rows) - 1:
            return f"{self.path}, rows {rows[0]} to {rows[-1]}"
        return f"{self.path}, rows {', '.join(map(str, rows[:8]))}{', ...' * (len(rows) > 8)}"

    def fault(self, bad: ArrayLike, cause: str) -> InputError:
        """Return an error about the first cell that holds one of the texts marked `bad`."""
        entry = int(np.take(bad, self.codes).argmax())
        text = cell_text(self.distinct[self.codes[entry]].as_py()).strip()
        what = f"{text[:60]!r} {cause}" if text else "is empty"
        footer = not text and 0 < entry == len(self) - 1
        hint = ": if that row holds totals or a note, delete it" * footer
        return InputError(f"{self.name} {what} ({self.where([entry])}){hint}")


@dataclass(frozen=True)
class Sheet:
    """The `columns` that were asked for, by name, and all `others` that have a title."""

    columns: dict[str, Column]
    others: list[Column] = field(default_factory=list)
    hidden_rows: Sequence[int] = ()  # of a workbook, from 1
    notes: list[str] = field(default_factory=list)  # what a reader should be told of the reading

    @classmethod
    def of(
        cls, path: str, wanted: Wanted, header: Header, cells: Iterable[EncodedCells]
    ) -> "Sheet":
        """Assemble the cells below a header, without empty rows or copies of the header."""
        encoded = list(cells)
        rows = np.arange(len(encoded[0].codes)) + header.row + 1
        every = [
            Column(path, header.delimiter, header.name(at), header.cells[at], at, rows, *found)
            for at, found in enumerate(encoded)
        ]
        named = {name: every[place] for name, place in header.places.items()}
        empty = np.ones(len(rows), np.bool_)
        deciding = every if wanted.whole_rows or not named else named.values()
        for column in sorted(deciding, key=lambda column: len(column.distinct)):
            some, repeated = column.only(empty), {"", *map(str.lower, header.parts[column.place])}
            nothing = [" ".join(text.lower().split()) in repeated for text in some.texts]
            empty[empty] = np.array(nothing, np.bool_)[some.codes]
        if empty.all():
            raise InputError(f"{path} has no rows below its header")
        notes = [f"the header is rows {header.row - header.height + 1} to {header.row}"]
        others = [column for column in every if column.place not in header.places.values()]
        others = [column for column in others if wanted.whole_rows or column.title.strip()]
        return cls(named, others, notes=notes * (header.row >= header.height > 1)).only(~empty)

    @property
    def any_column(self) -> Column:
        """A column to name the file and its rows with."""
        return next(iter(self.columns.values() or self.others))

    @property
    def hidden(self) -> NDArray[np.bool_]:
        """For each entry, whether the workbook hides its row."""
        return np.isin(self.any_column.rows, self.hidden_rows)

    def in_order(self) -> list[Column]:
        """Return every column, in the file's order."""
        return sorted([*self.columns.values(), *self.others], key=lambda column: column.place)

    def map(self, change: Callable[[Column], Column]) -> "Sheet":
        """Return the sheet with every column changed."""
        columns = {name: change(column) for name, column in self.columns.items()}
        return replace(self, columns=columns, others=list(map(change, self.others)))

    def only(self, kept: Selection) -> "Sheet":
        """Return some entries, by a mask or by their places."""
        return self.map(lambda column: column.only(kept))
