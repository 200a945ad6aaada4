"""States and actions as rows of numbers: a measurement as it is, any other value by its place."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.variables import Space
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property

Row = tuple[float, ...]


class MeasuredSpace(Space):
    """Its codes are rows. A whole number still stands for a place on the grid of actions."""

    def code_of_parts(self, parts: Iterable[Any]) -> Any:
        pairs = zip(self.variables, parts, strict=True)
        return tuple(v.real.checked(v.name, x) if v.real else float(v.digit(x)) for v, x in pairs)

    def parts(self, code: Any) -> list[Any]:
        if isinstance(code, int | np.integer):
            return super().parts(int(code))
        pairs = zip(self.variables, code, strict=True)
        return [float(number) if v.real else v.values[int(number)] for v, number in pairs]

    @cached_property
    def grid(self) -> Floats:
        """The row of each place."""
        pairs = zip(self.variables, self.digits(np.arange(self.size)), strict=True)
        return np.column_stack([v.amounts[d] if v.real else d for v, d in pairs]).astype(float)

    @cached_property
    def rows(self) -> list[Row]:
        return [tuple(row) for row in self.grid.tolist()]

    def place(self, code: Any) -> int:
        """The nearest on the grid."""
        place = 0
        for variable, number in zip(self.variables, code, strict=True):
            digit = variable.digit(number) if variable.real else int(number)
            place = place * len(variable.values) + digit
        return place

    def checked_codes(self, codes: NDArray[Any]) -> Any:
        if not codes.size:
            return np.empty((0, len(self.variables)))
        if codes.ndim != 2 or codes.shape[1] != len(self.variables) or codes.dtype.kind != "f":
            raise InputError(f"it holds an impossible {self.what}")
        for variable, column in zip(self.variables, codes.T, strict=True):
            if variable.real:
                for extreme in column.min(), column.max():
                    variable.real.checked(variable.name, extreme)
            elif not np.isin(column, range(len(variable.values))).all():
                raise InputError(f"it holds an impossible {variable.name}")
        return codes.astype(float)
