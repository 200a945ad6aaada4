"""What became of a log's rows, for its keeper to check."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.text import printable


@dataclass(frozen=True)
class LogSummary:
    """How a log was read. It prints as a few lines.

    Attributes:
        source: The names of its tables, without their folders.
        rows, used: The rows below the header that are not empty, and those counted as decisions.
        left_out: Each reason that rows were not used, with their count.
        columns: How each column was read.
        warnings: Likely mistakes, and where the log cannot answer.
        doubts: Faults of the table that rule out any verdict, each with its cure.
        unit, units: What a run of rows belongs to, if that is named, and how many there are.
        period: What one step is, such as "month".
        quantity: What is to be raised or, if `is_cost`, lowered.
        first_step: What the log calls step 0.
        reading: How the rows were taken to follow one another.
        notes: What else was assumed, such as that hidden rows count.
    """

    source: str
    rows: int
    used: int
    left_out: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    unit: str = ""
    units: int = 0
    period: str = "step"
    quantity: str = "reward"
    is_cost: bool = False
    currency: str = ""
    first_step: int = 0
    reading: str = ""
    notes: list[str] = field(default_factory=list)

    def facts(self) -> list[tuple[str, str]]:
        """Return the account of the data, as pairs of a heading and a text."""
        return [
            ("log", f"{self.source}: {self.used:,} of {self.rows:,} rows used"),
            *(("not used", reason) for reason in self.left_out),
            *(("note", note) for note in self.notes),
            *[("order", self.reading)] * bool(self.reading),
            *self.columns.items(),
        ]

    def __str__(self) -> str:
        lines = [*self.facts(), *(("warning", text) for text in (*self.doubts, *self.warnings))]
        return "\n".join(printable(f"{name}: {text}") for name, text in lines)


@dataclass(frozen=True)
class Summary:
    """It prints as a few lines.

    Attributes:
        rows, used: The rows below the header that are not empty, and those counted as steps.
        left_out: Each reason that rows were not used, with their count.
        columns: How each column of the state and the action was read.
        warnings: Where the log cannot answer.
        unit, units: What a run of rows belongs to, and how many there are. "" if nothing is named.
        period: What one step is, such as "month".
        quantity: What is to be raised or, if `is_cost`, lowered.
        first_step: What the log calls step 0.
    """

    source: str
    rows: int
    used: int
    left_out: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    unit: str = ""
    units: int = 0
    period: str = "step"
    quantity: str = "reward"
    is_cost: bool = False
    currency: str = ""
    first_step: int = 0
    reading: str = ""  # how the rows were taken to follow one another

    def facts(self) -> list[tuple[str, str]]:
        return [
            ("log", f"{self.source}: {self.used:,} of {self.rows:,} rows used"),
            *(("not used", reason) for reason in self.left_out),
            *[("order", self.reading)] * bool(self.reading),
            *self.columns.items(),
        ]

    def plus(self, source: str, rows: int, used: int, left_out: list[str]) -> "Summary":
        """With a later table of the same kind."""
        reasons = [*self.left_out, *(f"{reason}, in {source}" for reason in left_out)]
        totals = f"{self.source} and {source}", self.rows + rows, self.used + used
        return replace(self, source=totals[0], rows=totals[1], used=totals[2], left_out=reasons)

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Summary":
        blank = cls("", 0, 0)
        if any(type(record[f.name]) is not type(getattr(blank, f.name)) for f in fields(cls)):
            raise InputError("its account of the log is damaged")
        return cls(**record)

    def __str__(self) -> str:
        lines = [*self.facts(), *(("warning", text) for text in self.warnings)]
        return "\n".join(printable(f"{name}: {text}") for name, text in lines)
