"""The random events of a model's equations: their values, and their distributions where known."""

import inspect
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.simulators import call
from bayes_ucbvi.core.variables import Variable, plain
from bayes_ucbvi.models.outcomes import TOLERANCE

TAIL = 1e-9
MAX_VALUES = 10_000  # of one event, and of the combinations of the variables that it depends on
MAX_COMBINATIONS = 1_000_000  # of the values of all events
_SHORT_SUPPORT = 1000  # values, of a distribution that is kept whole


@dataclass(frozen=True, eq=False)
class Event:
    """One random quantity, which is drawn anew at each step.

    Attributes:
        given: The variables that it depends on, each after its column in a row of the state
            followed by the action. A combination of their values is a *context*.
        table: `(contexts, values)` probabilities or, if it is not `known`, 1 for a possible value.
    """

    variable: Variable
    given: tuple[tuple[int, Variable], ...]
    table: Floats
    known: bool

    def contexts(self, states: Floats, actions: Floats) -> Indices:
        """Return the context of each pair of rows, whose leading axes broadcast."""
        width, context = states.shape[-1], np.zeros((1,) * (states.ndim - 1), np.int64)
        for place, variable in self.given:
            column = states[..., place] if place < width else actions[..., place - width]
            context = context * len(variable.values) + variable.positions(column)
        return context


class Events:
    """Events that are independent given the state and the action.

    Attributes:
        positions: `(events, combinations)`: each event's position in each combination of values.
    """

    def __init__(self, given: Any, variables: Sequence[Variable], tail: float = TAIL) -> None:
        if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
            raise InputError(f"events must be a dictionary, as {{'demand': ...}}, not {given!r}")
        tail = checks.fraction("tail", tail)
        self.each = tuple(_event(name, spec, variables, tail) for name, spec in given.items())
        sizes = [len(event.variable.values) for event in self.each]
        self.size = checks.integer(
            "the events' combinations", math.prod(sizes), 1, MAX_COMBINATIONS
        )
        self.positions = np.indices(sizes).reshape(len(sizes), self.size)
        combinations = itertools.product(*(event.variable.values for event in self.each))
        self.values = [dict(zip(given, values, strict=True)) for values in combinations]

    def contexts(self, states: Floats, actions: Floats) -> Indices:
        """Return `(n, events)`: each event's context in `n` pairs of rows."""
        each = [np.broadcast_to(e.contexts(states, actions), len(states)) for e in self.each]
        return np.array(each, np.int64).reshape(len(each), len(states)).T

    def probabilities(
        self, states: Floats, actions: Floats, tables: Sequence[Floats] | None = None
    ) -> Floats:
        """Return `(..., combinations)` for pairs of rows. `tables` replace the events' own."""
        joint = np.ones((1,) * (states.ndim - 1) + (self.size,))
        for place, event in enumerate(self.each):
            table = event.table if tables is None else tables[place]
            joint = joint * table[event.contexts(states, actions)][..., self.positions[place]]
        return joint


def _event(name: str, spec: Any, variables: Sequence[Variable], tail: float) -> Event:
    given, specs = [], [spec]
    with concerning(f"the event {name}"):
        if callable(spec) and not hasattr(spec, "support"):
            arguments = inspect.signature(spec).parameters.values()
            given = [_named(a.name, variables) for a in arguments if a.default is a.empty]
            count = math.prod(len(variable.values) for _, variable in given)
            checks.integer("the combinations that it depends on", count, 1, MAX_VALUES)
            contexts = itertools.product(*(variable.values for _, variable in given))
            specs = [call(f"the event {name}", spec, *context) for context in contexts]
        known = {isinstance(spec, Mapping) or hasattr(spec, "support") for spec in specs}
        if len(known) > 1:
            raise InputError("give it distributions alone, or lists of values alone")
        weights = [_probabilities(spec, tail) if True in known else _ones(spec) for spec in specs]
        variable = Variable.listed(name, dict.fromkeys(itertools.chain(*weights)))
        checks.integer("the number of its values", len(variable.values), 1, MAX_VALUES)
    if variable.numeric:
        variable = Variable.listed(name, sorted(variable.values))
    limits.require_memory(f"the event {name}", 40 * len(weights) * len(variable.values))
    table = np.array([[row.get(value, 0.0) for value in variable.values] for row in weights])
    return Event(variable, tuple(given), table, True in known)


def _named(name: str, variables: Sequence[Variable]) -> tuple[int, Variable]:
    listed = [(place, v) for place, v in enumerate(variables) if v.real is None]
    if len(found := [entry for entry in listed if entry[1].name == name]) != 1:
        raise InputError(
            f"its function takes {name}, but each argument must name just one listed variable of "
            f"the state or the action: {', '.join(variable.name for _, variable in listed)}"
        )
    return found[0]


def _ones(values: Any) -> dict[Any, float]:
    listed = Variable.listed("it", values).values
    checks.integer("the number of its values", len(listed), 1, MAX_VALUES)
    return dict.fromkeys(listed, 1.0)


def _probabilities(spec: Any, tail: float) -> dict[Any, float]:
    spec = spec if isinstance(spec, Mapping) else _tabulated(spec, tail)
    found = {plain(v): checks.number(f"the probability of {v!r}", p, 0) for v, p in spec.items()}
    if abs((total := sum(found.values())) - 1) > TOLERANCE:
        raise InputError(f"its probabilities sum to {total:g}, not 1")
    return {value: probability / total for value, probability in found.items() if probability}


def _tabulated(spec: Any, tail: float) -> dict[Any, float]:
    """List a SciPy distribution. A tail that is cut off goes to the last value that is kept."""
    if hasattr(spec, "xk"):
        return dict(zip(spec.xk.tolist(), spec.pk.tolist(), strict=True))
    if not hasattr(spec, "pmf") or hasattr(spec, "freeze") or math.isnan(spec.median()):
        raise InputError(
            "it needs a discrete distribution with valid parameters, as scipy.stats.poisson(5). "
            "For a continuous one, give a dictionary of rounded values and their probabilities"
        )
    (low, high), middle = spec.support(), spec.median()
    values = np.arange(max(low, middle - MAX_VALUES), min(high, middle + MAX_VALUES) + 1)
    mass = spec.pmf(values)
    if high - low >= _SHORT_SUPPORT:
        if mass.sum() < 1 - max(tail, 1e-10):
            raise InputError(f"over {MAX_VALUES:,} of its values matter: use larger units")
        first, last = (mass.cumsum() > tail).argmax(), (mass[::-1].cumsum() > tail).sum() - 1
        mass = np.bincount(np.arange(len(mass)).clip(first, last), mass, len(mass))
    values = values.astype(np.int64) if middle == int(middle) else values
    return dict(zip(values[mass > 0].tolist(), mass[mass > 0].tolist(), strict=True))
