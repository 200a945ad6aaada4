"""A log's rows as typed columns: what is stored of a log, and what a later table is added to."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.files.archive import Record

_ARRAYS = "run", "time", "local", "reward", "terminated", "weight", "row", "source", "batch"


class Series(NamedTuple):
    """One column of a log.

    Attributes:
        kind: "state", "next_state", "action", "adjust", "unnamed", "limit", "propensity" or
            "allowed".
        name, title: The user's word for it, and what the header calls it.
        values: `(rows,)`: numbers, or positions in `labels`. NaN where a cell is blank.
        labels: None for numbers. Empty where the values are digests of labels, which are not kept
            because no output shows them and they may be people's names.
    """

    kind: str
    name: str
    title: str
    values: Floats
    labels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class LogLayout:
    """How a log's rows relate, and the user's words for them.

    Attributes:
        shape: "episodes"; "runs" of units that go on; "steps", each with its next state, in no
            known order; or "decisions", each alone.
        clock: What `time` holds: "dates" in seconds, "counts", "steps" from 0, or "places" in the
            file's order.
        keyed: Whether the unit and time, or the episode and step, identify a row.
        unit, clock_name, quantity, reward_title: What the unit, the time and the reward are called.
    """

    shape: str = "steps"
    clock: str = "places"
    keyed: bool = False
    strict: bool = False
    first_step: int = 0
    unit: str = ""
    clock_name: str = ""
    quantity: str = "reward"
    reward_title: str = "reward"
    is_cost: bool = False
    currency: str = ""


@dataclass
class RowAccount:
    """How many rows the tables had, and the lines of `LogSummary` that reading them gave."""

    sources: list[str]
    rows: int
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)

    def leave_out(self, reason: str, marks: Flags, rows: Indices) -> None:
        """Enter the marked rows, whose numbers in their table are among `rows`."""
        if count := int(marks.sum()):
            first = f"{'the first is ' * (count > 1)}row {rows[marks].min()}"
            self.left_out.append(f"{count:,} {reason} ({first})")

    def plus(self, later: "RowAccount") -> "RowAccount":
        """Return the account with that of a later table."""
        return RowAccount(
            self.sources + later.sources,
            self.rows + later.rows,
            self.left_out + [f"{reason}, in {later.sources[0]}" for reason in later.left_out],
            list(dict.fromkeys(self.notes + later.notes)),
            list(dict.fromkeys(self.violations + later.violations)),
        )


@dataclass(frozen=True, eq=False)
class LogRecords:
    """Rows sorted by run and time. A run is a unit's rows, or an episode's.

    Attributes:
        run: A digest of the unit's name. Runs of different batches are different runs.
        time, local: What orders a run's rows, and the same on the wall clock.
        reward: NaN where it is blank.
        row, source: Each row's number in its table, and that table's place in the account.
        batch: Counts the tables that used the names of earlier units for other units.
    """

    layout: LogLayout
    account: RowAccount
    series: tuple[Series, ...]
    run: Indices
    time: Floats
    local: Floats
    reward: Floats
    terminated: Flags
    weight: Floats
    row: Indices
    source: Indices
    batch: Indices

    def __len__(self) -> int:
        return len(self.run)

    def of_kind(self, *kinds: str) -> list[Series]:
        """Return the columns of these kinds."""
        return [series for series in self.series if series.kind in kinds]

    def blank(self, kind: str) -> Flags:
        """Return which rows lack a value in some column of this kind."""
        blanks = [np.isnan(series.values) for series in self.of_kind(kind)]
        return np.asarray(np.any([np.zeros(len(self), np.bool_), *blanks], axis=0))

    def matrix(self, kind: str) -> Floats:
        """Return the columns of one kind side by side, or a column of zeros if there are none."""
        return np.column_stack([s.values for s in self.of_kind(kind)] or [np.zeros(len(self))])

    @cached_property
    def starts(self) -> Flags:
        """Which rows are the first of their run."""
        return np.append(True, (np.diff(self.run) != 0) | (np.diff(self.batch) != 0))

    @cached_property
    def unit(self) -> Indices:
        """Each row's run, counted from 0."""
        return np.asarray(self.starts.cumsum() - 1)

    def take(self, chosen: Any) -> "LogRecords":
        """Return some rows, by a mask or by their places."""
        if chosen.dtype == np.bool_ and chosen.all():
            return self
        series = tuple(each._replace(values=each.values[chosen]) for each in self.series)
        arrays: dict[str, Any] = {name: getattr(self, name)[chosen] for name in _ARRAYS}
        return replace(self, series=series, **arrays)

    def where(self, entries: Sequence[int]) -> str:
        """Name the table and the rows of a few entries, for a message."""
        rows: dict[str, list[int]] = {}
        for entry in entries:
            name = self.account.sources[self.source[entry]]
            rows.setdefault(name, []).append(int(self.row[entry]))
        return "; ".join(
            f"{name}, row{'s' * (len(numbers) > 1)} {', '.join(map(str, sorted(numbers)))}"
            for name, numbers in rows.items()
        )

    @cached_property
    def fingerprints(self) -> Indices:
        """`(rows, 2)`: a hash of each row's run and time, and one that adds its decision."""
        key = mixed([self.run, self.time])
        decision = [series.values for series in self.of_kind("state", "action")]
        with np.errstate(over="ignore"):  # two tables may differ in a number's last digits
            rounded = [c.astype(np.float32).astype(np.float64) for c in (self.reward, *decision)]
        return np.column_stack([key, mixed([key, *rounded])])

    def reuses_names(self, earlier: Indices) -> bool:
        """Say whether these runs are other ones under the names of those in `earlier`.

        So it is where each table counts its episodes from 0. Then most of the runs that share a
        key with the `earlier` fingerprints have other values under it.
        """
        shared, same = map(np.isin, self.fingerprints.T, earlier.T)
        differing = np.unique(self.unit[shared & ~same])
        if self.unit[-1] == 0:
            return bool(2 * (shared & ~same).sum() > shared.sum())
        return 2 * len(differing) > len(np.unique(self.unit[shared]))

    def joined(self, later: "LogRecords") -> "LogRecords":
        """Return these rows and a later table's.

        `later` must have the same layout, and number its labels as these do. A keyed row gives way
        to its repeat, or to the version of it whose blanks are filled in.
        """
        batch, kept = int(self.batch.max()) + 1, np.ones(len(self), np.bool_)
        complete = ~(np.isnan(self.reward) | self.blank("state") | self.blank("action"))
        for old in reversed(range(batch if self.layout.keyed else 0)):
            own = self.batch == old
            if not later.reuses_names(self.fingerprints[own & complete]):
                shared, same = map(np.isin, self.fingerprints.T, later.fingerprints.T)
                batch, kept = old, ~(own & (same | (shared & ~complete)))
                break
        source, account = len(self.account.sources), self.account.plus(later.account)
        account.leave_out(f"given again in {account.sources[-1]}", ~kept, self.row)
        later = replace(later, batch=later.batch + batch, source=later.source + source)
        arrays = [np.append(getattr(self, name)[kept], getattr(later, name)) for name in _ARRAYS]
        new, series = {each[:2]: each for each in later.series}, []
        for each in self.series:
            more = new.get(each[:2], each._replace(values=np.full(len(later), np.nan)))
            series.append(more._replace(values=np.append(each.values[kept], more.values)))
        whole = LogRecords(self.layout, account, tuple(series), *arrays)
        runs = mixed([whole.batch, whole.run])
        _, first, run = np.unique(runs, return_index=True, return_inverse=True)
        return whole.take(np.lexsort((whole.time, first[run]))).without_repeats()

    def without_repeats(self) -> "LogRecords":
        """Count once the keyed rows that are equal. Different rows under one key are refused."""
        twins = np.flatnonzero(~self.starts[1:] & (np.diff(self.time) == 0))
        named = [s.values for s in self.of_kind("state", "action", "next_state")]
        columns = [self.reward, self.terminated, self.weight, *named]
        before, after = (mixed([column[rows] for column in columns]) for rows in (twins, twins + 1))
        for first in twins[before != after][:1].tolist():
            layout, cure = self.layout, "delete one, or give a time that is finer, in one column"
            what = f"two rows have the same {layout.clock_name}"
            what += f" and {layout.unit}: {cure}" if layout.unit else f": give --unit, {cure}"
            what = "an episode has one step twice" if layout.clock == "steps" else what
            raise InputError(f"{what} ({self.where([first, first + 1])})")
        again = np.isin(np.arange(len(self)), twins + 1)
        self.account.leave_out("repeating another exactly", again, self.row)
        return self.take(~again)

    def to_record(self) -> Record:
        """Return JSON-able metadata and arrays."""
        series = [[each.kind, each.name, each.title, each.labels] for each in self.series]
        metadata = {"layout": asdict(self.layout), "account": asdict(self.account)}
        arrays = {f"series{place}": each.values for place, each in enumerate(self.series)}
        return metadata | {"series": series}, arrays | {n: getattr(self, n) for n in _ARRAYS}

    @classmethod
    def from_record(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Any]) -> "LogRecords":
        """Undo `to_record`."""
        series = tuple(
            Series(kind, name, title, arrays[f"series{i}"], None if names is None else tuple(names))
            for i, (kind, name, title, names) in enumerate(metadata["series"])
        )
        held = {name: arrays[name] for name in _ARRAYS}
        if len({array.shape for array in (*held.values(), *(s.values for s in series))}) != 1:
            raise InputError("the columns of its log differ in length")
        layout, account = LogLayout(**metadata["layout"]), RowAccount(**metadata["account"])
        return cls(layout, account, series, **held)


def digests(texts: Iterable[str]) -> Indices:
    """Return a 53-bit hash of each text, which a float holds exactly."""
    hashes = (hashlib.blake2b(t.encode(errors="replace"), digest_size=8).digest() for t in texts)
    return np.asarray(np.frombuffer(b"".join(hashes), "<u8") >> 11, np.int64)


def mixed(columns: Sequence[NDArray[Any]]) -> Indices:
    """Return a 64-bit hash of each row of these columns, by SplitMix64's finaliser."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if column.dtype.kind == "f":
            column = np.where(np.isnan(column), np.nan, column + 0.0).view(np.int64)
        state += column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state.view(np.int64)


def places_in_runs(run: NDArray[Any]) -> Indices:
    """Return how many entries of its own run come before each, where runs are contiguous."""
    places = np.arange(len(run), dtype=np.int64)
    firsts = np.maximum.accumulate(np.where(np.diff(run, prepend=-1) != 0, places, 0))
    return np.asarray(places - firsts)
