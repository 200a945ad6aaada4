"""How many of a log's rows were used, and why any were not."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.files.sheet import Column

TOTALS = "of totals or notes"
CLOSING = "with a state alone, which says where the row before led"
LAST = "last of their unit, so that what followed is not known"
GAP = "before a gap, so that what followed is not known"
REPEATS = "repeating another exactly"
EXPECTED = TOTALS, CLOSING, LAST


@dataclass
class Account:
    """`left_out` has, for each reason, how many rows and the number of the first."""

    rows: int
    left_out: dict[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def used(self) -> int:
        return self.rows - sum(count for count, _ in self.left_out.values())

    def note(self, reason: str, marks: NDArray[np.bool_], column: Column) -> None:
        if marks.any():
            count, first = self.left_out.get(reason, (0, int(column.rows[marks.argmax()])))
            self.left_out[reason] = count + int(marks.sum()), first

    def reasons(self) -> list[str]:
        return [
            f"{count:,} {reason} ({'the first is ' * (count > 1)}row {first})"
            for reason, (count, first) in self.left_out.items()
        ]
