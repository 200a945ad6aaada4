"""What became of a log's rows, for its keeper to check."""

from dataclasses import dataclass, field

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
