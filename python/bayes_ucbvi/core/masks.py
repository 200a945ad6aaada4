"""Action masks: the one reader of Gymnasium's forms, and a record of those seen."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.space import Form, Space

_MAX_CONTINUOUS = 20_000  # masks kept where states never recur: the latest


def read_mask(mask: Any, actions: Space) -> Flags | None:
    """Return a flag for each action's index, or None for no mask.

    A mask may have a flag for each action; or flags for each part of the action, nested as the
    space's `sample` takes them, or concatenated as sb3-contrib does. Where both have the same
    length, as for `MultiDiscrete([2, 2])`, a flat mask is taken as concatenated.
    """
    if mask is None:
        return None
    try:
        parts = [np.asarray(part, np.float64).ravel() for part in _by_variable(actions.form, mask)]
    except (TypeError, ValueError, LookupError):
        parts = []
    if len(parts) == 1 and actions.width > 1 and len(parts[0]) == sum(actions.sizes):
        parts = np.split(parts[0], np.cumsum(actions.sizes)[:-1])
    if [len(part) for part in parts] not in (actions.sizes, [actions.size]):
        raise InputError(
            f"the action mask needs {actions.size} flags, or flags for each part of the action, "
            f"not {mask!r}"
        )
    flags = np.ones(1, np.bool_)
    for part in parts:
        if ((part != 0) & (part != 1)).any():
            raise InputError(f"the action mask must hold only True and False, not {mask!r}")
        flags = (flags[:, None] & (part != 0)).ravel()
    return flags


def _by_variable(form: Form, mask: Any) -> list[Any]:
    if isinstance(mask, Mapping):
        pairs = [(inner, mask[key]) for key, inner in form["dict"]]
    elif "variable" in form or not (isinstance(mask[0], Mapping) or hasattr(mask[0], "__len__")):
        return [mask]
    else:
        forms = form.get("tuple") or form.get("array") or [inner for _, inner in form["dict"]]
        if "array" in form and len(mask) != len(forms):  # nested by the array's shape
            return _by_variable(form, [part for row in mask for part in row])
        pairs = list(zip(forms, mask, strict=True))
    return [part for pair in pairs for part in _by_variable(*pair)]


class SeenMasks:
    """The masks that a simulator has given, which never change once made.

    A state's mask may vary, so each has two: the actions ever allowed, and those always allowed.
    """

    def __init__(
        self, states: Space, actions: Space, known: dict[tuple[float, ...], Flags] | None = None
    ) -> None:
        self._states, self._actions, self._known = states, actions, known or {}

    def __bool__(self) -> bool:
        return bool(self._known)

    def plus(self, seen: list[tuple[tuple[float, ...], Flags]]) -> "SeenMasks":
        """Return the record with these states' masks added: itself, if they are no news."""
        news: dict[tuple[float, ...], Flags] = {}
        for state, mask in seen:
            if not mask.any():
                continue
            if self._states.is_continuous:  # rounded, so that no exact reading is ever stored
                pairs = zip(state, self._states.continuous, strict=True)
                state = tuple(float(f"{x:.3g}") if real else x for x, real in pairs)
            before = news.get(state, self._known.get(state))
            ever, always = (mask, mask) if before is None else before
            now = np.array([ever | mask, always & mask if (always & mask).any() else mask])
            if before is None or (now != before).any():
                news[state] = now
        if not news:
            return self
        known = self._known | news
        if self._states.is_continuous and len(known) > _MAX_CONTINUOUS:
            known = dict(list(known.items())[-_MAX_CONTINUOUS:])
        return SeenMasks(self._states, self._actions, known)

    def possible(self, states: Floats) -> Flags:
        """Return `(n, A)`: ever allowed. In a discrete state with no mask seen, all may be."""
        if self._states.is_continuous:
            return self.safe(states)
        unknown = np.ones((2, self._actions.size), np.bool_)
        found = [self._known.get(tuple(state), unknown)[0] for state in states.tolist()]
        return np.array(found).reshape(len(states), self._actions.size)

    def safe(self, states: Floats) -> Flags:
        """Return `(n, A)`: always allowed. A state with no mask seen takes the nearest one's."""
        if not self._known:
            return np.ones((len(states), self._actions.size), np.bool_)
        tree, scale, flags = self._search
        nearest = tree.query(self._points(states) / scale, p=1 + self._states.is_continuous)[1]
        return np.asarray(flags[nearest, 1])

    @cached_property
    def _search(self) -> tuple[Any, Floats, Flags]:
        from scipy.spatial import KDTree

        states, flags = self.to_arrays().values()
        points, scale = self._points(states), np.array(self._states.sizes, np.float64)
        if self._states.is_continuous:
            scale = np.where(np.ptp(points, axis=0) > 0, points.std(0), np.inf)
        return KDTree(points / scale), scale, flags

    def _points(self, states: Floats) -> Floats:
        return np.where(self._states.continuous, states, self._states.positions(states))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        states = list(self._known) if self._states.is_continuous else sorted(self._known)
        flags = np.array([self._known[state] for state in states], np.bool_)
        return {"states": np.array(states).reshape(-1, self._states.width), "flags": flags}

    @classmethod
    def from_arrays(
        cls, states: Space, actions: Space, arrays: Mapping[str, NDArray[Any]]
    ) -> "SeenMasks":
        rows = np.asarray(arrays["states"], np.float64).reshape(-1, states.width).tolist()
        flags = arrays["flags"].reshape(len(rows), 2, actions.size if rows else 0) != 0
        return cls(states, actions, dict(zip(map(tuple, rows), flags, strict=True)))
