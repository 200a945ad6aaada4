"""One variable of a state, an action or a rule's parameters: continuous, or with listed values."""

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats, Indices

MAX_VALUES = 10_000_000
LARGEST = 1e100  # so that sums of squares stay finite
ROUNDING = 1.2e-7  # the relative error of a number that was made in single precision

_UNBOUNDED = 1e30  # environments often write the largest float for infinity


@dataclass(frozen=True)
class Real:
    """A continuous variable from `low` to `high`. In a state, either end may be left out.

    Args:
        grid: For an action, how many evenly spaced values it may take, the ends among them.
            Without it, any value between the ends may be advised.
        strict: False takes values past the ends too, as is done for a Gymnasium `Box`.
    """

    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    grid: int | None = None
    strict: bool = field(default=True, repr=False)

    def __post_init__(self) -> None:
        for name, no_end in ("low", -math.inf), ("high", math.inf):
            end = getattr(self, name)
            number = checks.floats(f"a Real's {name}", no_end if end is None else end)
            if number.ndim or np.isnan(number):
                raise InputError(f"a Real's {name} must be a number or None, not {end!r}")
            infinite = number * math.copysign(1, no_end) >= _UNBOUNDED
            object.__setattr__(self, name, no_end if infinite else float(number))
        if not self.low <= self.high or self.low >= _UNBOUNDED or self.high <= -_UNBOUNDED:
            raise InputError(f"a Real needs low <= high, not {self.low:g} and {self.high:g}")
        if self.grid is not None:
            object.__setattr__(self, "grid", checks.integer("grid", self.grid, 2, 4096))

    def checked(self, name: str, value: Any) -> float:
        """Return `value` as a float, or raise an error that names the variable."""
        if type(value) is not float:
            if isinstance(value, np.ndarray | np.generic) and value.size == 1:
                value = math.nan if np.ma.is_masked(value) else value.item()
            if not isinstance(value, numbers.Real):
                raise InputError(f"{name} must be a number, not {value!r}")
        if not abs(value) < LARGEST:
            raise NotFiniteError(f"{name} must be a finite number below 1e100, not {value!r}")
        number, low, high = float(value), self.low, self.high
        if self.strict and not low <= number <= high:
            if not low - ROUNDING * abs(low) <= number <= high + ROUNDING * abs(high):
                raise InputError(f"{name} must be from {low:g} to {high:g}, not {number!r}")
            return min(max(number, low), high)
        return number

    def to_record(self) -> dict[str, Any]:
        low, high = (end if math.isfinite(end) else None for end in (self.low, self.high))
        return {"low": low, "high": high, "grid": self.grid, "strict": self.strict}


class NotFiniteError(InputError):
    """A NaN or an infinity where a number was due. From a simulator, it fails one episode."""


@dataclass(frozen=True)
class Variable:
    """A named variable. In a row of floats, a number stands as itself and a label by its position.

    Attributes:
        values: The values in order. A continuous action has its grid here, and a continuous state
            a single placeholder.
        real: The ends of a continuous variable.
        edges: Cuts a number into bands, one for each of `values`. An edge begins the band above it.
        extensible: Whether this is a count whose `range` was a guess, which data may exceed.
        exceeded: Whether data has done so. Any whole number is then taken.
    """

    name: str
    values: Sequence[Any]
    real: Real | None = None
    edges: tuple[float, ...] = ()
    extensible: bool = False
    exceeded: bool = False

    @classmethod
    def listed(cls, name: str, given: Any) -> "Variable":
        """Return the variable whose values are those of a list or a range."""
        if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
            raise InputError(
                f"{name} needs its values in order, as a list or a range, not {given!r}"
            )
        is_range = isinstance(given, range)
        values = given if is_range else tuple(map(plain, islice(given, MAX_VALUES + 1)))
        if not values:
            raise InputError(f"{name} has no values")
        if isinstance(values, range):
            return cls(name, values, extensible=values.step == 1)
        assert isinstance(values, tuple)
        if len(values) > MAX_VALUES:
            raise InputError(f"{name} has more values than the limit of {MAX_VALUES:,}: coarsen it")
        try:
            distinct = len(set(values))
        except TypeError:
            raise InputError(f"the values of {name} must be numbers, text or tuples") from None
        if distinct < len(values) or any(value != value for value in values):
            raise InputError(f"the values of {name} must be distinct, and none may be NaN")
        return cls(name, values)

    @cached_property
    def numeric(self) -> bool:
        """Whether the values are numbers that a float holds exactly, as opposed to labels."""
        return isinstance(self.values, range) or all(
            isinstance(value, numbers.Real) and abs(value) < LARGEST and float(value) == value  # type: ignore[operator]
            for value in self.values
        )

    @cached_property
    def numbers(self) -> Floats:
        """What stands for each of `values` in a row."""
        if isinstance(values := self.values if self.numeric else range(len(self.values)), range):
            return np.arange(values.start, values.stop, values.step, dtype=np.float64)
        return np.array(values, np.float64)

    @property
    def listing(self) -> str:
        """A few of the values, for a message."""
        if len(self.values) <= 8:
            return ", ".join(map(repr, self.values))
        return ", ".join([*map(repr, self.values[:3]), "...", repr(self.values[-1])])

    def find(self, value: Any) -> int | None:
        """Return a value's position, or None. A number may be off by a rounding, as 0.1 * 3 is."""
        if self.real is not None or self.edges:
            return int(self.positions(np.array([self.number(value)]))[0])
        if type(value) is not int:
            value = plain(value)
            if isinstance(value, tuple) and len(value) == 1 and self.numeric:
                value = value[0]
        if isinstance(self.values, range):
            if isinstance(value, int):
                return self.values.index(value) if value in self.values else None
        else:
            try:
                return self._position_of[value]
            except (KeyError, TypeError):
                pass
        if self.numeric and isinstance(value, float):
            if not math.isfinite(value):
                raise NotFiniteError(f"{self.name} must be one of {self.listing}, not {value!r}")
            nearest = int(self.positions(np.array([value]))[0])
            if math.isclose(self.numbers[nearest], value, rel_tol=2 * ROUNDING, abs_tol=1e-12):
                return nearest
        return None

    def position(self, value: Any) -> int:
        """Return a value's position, or raise an error that names the variable."""
        if (position := self.find(value)) is None:
            raise InputError(f"{self.name} must be one of {self.listing}, not {plain(value)!r}")
        return position

    def number(self, value: Any, extend: bool = False) -> float:
        """Return what stands for a value in a row. With `extend`, a count may exceed its range."""
        if self.real is not None or self.edges:
            return (self.real or _ANY_NUMBER).checked(self.name, value)
        if self.exceeded or (extend and self.extensible):
            count = plain(value)
            if isinstance(count, int | float) and abs(count) < 2**53 and count == int(count):
                return float(count)
        position = self.position(value)
        return float(self.values[position] if self.numeric else position)

    def positions(self, column: Floats) -> Indices:
        """Return the position of the value nearest to each number of a column, or of its band."""
        if self.edges:
            return np.searchsorted(self.edges, column, "right")
        if isinstance(values := self.values if self.numeric else range(len(self.values)), range):
            places = np.rint((column - values.start) / values.step)
            return np.minimum(np.maximum(places, 0), len(values) - 1).astype(np.int64)
        order, midpoints = self._sorted
        return np.asarray(order[midpoints.searchsorted(column)])

    def values_of(self, column: Floats) -> list[Any]:
        """Return the user's values for a column of numbers."""
        if self.real is not None or self.edges:
            return list(column.tolist())
        if self.extensible:
            return list(np.rint(column).astype(np.int64).tolist())
        values = self.values
        return [values[position] for position in self.positions(column).tolist()]

    def clip(self, column: Floats) -> Floats:
        """Return the nearest valid numbers."""
        if self.real is not None:
            return column.clip(self.real.low, self.real.high) if self.real.strict else column
        return column if self.edges else self.numbers[self.positions(column)]

    @cached_property
    def _position_of(self) -> dict[Any, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def _sorted(self) -> tuple[Indices, Floats]:
        order = self.numbers.argsort()
        return order, (self.numbers[order][1:] + self.numbers[order][:-1]) / 2

    def to_record(self) -> dict[str, Any]:
        values = self.values
        if not isinstance(values, range) and not _is_storable(tuple(values)):
            raise InputError(
                f"the values of {self.name} cannot be stored: use numbers, text, None, or tuples "
                "of those"
            )
        listed = [values.start, values.stop, values.step] if isinstance(values, range) else values
        return {
            "name": self.name,
            "is_range": isinstance(values, range),
            "values": list(listed),
            "real": self.real and self.real.to_record(),
            "edges": list(self.edges),
            "extensible": self.extensible,
            "exceeded": self.exceeded,
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Variable":
        name, real = str(record["name"]), record["real"] and Real(**record["real"])
        given = range(*record["values"]) if record["is_range"] else record["values"]
        values, edges = cls.listed(name, given).values, tuple(map(float, record["edges"]))
        flags = (bool(record[key] and record["is_range"]) for key in ("extensible", "exceeded"))
        variable = cls(name, values, real, edges, *flags)
        if edges and list(map(variable.find, values)) != list(range(len(edges) + 1)):
            raise InputError(f"the bands of {name} do not match its values")
        return variable


_ANY_NUMBER = Real()


def plain(value: Any) -> Any:
    """Return a value with NumPy's types replaced by Python's, and lists by tuples."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def _is_storable(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_storable, value))
    return value is None or type(value) in (bool, int, float, str)
