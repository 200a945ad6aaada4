"""Functions of a few named variables, as tables.

A function's parameters are its parents: state variables, parts of the action, and `next_x` for the
next value of a variable `x`. So a task's declared structure cannot be narrower than its true one.
"""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = dict[str, Any]
Variables = Mapping[str, Sequence[Any]]
Chances = Iterable[tuple[Any, float]]  # (value, probability); a value may be listed twice

NEXT = "next_"


class FactorTable(NamedTuple):
    """`table` has an axis for each parent, and then one for each next value that it draws."""

    parents: tuple[str, ...]
    draws: tuple[str, ...]
    table: NDArray[np.float64]

    @property
    def axes(self) -> tuple[str, ...]:
        return self.parents + self.draws

    def spread(self, axes: Sequence[str]) -> NDArray[np.float64]:
        """Return the table, with its axes placed to broadcast over `axes`."""
        places = [axes.index(name) for name in self.axes]
        shape = np.ones(len(axes), int)
        shape[places] = self.table.shape
        return self.table.transpose(np.argsort(places)).reshape(shape)

    def at(self, places: Mapping[str, Any]) -> Any:
        """Return the entries where each parent has the given place, or array of places."""
        return self.table[tuple(places[name] for name in self.parents)]


def combinations(variables: Variables) -> list[Values]:
    """Return every setting of the variables, in the order in which the model numbers them."""
    rows = itertools.product(*variables.values())
    return [dict(zip(variables, row, strict=True)) for row in rows]


def tabulate(function: Callable[..., float], variables: Variables) -> FactorTable:
    parents = {name: variables[name] for name in inspect.signature(function).parameters}
    table = np.array([function(*row) for row in itertools.product(*parents.values())], float)
    return FactorTable(tuple(parents), (), table.reshape([len(v) for v in parents.values()]))


def tabulate_law(
    moved: str | tuple[str, ...], law: Callable[..., Chances], variables: Variables
) -> FactorTable:
    """Return the conditional distribution of a next value, or of a tuple that move together."""
    parents = {name: variables[name] for name in inspect.signature(law).parameters}
    names = (moved,) if isinstance(moved, str) else moved
    domains = [variables[name] for name in names]
    outcomes = domains[0] if isinstance(moved, str) else itertools.product(*domains)
    place = {outcome: index for index, outcome in enumerate(outcomes)}
    rows = list(itertools.product(*parents.values()))
    table = np.zeros((len(rows), len(place)))
    for chances, row in zip(table, rows, strict=True):
        for outcome, chance in law(*row):
            chances[place[outcome]] += chance
    shape = [len(values) for values in (*parents.values(), *domains)]
    return FactorTable(tuple(parents), tuple(NEXT + name for name in names), table.reshape(shape))
