"""The set of states, actions or parameters, and its encodings.

A point has three forms: the user's *value*, such as a dictionary; a *row* of floats, one for each
variable; and an integer *index*, which counts like digits with the last variable changing fastest.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.variables import LARGEST, Real, Variable, plain

MAX_VARIABLES = 128
MAX_INDEX = 2**62

_DEFAULT_GRIDS = 7, 5, 3  # values of each continuous action, where there are 1, 2, or more
_MAX_LISTED_IN_BOX = {"action": 4096, "state": 100}  # whole numbers; more are taken as continuous

# How variables make up one of the user's values. It is JSON, so that files can hold it:
# {"variable": place}, {"dict": [[key, form], ...]}, {"tuple": [form, ...]}, or
# {"array": [form, ...], "shape": [...], "dtype": name}.
Form = dict[str, Any]


@dataclass(frozen=True)
class Space:
    """Named variables, and the form in which the user writes their values.

    Attributes:
        what: `"state"`, `"action"` or `"parameter"`, for messages.
    """

    variables: tuple[Variable, ...]
    form: Form
    what: str

    def __post_init__(self) -> None:
        if not self.variables or len(set(self.names)) < len(self.names):
            raise InputError(
                f"the {self.what} needs one or more variables, each with a name of its own"
            )

    @classmethod
    def of(cls, given: Any, what: str, grid: int | None = None) -> "Space":
        """Return the space of a Gymnasium space, a list, a range, a `Real` or a `Variable`, or of
        a dictionary of those. `grid` is for the continuous actions that have none of their own.
        """
        variables: list[Variable] = []
        form = _form(given, None, what, variables)
        return cls(_with_grids(variables, what, grid), form, what)

    @cached_property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @cached_property
    def sizes(self) -> list[int]:
        """Each variable's number of values: a continuous action's grid, and 1 for such a state."""
        return [len(variable.values) for variable in self.variables]

    @cached_property
    def size(self) -> int:
        return math.prod(self.sizes)

    @property
    def width(self) -> int:
        """The number of variables, which is the length of a row."""
        return len(self.variables)

    @cached_property
    def continuous(self) -> Flags:
        """Which variables are a `Real`."""
        return np.array([variable.real is not None for variable in self.variables])

    @cached_property
    def is_continuous(self) -> bool:
        return bool(self.continuous.any())

    def require_size(self, most: int) -> None:
        """Refuse a space of more than `most` points, naming the variables to coarsen."""
        if self.size > most:
            largest = sorted(zip(self.sizes, self.names, strict=True), key=lambda pair: -pair[0])
            listed = ", ".join(f"{name} ({size:,} values)" for size, name in largest[:3])
            raise InputError(
                f"the {self.what}'s variables make {self.size:,} combinations, and the limit is "
                f"{most:,}: coarsen or drop the largest, {listed}"
            )

    def row(self, value: Any, extend: bool = False) -> tuple[float, ...]:
        """Return the row of a user's value. With `extend`, a count may exceed its range."""
        pairs = zip(self.variables, self.parts(value), strict=True)
        return tuple([variable.number(part, extend) for variable, part in pairs])

    def value(self, row: Sequence[float] | Floats) -> Any:
        """Return the user's value of a row."""
        return self.values(np.array([row], np.float64))[0]

    def values(self, rows: Floats) -> list[Any]:
        """Return the user's value of each row of `(n, width)`."""
        points = zip(*self.columns(rows), strict=True)
        if self._flat_keys is not None:
            return [dict(zip(self._flat_keys, parts, strict=False)) for parts in points]
        return [_assemble(self.form, parts) for parts in points]

    def columns(self, rows: Floats) -> list[list[Any]]:
        """Return, for each variable, its values in these rows as the user writes them."""
        return [v.values_of(column) for v, column in zip(self.variables, rows.T, strict=True)]

    def parts(self, value: Any) -> list[Any]:
        """Return each variable's part of a user's value, unchecked."""
        keys = self._flat_keys
        if keys is not None and type(value) is dict and value.keys() == keys.keys():
            return [value[key] for key in keys]
        if self.size == 1 and not self.is_continuous and (value is None or _is_empty(value)):
            return [variable.values[0] for variable in self.variables]  # as for an A/B test
        return _parts(self.form, value, self.what)

    def index_of(self, value: Any) -> int:
        """Return the index of a user's value."""
        index = 0
        for variable, part in zip(self.variables, self.parts(value), strict=True):
            index = index * len(variable.values) + variable.position(part)
        return index

    def value_at(self, index: int) -> Any:
        """Return the user's value of an index."""
        parts = []
        for variable in reversed(self.variables):
            index, position = divmod(index, len(variable.values))
            parts.append(variable.values[position])
        return _assemble(self.form, parts[::-1])

    def positions(self, rows: Floats) -> Indices:
        """Return each number's position among its variable's values, `(n, width)`."""
        pairs = zip(self.variables, rows.T, strict=True)
        return np.stack([variable.positions(column) for variable, column in pairs], 1)

    def index(self, rows: Floats) -> Indices:
        """Return the index of each row, or of the nearest point where it is not one."""
        return self.positions(rows) @ self.strides

    def rows(self, indices: Indices) -> Floats:
        """Return the row of each index, `(n, width)`."""
        places = indices // self.strides[:, None] % np.array(self.sizes)[:, None]
        return np.stack([v.numbers[p] for v, p in zip(self.variables, places, strict=True)], 1)

    @cached_property
    def strides(self) -> Indices:
        self.require_size(MAX_INDEX)
        return np.array([math.prod(self.sizes[i + 1 :]) for i in range(self.width)])

    @cached_property
    def grid(self) -> Floats:
        """The row of every index, `(size, width)`."""
        return self.rows(np.arange(self.size))

    def clip(self, rows: Floats) -> Floats:
        """Return the nearest valid rows."""
        (low, high), whole, uneven = self._box
        valid = np.minimum(np.maximum(np.where(whole, np.rint(rows) + 0, rows), low), high)
        for place in uneven:
            valid[:, place] = self.variables[place].clip(rows[:, place])
        return np.asarray(valid)

    @cached_property
    def _box(self) -> tuple[Floats, Flags, list[int]]:
        """Each variable's ends, whether it is listed, and those whose values are not a run."""
        far, listed = np.array([-np.inf, np.inf]), [not (v.real or v.edges) for v in self.variables]
        runs = [v.extensible or not v.numeric for v in self.variables]
        uneven = np.flatnonzero(np.greater(listed, runs)).tolist()
        ends = [
            v.clip(far) if place not in uneven else far for place, v in enumerate(self.variables)
        ]
        return np.transpose(ends), np.array(listed), uneven

    def describe(self, row: Sequence[float] | Floats) -> str:
        """Return a row as `name=value, ...`, for a message."""
        pairs = zip(self.names, self.columns(np.array([row], np.float64)), strict=True)
        return ", ".join(f"{name}={column[0]!r}" for name, column in pairs)

    def extended(self, rows: Floats) -> "Space":
        """Return the space whose counts' ranges cover these rows: itself, if they already do."""
        variables = list(self.variables)
        for place, (variable, column) in enumerate(zip(self.variables, rows.T, strict=True)):
            if variable.extensible and len(column):
                low = min(variable.values[0], int(column.min()))
                high = max(variable.values[-1], int(column.max()))
                if (wider := range(low, high + 1)) != variable.values:
                    variables[place] = replace(variable, values=wider, exceeded=True)
        if tuple(variables) == self.variables:
            return self
        return replace(self, variables=tuple(variables))

    def translated(self, rows: Floats, source: "Space") -> Floats:
        """Return rows of `source` as rows of this space, matching variables and labels by name."""
        if missing := [name for name in self.names if name not in source.names]:
            raise InputError(f"the other {self.what} has no variable {missing[0]}")
        columns = []
        for variable in self.variables:
            place = source.names.index(variable.name)
            distinct, back = np.unique(rows[:, place], return_inverse=True)
            values = source.variables[place].values_of(distinct)
            columns.append(np.array([variable.number(v, extend=True) for v in values])[back])
        return np.stack(columns, 1)

    def checked_rows(self, rows: Any) -> Floats:
        """Return stored rows, unless one is impossible."""
        found = np.asarray(rows, np.float64).reshape(-1, self.width)
        if not (np.abs(found) < LARGEST).all() or (self.extended(found).clip(found) != found).any():
            raise InputError(f"it holds an impossible {self.what}")
        return found

    @cached_property
    def _flat_keys(self) -> dict[str, None] | None:
        """The keys, where a value is a dictionary of plain variables, which is the usual case."""
        entries = self.form.get("dict", ())
        is_flat = entries and all("variable" in inner for _, inner in entries)
        return dict.fromkeys(key for key, _ in entries) if is_flat else None

    def to_record(self) -> dict[str, Any]:
        return {"variables": [v.to_record() for v in self.variables], "form": self.form}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], what: str) -> "Space":
        space = cls(tuple(map(Variable.from_record, record["variables"])), record["form"], what)
        if space.index_of(space.value_at(space.size - 1)) != space.size - 1:
            raise InputError(f"its {what} variables do not match their form")
        return space


def _is_empty(value: Any) -> bool:
    return isinstance(value, Mapping) and not value


def _parts(form: Form, value: Any, what: str) -> list[Any]:
    if "variable" in form:
        return [value]
    if "dict" in form:
        keys, inner = zip(*form["dict"], strict=True)
        if not hasattr(value, "keys"):
            raise InputError(f"the {what} must be a dictionary of {', '.join(keys)}, not {value!r}")
        if missing := [key for key in keys if key not in value]:
            raise InputError(f"the {what} {value!r} has no {missing[0]}")
        if unknown := [key for key in value.keys() if key not in keys]:  # noqa: SIM118
            raise InputError(f"the {what} has no variable {unknown[0]!r}: it has {', '.join(keys)}")
        given = [value[key] for key in keys]
    else:
        inner = form.get("tuple") or form["array"]
        given = plain(np.ravel(np.array(value, object)) if "array" in form else value)
        if not isinstance(given, tuple) or len(given) != len(inner):
            raise InputError(f"the {what} needs {len(inner)} values, not {value!r}")
    return [part for pair in zip(inner, given, strict=True) for part in _parts(*pair, what)]


def _assemble(form: Form, parts: Sequence[Any]) -> Any:
    if "variable" in form:
        return parts[form["variable"]]
    if "dict" in form:
        return {key: _assemble(inner, parts) for key, inner in form["dict"]}
    values = [_assemble(inner, parts) for inner in form.get("tuple") or form["array"]]
    if "tuple" in form:
        return tuple(values)
    return np.array(values, form["dtype"]).reshape(form["shape"])


def _form(given: Any, name: str | None, what: str, variables: list[Variable]) -> Form:
    """Append the variables of `given`, and return its form. The whole has no `name`."""
    own = what if name is None else name
    if isinstance(given, Mapping):
        if not all(isinstance(key, str) for key in given):
            raise InputError(f"the names of the {what}'s variables must be text: {list(given)}")
        prefix = "" if name is None else f"{name}."
        return {"dict": [[k, _form(v, prefix + k, what, variables)] for k, v in given.items()]}
    if hasattr(given, "sample") and hasattr(given, "contains"):
        return _gymnasium_form(given, name, what, variables)
    _require_few(len(variables) + 1, what)
    given = Variable(own, (), given) if isinstance(given, Real) else given
    given = given if isinstance(given, Variable) else Variable.listed(own, given)
    variables.append(replace(given, name=own))
    return {"variable": len(variables) - 1}


def _require_few(count: int, what: str) -> None:
    if count > MAX_VARIABLES:
        raise InputError(
            f"the {what} has more than {MAX_VARIABLES} variables: drop some, or see bu.deep, "
            "which takes long vectors and images"
        )


def _gymnasium_form(space: Any, name: str | None, what: str, variables: list[Variable]) -> Form:
    from gymnasium import spaces

    own = what if name is None else name

    def each(parts: Iterable[Any]) -> list[Form]:
        return [_form(part, f"{own}[{i}]", what, variables) for i, part in enumerate(parts)]

    def whole(start: Any, size: Any) -> Variable:
        return Variable(own, range(int(start), int(start) + int(size)))

    if isinstance(space, spaces.Discrete):
        return _form(whole(space.start, space.n), name, what, variables)
    if isinstance(space, spaces.Tuple):
        return {"tuple": each(space.spaces)}
    if not isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box):
        raise InputError(
            f"{own} is {space}, which is not a Box, Discrete, MultiDiscrete, MultiBinary, Tuple "
            "or Dict space"
        )
    _require_few(math.prod(space.shape), what)
    parts: list[Variable | Real]
    if isinstance(space, spaces.MultiDiscrete):
        parts = list(map(whole, space.start.flat, space.nvec.flat))
    elif isinstance(space, spaces.MultiBinary):
        parts = [whole(0, 2)] * math.prod(space.shape)
    else:
        parts = [
            whole(low, high - low + 1)
            if space.dtype.kind != "f" and high - low < _MAX_LISTED_IN_BOX.get(what, 100)
            else Real(low, high, strict=what == "action")
            for low, high in zip(
                space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True
            )
        ]
    return {"array": each(parts), "shape": list(space.shape), "dtype": str(space.dtype)}


def _with_grids(variables: list[Variable], what: str, grid: int | None) -> tuple[Variable, ...]:
    count = sum(variable.real is not None for variable in variables)
    if grid is not None and not count:
        raise InputError("grid= is for an action that is a Real or a Box, and there is none")

    def placed(name: str, real: Real) -> Variable:
        if what not in ("action", "parameter"):
            if real.grid is not None:
                raise InputError(f"{name} is a {what}, which needs no grid: leave that out")
            return Variable(name, (min(max(0.0, real.low), real.high),), real)
        if not math.isfinite(real.high - real.low):
            raise InputError(f"the {what} {name} needs both ends, as in Real(-1, 1)")
        real = replace(real, grid=real.grid or grid)
        size = real.grid or _DEFAULT_GRIDS[min(count, len(_DEFAULT_GRIDS)) - 1]
        return Variable(
            name, tuple(np.unique(np.linspace(real.low, real.high, size)).tolist()), real
        )

    return tuple(placed(v.name, v.real) if v.real else v for v in variables)
