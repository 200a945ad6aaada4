"""The user's own states and actions, and the codes that stand for them inside."""

import math
import numbers
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.real import MOST_MEASUREMENTS, MOST_REAL_ACTIONS, TOO_MANY, Real
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property

Codes = NDArray[np.int64]
Digits = NDArray[np.int32]

MOST_VALUES = 10_000
MOST_VARIABLES = 62
MOST_STATES = 2**62
MOST_ACTIONS = 4096
_GRIDS = 7, 5  # values of each Real action, where there is one and where there are two
_FEW_WHOLE_NUMBERS = 100  # in a Box of them, up to which they are listed

# How variables make up one of the user's values. It is JSON, so that files can hold it:
# {"variable": place}, {"dict": [[key, form], ...]}, {"tuple": [form, ...]}, or
# {"array": [form, ...], "shape": [...], "dtype": name}.
Form = dict[str, Any]


@dataclass(frozen=True)
class Variable:
    """A `real` action has its grid as `values`. A `real` state has one, which means nothing.

    With `edges`, each value stands for a band of numbers, and an edge begins the band above it.
    """

    name: str
    values: tuple[Any, ...]
    real: Real | None = None
    edges: tuple[float, ...] = ()

    @cached_property
    def numeric(self) -> bool:
        return all(
            isinstance(value, numbers.Real) and abs(float(value)) < 1e100 for value in self.values
        )

    @cached_property
    def amounts(self) -> NDArray[np.float64]:
        """The values as numbers. Labels count from 0, in the order given."""
        return np.array(self.values if self.numeric else range(len(self.values)), np.float64)

    @cached_property
    def _digits(self) -> dict[Any, int]:
        return {value: digit for digit, value in enumerate(self.values)}

    @property
    def listing(self) -> str:
        shown = [repr(value) for value in self.values]
        return ", ".join(shown if len(shown) <= 8 else [*shown[:3], "...", shown[-1]])

    def digit(self, value: Any) -> int:
        if (digit := self.find(value)) is None:
            raise InputError(f"{self.name} must be one of {self.listing}, not {_plain(value)!r}")
        return digit

    def find(self, value: Any) -> int | None:
        """A value's place. A number may be off by a rounding, as 0.1 * 3 is."""
        if self.real is not None:
            return int(np.abs(self.amounts - self.real.checked(self.name, value)).argmin())
        if self.edges:
            return bisect_right(self.edges, Real().checked(self.name, value))
        value = _plain(value)
        try:
            return self._digits[value]
        except (KeyError, TypeError):
            pass
        if self.numeric and isinstance(value, float):
            nearest = int(np.abs(self.amounts - value).argmin())
            if math.isclose(self.amounts[nearest], value, rel_tol=2e-7, abs_tol=1e-12):
                return nearest
        return None


class Space:
    """States or actions. A code counts like digits: the last variable changes fastest."""

    def __init__(self, variables: Iterable[Variable], form: Form, what: str) -> None:
        self.variables, self.form, self.what = tuple(variables), form, what
        self.names = [variable.name for variable in self.variables]
        self.sizes = [len(variable.values) for variable in self.variables]
        self.size = math.prod(self.sizes)
        if not self.variables or len(set(self.names)) < len(self.names):
            raise InputError(f"the {what} needs one or more variables, each with a name of its own")
        most = MOST_ACTIONS if what == "action" else MOST_STATES
        if self.size > most:
            raise InputError(
                f"the {what}'s variables make {self.size:,} combinations, and the limit is "
                f"{most:,}: {self.what_to_coarsen()}"
            )
        self.strides = np.array([math.prod(self.sizes[i + 1 :]) for i in range(len(self.sizes))])

    @classmethod
    def of(cls, given: Any, what: str, grid: int | None = None) -> "Space":
        """From a dictionary of each variable's values, one list of values, or a Gymnasium space."""
        variables: list[Variable] = []
        form = _form(given, None, what, variables)
        return cls(_with_grids(variables, what, grid), form, what)

    @property
    def is_measured(self) -> bool:
        return any(variable.real for variable in self.variables)

    def what_to_coarsen(self, sizes: Iterable[int] | None = None) -> str:
        largest = sorted(zip(sizes or self.sizes, self.names, strict=True), key=lambda x: -x[0])
        listed = ", ".join(f"{name} ({size:,} values)" for size, name in largest[:3])
        return f"coarsen or drop the largest, {listed}"

    def code(self, value: Any) -> int:
        return self.code_of_parts(self._parts(self.form, value))

    def code_of_parts(self, parts: Iterable[Any]) -> int:
        code = 0
        for variable, part in zip(self.variables, parts, strict=True):
            code = code * len(variable.values) + variable.digit(part)
        return code

    def place(self, code: int) -> int:
        """In `all_values`."""
        return code

    def value(self, code: int) -> Any:
        return _assemble(self.form, self.parts(code))

    @cached_property
    def all_values(self) -> list[Any]:
        return [self.value(code) for code in range(self.size)]

    def parts(self, code: int) -> list[Any]:
        """Each variable's value."""
        parts = []
        for variable in reversed(self.variables):
            code, digit = divmod(int(code), len(variable.values))
            parts.append(variable.values[digit])
        return parts[::-1]

    def describe(self, code: int) -> str:
        pairs = zip(self.names, self.parts(code), strict=True)
        return ", ".join(f"{name}={value!r}" for name, value in pairs)

    def digits(self, codes: NDArray[np.integer]) -> Digits:
        """`(variables, codes)`."""
        return np.asarray(codes // self.strides[:, None] % np.array(self.sizes)[:, None], np.int32)

    def codes(self, digits: Iterable[NDArray[np.integer] | int]) -> Codes:
        return np.asarray(sum(d * s for d, s in zip(digits, self.strides, strict=True)), np.int64)

    def checked_codes(self, codes: NDArray[Any]) -> Codes:
        if codes.ndim != 1 or codes.dtype.kind != "i" or ((codes < 0) | (codes >= self.size)).any():
            raise InputError(f"it holds an impossible {self.what}")
        return codes.astype(np.int64)

    def to_record(self) -> dict[str, Any]:
        for variable in self.variables:
            if not _is_storable(variable.values):
                raise InputError(
                    f"the values of {variable.name} cannot be stored: use numbers, text, None, "
                    "or tuples of those"
                )
        reals = {v.name: v.real.to_record() for v in self.variables if v.real}
        listed = [[v.name, v.values] for v in self.variables]
        more = {"reals": reals, "edges": {v.name: v.edges for v in self.variables if v.edges}}
        return {"variables": listed, "form": self.form} | {k: v for k, v in more.items() if v}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], what: str) -> "Space":
        variables = [_variable(str(name), values) for name, values in record["variables"]]
        variables = [_with_edges(v, record.get("edges", {}).get(v.name, ())) for v in variables]
        reals = {name: Real(**ends) for name, ends in record.get("reals", {}).items()}
        space = cls([replace(v, real=reals.get(v.name)) for v in variables], record["form"], what)
        if space.code(space.value(space.size - 1)) != space.size - 1:
            raise InputError(f"its {what} variables do not match their form")
        return space

    def _parts(self, form: Form, value: Any) -> Iterator[Any]:
        if "variable" in form:
            yield value
            return
        if "dict" in form:
            keys, inner = zip(*form["dict"], strict=True)
            if not hasattr(value, "keys"):
                raise InputError(
                    f"the {self.what} must be a dictionary of {', '.join(keys)}, not {value!r}"
                )
            if missing := [key for key in keys if key not in value]:
                raise InputError(f"the {self.what} {value!r} has no {missing[0]}")
            if len(value) > len(keys):
                unknown = next(key for key in value.keys() if key not in keys)  # noqa: SIM118
                raise InputError(
                    f"the {self.what} has no variable {unknown!r}: it has {', '.join(keys)}"
                )
            given = [value[key] for key in keys]
        else:
            inner = form.get("tuple") or form["array"]
            given = _plain(np.ravel(np.array(value, object)) if "array" in form else value)
            if not isinstance(given, tuple) or len(given) != len(inner):
                raise InputError(f"the {self.what} needs {len(inner)} values, not {value!r}")
        for part_form, part in zip(inner, given, strict=True):
            yield from self._parts(part_form, part)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def _is_storable(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_storable, value))
    return value is None or type(value) in (bool, int, float, str)


def _assemble(form: Form, parts: list[Any]) -> Any:
    if "variable" in form:
        return parts[form["variable"]]
    if "dict" in form:
        return {key: _assemble(inner, parts) for key, inner in form["dict"]}
    values = [_assemble(inner, parts) for inner in form.get("tuple") or form["array"]]
    if "tuple" in form:
        return tuple(values)
    return np.array(values, form["dtype"]).reshape(form["shape"])


def _form(given: Any, name: str | None, what: str, variables: list[Variable]) -> Form:
    """Appends the variables of `given`. The whole has no `name`."""
    own = what if name is None else name
    if len(variables) > MOST_VARIABLES:
        raise InputError(f"the {what} has more than {MOST_VARIABLES} variables: drop some")
    if isinstance(given, Mapping):
        if not all(isinstance(key, str) for key in given):
            raise InputError(f"the names of the {what}'s variables must be text: {list(given)}")
        prefix = "" if name is None else f"{name}."
        return {"dict": [[k, _form(v, prefix + k, what, variables)] for k, v in given.items()]}
    if hasattr(given, "sample") and hasattr(given, "contains"):
        return _space_form(given, name, what, variables)
    given = Variable(own, (), given) if isinstance(given, Real) else given
    variables.append(given if isinstance(given, Variable) else _variable(own, given))
    return {"variable": len(variables) - 1}


def _space_form(space: Any, name: str | None, what: str, variables: list[Variable]) -> Form:
    from gymnasium import spaces

    own = what if name is None else name

    def each(parts: Iterable[Any]) -> list[Form]:
        return [_form(part, f"{own}[{i}]", what, variables) for i, part in enumerate(parts)]

    if isinstance(space, spaces.Discrete):
        return _form(range(int(space.start), int(space.start + space.n)), name, what, variables)
    if isinstance(space, spaces.Tuple):
        return {"tuple": each(space.spaces)}
    if isinstance(space, spaces.MultiDiscrete):
        parts: list[Any] = list(map(range, space.start.flat, (space.start + space.nvec).flat))
    elif isinstance(space, spaces.MultiBinary):
        parts = [range(2)] * math.prod(space.shape)
    elif isinstance(space, spaces.Box):
        if space.low.size > MOST_VARIABLES:
            raise InputError(
                f"{own} is a Box of {space.low.size:,} numbers, and the advisor takes up to "
                f"{MOST_MEASUREMENTS} measurements: {TOO_MANY}"
            )
        ends = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
        most = MOST_ACTIONS if what == "action" else _FEW_WHOLE_NUMBERS
        parts = [
            range(low, high + 1)
            if space.dtype.kind != "f" and high - low < most
            else Real(low, high, strict=what == "action")
            for low, high in ends
        ]
    else:
        raise InputError(
            f"{own} is {space}, but the advisor takes Box, Discrete, MultiDiscrete, MultiBinary, "
            "Tuple and Dict spaces"
        )
    return {"array": each(parts), "shape": list(space.shape), "dtype": str(space.dtype)}


def _with_grids(variables: list[Variable], what: str, grid: int | None) -> list[Variable]:
    """`grid` is for the actions that have none of their own."""
    count = sum(variable.real is not None for variable in variables)
    if what == "action" and count > MOST_REAL_ACTIONS:
        raise InputError(
            f"the action has {count} real parts, and the limit is {MOST_REAL_ACTIONS}: list a few "
            "values for the others"
        )
    if count > MOST_MEASUREMENTS:
        raise InputError(
            f"the state has {count} measurements, and the limit is {MOST_MEASUREMENTS}: {TOO_MANY}"
        )
    if grid is not None and not count:
        raise InputError("grid= is for an action that is a Real or a Box, and there is none")

    def placed(name: str, real: Real) -> Variable:
        if what == "action":
            values = real.levels(name, Real(grid=grid).grid or _GRIDS[count - 1])
        elif real.grid is None:
            values = (min(max(0.0, real.low), real.high),)
        else:
            raise InputError(f"{name} is a state, which needs no grid: leave that out")
        return Variable(name, values, replace(real, grid=None))

    return [placed(v.name, v.real) if v.real else v for v in variables]


def _with_edges(variable: Variable, edges: Iterable[float]) -> Variable:
    banded = replace(variable, edges=tuple(map(float, edges)))
    if banded.edges and list(map(banded.find, banded.values)) != [*range(len(banded.edges) + 1)]:
        raise InputError(f"the bands of {variable.name} do not match its values")
    return banded


def _variable(name: str, given: Any) -> Variable:
    if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
        raise InputError(f"{name} needs its values in order, as a list or a range, not {given!r}")
    values = tuple(map(_plain, islice(given, MOST_VALUES + 1)))
    if len(values) > MOST_VALUES:
        raise InputError(f"{name} has more values than the limit of {MOST_VALUES:,}: coarsen it")
    if not values:
        raise InputError(f"{name} has no values")
    try:
        distinct = len(set(values))
    except TypeError:
        raise InputError(f"the values of {name} must be numbers, text or tuples") from None
    if distinct < len(values) or any(value != value for value in values):
        raise InputError(f"the values of {name} must be distinct, and none may be NaN")
    return Variable(name, values)
