"""The sizes and names of a model's cells."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError

Names = tuple[str, ...] | None

_BYTES_TO_BUILD = 64  # an outcome, of which 21 stay


def checked_names(what: str, names: Iterable[str] | None, count: int) -> Names:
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
    # A CSV cell loses the spaces around it, so they cannot tell two names apart.
    for name, times in Counter(name.strip() for name in names).most_common(1):
        if times > 1:
            raise InputError(f"{what} holds {name!r} {times} times")
    return tuple(map(str, names))


@dataclass(frozen=True)
class Layout:
    """Cell `(layer * states + state) * actions + action`, with one layer or one for each step."""

    states: int
    actions: int
    steps: int | None  # None where every step shares one layer
    state_names: Names
    action_names: Names

    @classmethod
    def checked(
        cls,
        states: int,
        actions: int,
        steps: int | None = None,
        state_names: Iterable[str] | None = None,
        action_names: Iterable[str] | None = None,
    ) -> "Layout":
        states = checks.integer("the number of states", states, 1, limits.STATES)
        actions = checks.integer("the number of actions", actions, 1, limits.ACTIONS)
        if steps is not None:
            steps = checks.integer("the number of steps", steps, 1, limits.HORIZON)
        require_room((steps or 1) * states * actions, "cells")
        return cls(
            states,
            actions,
            steps,
            checked_names("state_names", state_names, states),
            checked_names("action_names", action_names, actions),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.steps or 1, self.states, self.actions

    @property
    def pairs(self) -> int:
        return (self.steps or 1) * self.states * self.actions

    cells = pairs

    def describe_state(self, state: int) -> str:
        return f"state {self.state_names[state]!r}" if self.state_names else f"state {state}"

    def describe(self, cell: int) -> str:
        rest, action = divmod(int(cell), self.actions)
        step, state = divmod(rest, self.states)
        name = repr(self.action_names[action]) if self.action_names else action
        where = f"{self.describe_state(state)}, action {name}"
        return f"step {step}, {where}" if self.steps else where


def require_room(count: int, what: str = "outcomes") -> None:
    """Refuse a model of `count` outcomes or cells that is too large to build."""
    if count > limits.OUTCOMES:
        raise InputError(f"the model has {count:,} {what}, and the limit is {limits.OUTCOMES:,}")
    limits.require_memory(f"a model of {count:,} {what}", _BYTES_TO_BUILD * count)
