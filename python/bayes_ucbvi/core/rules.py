"""The user's own functions: a rule that gives actions, and a test of which are allowed.

A model may foresee a state that cannot occur, and the functions need not handle those. So a failure
on an imagined state is passed over, and is raised only if that state occurs.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.protocols import Memory
from bayes_ucbvi.core.simulators import call
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.files.archive import Record

_MAX_CACHED = 2**19  # states whose answers are kept


@dataclass(frozen=True, eq=False)
class Rule:
    """`function(state, **parameters)`, which may also take `step` and `memory`."""

    function: Callable[..., Any]
    states: Space
    actions: Space
    parameters: Mapping[str, Any] = field(default_factory=dict)

    kind: ClassVar[str] = "rule"
    ranks_actions: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"baseline must be a function, not {self.function!r}")

    @cached_property
    def signature(self) -> Mapping[str, inspect.Parameter]:
        """The function's arguments after the state."""
        try:
            return dict(list(inspect.signature(self.function).parameters.items())[1:])
        except (TypeError, ValueError):  # a built-in has none to read
            return {}

    @cached_property
    def takes_step(self) -> bool:
        return "step" in self.signature and "step" not in self.parameters

    @cached_property
    def takes_memory(self) -> bool:
        # A Policy has such an argument whether or not it needs one.
        stated = getattr(self.function, "takes_memory", "memory" in self.signature)
        return stated and "memory" not in self.parameters

    def action(self, step: int, state: Sequence[float], memory: Memory) -> tuple[float, ...]:
        """Return the action in a state that has occurred, or raise the function's error."""
        return self._ask(step, self.states.value(state), memory)

    def act(
        self,
        step: int,
        states: Floats,
        allowed: Flags | None = None,
        memories: Sequence[Memory] | None = None,
    ) -> Floats:
        """Return the actions in states that may be imagined, with NaN where the function fails."""
        failed = (np.nan,) * self.actions.width
        cache = self._cache
        keys = list(map(tuple, states.tolist())) if cache is not None else ()
        found: list[Any] = [cache.get(key) for key in keys] if cache else [None] * len(states)
        missing = [place for place, row in enumerate(found) if row is None]
        for place, state in zip(missing, self.states.values(states[missing]), strict=True):
            if cache is not None and keys[place] in cache:
                found[place] = cache[keys[place]]
                continue
            try:
                row = self._ask(step, state, memories[place] if memories else {})
            except Exception:
                row = failed
            found[place] = row
            if cache is not None and len(cache) < _MAX_CACHED:
                cache[keys[place]] = row
        return np.array(found, np.float64).reshape(len(states), self.actions.width)

    @cached_property
    def _cache(self) -> dict[tuple[float, ...], tuple[float, ...]] | None:
        recurs = not (self.states.is_continuous or self.takes_step or self.takes_memory)
        return {} if recurs else None

    def _ask(self, step: int, state: Any, memory: Memory) -> tuple[float, ...]:
        keywords = dict(self.parameters)
        if self.takes_step:
            keywords["step"] = step
        if self.takes_memory:
            keywords["memory"] = memory
        given = call("the baseline", self.function, state, **keywords)
        try:
            return self.actions.row(given)
        except InputError as error:
            raise InputError(f"the baseline's action in the state {state!r}: {error}") from None

    def to_record(self) -> Record:
        """Only the parameters are stored, since the function is the problem's baseline."""
        return {"parameters": dict(self.parameters)}, {}

    @classmethod
    def from_record(cls, problem: Any, metadata: Any, arrays: Any) -> "Rule":
        if problem.baseline is None:
            raise InputError("it is a rule with its parameters: pass the rule as baseline=")
        given, rule = dict(metadata["parameters"]), problem.baseline
        if given and problem.tune is not None:
            rule = problem.rule(np.array(problem.tune.row(given)))
        return cast("Rule", rule)


@dataclass(frozen=True, eq=False)
class Allowed:
    """`function(state, action) -> bool`."""

    function: Callable[[Any, Any], Any]
    states: Space
    actions: Space

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"allowed must be a function, not {self.function!r}")

    def allows(self, state: Sequence[float] | Floats, action: Sequence[float] | Floats) -> bool:
        given = self.states.value(state), self.actions.value(action)
        return bool(call("the function allowed", self.function, *given))

    def flags(self, state: tuple[float, ...]) -> Flags:
        """Return a flag for each action's index, or raise the function's error."""
        if (flags := self._cache.get(state)) is None:
            value = self.states.value(state)
            answers = (call("the function allowed", self.function, value, a) for a in self._every)
            flags = np.fromiter(map(bool, answers), np.bool_, len(self._every))
            if not self.states.is_continuous and len(self._cache) < _MAX_CACHED:
                self._cache[state] = flags
        return flags

    def table(self, states: Floats) -> Flags:
        """Return `(n, A)` for states that may be imagined. Where it fails, nothing is allowed."""
        table = np.zeros((len(states), self.actions.size), np.bool_)
        for place, state in enumerate(states.tolist()):
            with suppress(Exception):
                table[place] = self.flags(tuple(state))
        return table

    @cached_property
    def _every(self) -> list[Any]:
        return self.actions.values(self.actions.grid)

    @cached_property
    def _cache(self) -> dict[tuple[float, ...], Flags]:
        return {}
