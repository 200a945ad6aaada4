"""The action masks that a simulator has given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.rows import Flags
from bayes_ucbvi.advisor.table import Table
from bayes_ucbvi.advisor.variables import Codes, Space
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError


class Masks:
    """A state's mask may vary, so each has two: the actions ever allowed, and those always."""

    def __init__(self, states: Space, actions: Space) -> None:
        self._states, self._actions = states, actions
        self._known: dict[int, Flags] = {}  # (2, A)
        self._sorted: tuple[Table, Flags] | None = None

    def checked(self, mask: Any) -> Flags | None:
        """From a flag for each action, or as Gymnasium has it: flags for each of its parts."""
        if mask is None:
            return None
        sizes, size = self._actions.sizes, self._actions.size
        if isinstance(mask, Mapping):
            mask = [mask.get(name) for name in self._actions.names]
        in_parts = isinstance(mask, list | tuple) and len(mask) == len(sizes) and np.ndim(mask[0])
        parts = [
            checks.floats("the action mask", p).ravel() for p in (mask if in_parts else [mask])
        ]
        if len(parts) == 1 and len(parts[0]) == sum(sizes) != size:
            parts = np.split(parts[0], np.cumsum(sizes)[:-1])
        if [len(part) for part in parts] not in (sizes, [size]):
            raise InputError(f"the action mask needs {size} flags, not {mask!r}")
        if any(((part != 0) & (part != 1)).any() for part in parts):
            raise InputError(f"the action mask must hold only True and False, not {mask!r}")
        flags: Flags = parts[0] != 0
        for part in parts[1:]:
            flags = np.outer(flags, part != 0).ravel()
        return flags

    def note(self, state: int, mask: Flags | None) -> bool:
        """Whether that was news."""
        if mask is None or not mask.any():
            return False
        ever, always = before = self._known.get(state, np.array([mask, mask]))
        now = np.array([ever | mask, always & mask if (always & mask).any() else mask])
        if news := state not in self._known or bool((now != before).any()):
            self._known[state], self._sorted = now, None
        return news

    def __bool__(self) -> bool:
        return bool(self._known)

    def possible(self, states: Codes) -> Flags:
        """`(states, A)`: ever allowed. Everything may be, where no mask has been seen."""
        found = np.ones((len(states), self._actions.size), np.bool_)
        if self._known:
            table, masks = self._table()
            place = table.find(states)
            found[place >= 0] = masks[place[place >= 0], 0]
        return found

    def safe(self, states: Codes) -> Flags:
        """`(states, A)`: always allowed. A state with no mask takes the nearest state's."""
        if not self._known:
            return self.possible(states)
        table, masks = self._table()
        return masks[:, 1].take(table.nearest(states), 0)

    def copy(self) -> "Masks":
        return Masks.from_arrays(self._states, self._actions, self.to_arrays())

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        table, masks = self._table()
        return {"states": table.states, "flags": masks}

    @classmethod
    def from_arrays(
        cls, states: Space, actions: Space, arrays: Mapping[str, NDArray[Any]]
    ) -> "Masks":
        masks, codes = cls(states, actions), states.checked_codes(arrays["states"])
        flags = arrays["flags"].reshape(len(codes), 2, actions.size) != 0
        masks._known = dict(zip(codes.tolist(), flags, strict=True))
        return masks

    def _table(self) -> tuple[Table, Flags]:
        if self._sorted is None:
            states = sorted(self._known)
            masks = np.array([self._known[state] for state in states], np.bool_)
            table = Table.whole(self._states, np.array(states, np.int64))
            self._sorted = table, masks.reshape(-1, 2, self._actions.size)
        return self._sorted
