"""The sizes and names of a model's states and actions."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.base.settings import typed_value
from bayes_ucbvi.core.arrays import Indices
from bayes_ucbvi.core.space import Space

Names = tuple[str, ...] | None

_BYTES_TO_BUILD = 64  # an outcome, of which 21 stay


def checked_names(what: str, names: Iterable[str] | None, count: int) -> Names:
    """Return `count` distinct names as a tuple, or None for None."""
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"{what} must be a sequence of names, not {names!r}")
    names = tuple(names)
    if len(names) != count:
        raise InputError(f"{what} must hold {count:,} names, not {len(names):,}")
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"each of {what} must be text that is not blank, not {name!r}")
    # A field of a CSV file loses the spaces around it, so they cannot tell two names apart.
    for name, times in Counter(name.strip() for name in names).most_common(1):
        if times > 1:
            raise InputError(f"{what} holds {name!r} {times} times")
    return tuple(map(str, names))


@dataclass(frozen=True, eq=False)
class NamedVariables:
    """The variables of a model from equations. `index` is each state's in `states`, sorted."""

    states: Space
    actions: Space
    index: Indices

    def number(self, what: str, value: Any) -> int:
        """Return the number of a state, which is given as its value or as `stock=3, due=0`."""
        with concerning(what):
            if isinstance(value, str) and "=" in value:
                texts = dict(re.findall(r"\s*([^=,]+?)\s*=\s*([^,]*?)\s*(?:,|$)", value))
                typed = {name: typed_value(text) for name, text in texts.items()}
                value = typed.get("state") if "variable" in self.states.form else typed
            index = self.states.index_of(value)
            if self.index[place := self.index[:-1].searchsorted(index)] != index:
                raise InputError(f"{value!r} cannot be reached from the model's own initial_state")
        return int(place)


@dataclass(frozen=True)
class Layout:
    """The numbering of state-action pairs, as `(layer * states + state) * actions + action`.

    There is one layer for each of `steps` or, where that is None, one for all steps.
    """

    states: int
    actions: int
    steps: int | None = None
    state_names: Names = None
    action_names: Names = None
    variables: NamedVariables | None = field(default=None, compare=False)

    @classmethod
    def checked(
        cls,
        states: int,
        actions: int,
        steps: int | None = None,
        state_names: Iterable[str] | None = None,
        action_names: Iterable[str] | None = None,
    ) -> "Layout":
        """Return the layout of a user's sizes and names."""
        states = checks.integer("the number of states", states, 1, limits.STATES)
        actions = checks.integer("the number of actions", actions, 1, limits.ACTIONS)
        if steps is not None:
            steps = checks.integer("the number of steps", steps, 1, limits.HORIZON)
        require_room((steps or 1) * states * actions, "state-action pairs")
        state_names = checked_names("state_names", state_names, states)
        action_names = checked_names("action_names", action_names, actions)
        return cls(states, actions, steps, state_names, action_names)

    @classmethod
    def of_variables(cls, named: NamedVariables) -> "Layout":
        """Return the layout whose names are of the form `stock=3, due=0`."""
        states = _names(named.states, named.index)
        actions = _names(named.actions, np.arange(named.actions.size))
        return cls(len(states), len(actions), None, states, actions, named)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.steps or 1, self.states, self.actions

    @property
    def pairs(self) -> int:
        return (self.steps or 1) * self.states * self.actions

    def describe_state(self, state: int) -> str:
        return f"state {self.state_names[state]!r}" if self.state_names else f"state {state}"

    def describe(self, pair: int) -> str:
        """Name a state-action pair in a message."""
        rest, action = divmod(int(pair), self.actions)
        step, state = divmod(rest, self.states)
        name = repr(self.action_names[action]) if self.action_names else action
        where = f"{self.describe_state(state)}, action {name}"
        return f"step {step}, {where}" if self.steps else where


def _names(space: Space, index: Indices) -> tuple[str, ...]:
    columns = []
    for variable, stride, size in zip(space.variables, space.strides, space.sizes, strict=True):
        used, back = np.unique(index // stride % size, return_inverse=True)
        texts = [f"{variable.name}={variable.values[place]}" for place in used.tolist()]
        columns.append(np.array(texts, object)[back].tolist())
    return tuple(map(", ".join, zip(*columns, strict=True)))


def require_room(count: int, what: str = "outcomes", bytes_each: float = _BYTES_TO_BUILD) -> None:
    """Refuse a model of `count` outcomes or pairs that is too large to build."""
    if count > limits.OUTCOMES:
        raise InputError(f"the model has {count:,} {what}, and the limit is {limits.OUTCOMES:,}")
    limits.require_memory(f"a model of {count:,} {what}", bytes_each * count)
