"""A variable that is measured, not counted."""

import math
import numbers
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError

MOST_MEASUREMENTS = 12
MOST_REAL_ACTIONS = 2
TOO_MANY = "drop some, or see bu.deep, which takes long vectors and images"

_LARGEST = 1e100
_NO_END = 1e30  # environments often write the largest float for infinity
_ROUNDING = 1.2e-7  # of a number that was made in single precision


@dataclass(frozen=True)
class Real:
    """A measurement from `low` to `high`. In a state, either end may be left out.

    Args:
        grid: For an action, how many evenly spaced values are tried, the ends among them.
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
            infinite = number * math.copysign(1, no_end) >= _NO_END
            object.__setattr__(self, name, no_end if infinite else float(number))
        if not self.low <= self.high or self.low >= _NO_END or self.high <= -_NO_END:
            raise InputError(f"a Real needs low <= high, not {self.low:g} and {self.high:g}")
        if self.grid is not None:
            object.__setattr__(self, "grid", checks.integer("grid", self.grid, 2, 4096))

    def checked(self, name: str, value: Any) -> float:
        if type(value) is not float:
            if isinstance(value, np.ndarray | np.generic) and value.size == 1:
                value = math.nan if np.ma.is_masked(value) else value.item()
            if not isinstance(value, numbers.Real):
                raise InputError(f"{name} must be a number, not {value!r}")
        if not abs(value) < _LARGEST:
            raise InputError(f"{name} must be a finite number below 1e100, not {value!r}")
        value, low, high = float(value), self.low, self.high
        if self.strict and not low <= value <= high:
            if not low - _ROUNDING * abs(low) <= value <= high + _ROUNDING * abs(high):
                raise InputError(f"{name} must be from {low:g} to {high:g}, not {value!r}")
            return min(max(value, low), high)
        return float(value)

    def levels(self, name: str, usual: int) -> tuple[float, ...]:
        """Its values as an action."""
        if not math.isfinite(self.high - self.low):
            raise InputError(f"{name} needs both ends to be an action, as in Real(-1, 1)")
        return tuple(np.unique(np.linspace(self.low, self.high, self.grid or usual)).tolist())

    def to_record(self) -> dict[str, Any]:
        low, high = (end if math.isfinite(end) else None for end in (self.low, self.high))
        return {"low": low, "high": high, "strict": self.strict}
