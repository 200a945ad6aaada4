"""The user's rules, for states that never come twice."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.masks import Masks
from bayes_ucbvi.advisor.measured.frame import require_few_features
from bayes_ucbvi.advisor.measured.points import Points
from bayes_ucbvi.advisor.measured.spaces import MeasuredSpace, Row
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.rules import Allowed, Baseline, Rules, answers
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.variables import Space
from bayes_ucbvi.base.errors import users_code
from bayes_ucbvi.base.forks import cached_property

_MOST_MASKS = 20_000  # the latest


class NearestMasks(Masks):
    """A state is taken to have the mask of the nearest one that came with a mask."""

    def __init__(self, states: Space, actions: Space) -> None:
        super().__init__(states, actions)
        self._given: dict[Row, Flags] = {}
        self._index: tuple[Floats, Floats, Points, Flags] | None = None

    def note(self, state: Any, mask: Flags | None) -> bool:
        if mask is None or not mask.any():
            return False
        self._given[state], self._index = mask, None
        if len(self._given) > _MOST_MASKS:
            del self._given[next(iter(self._given))]
        return True

    def __bool__(self) -> bool:
        return bool(self._given)

    def safe(self, states: Any) -> Flags:
        if not self._given:
            return np.ones((len(states), self._actions.size), np.bool_)
        if self._index is None:
            known, flags = self.to_arrays().values()
            mean, scale = known.mean(0), np.where(np.ptp(known, axis=0) > 0, known.std(0), np.inf)
            self._index = mean, scale, Points((known - mean) / scale), flags
        mean, scale, points, flags = self._index
        return flags[points.nearest((states - mean) / scale, 1)[0][:, 0]]

    possible = safe

    def copy(self) -> "NearestMasks":
        other = NearestMasks(self._states, self._actions)
        other._given = dict(self._given)
        return other

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        flags = np.array(list(self._given.values()), np.bool_)
        return {"states": np.array(list(self._given)), "flags": flags}

    @classmethod
    def from_arrays(
        cls, states: Space, actions: Space, arrays: Mapping[str, NDArray[Any]]
    ) -> "NearestMasks":
        masks, rows = cls(states, actions), states.checked_codes(arrays["states"]).tolist()
        flags = arrays["flags"].reshape(len(rows), actions.size) != 0
        masks._given = dict(zip(map(tuple, rows), flags, strict=True))
        return masks


class MeasuredRules(Rules):
    """The baseline's actions may lie between those of the grid, and are played as they are."""

    states: MeasuredSpace
    actions: MeasuredSpace
    _masks_type = NearestMasks

    def __init__(
        self, states: Space, actions: Space, baseline: Baseline | None, allowed: Allowed | None
    ) -> None:
        require_few_features(states, actions)
        states, actions = (MeasuredSpace(s.variables, s.form, s.what) for s in (states, actions))
        super().__init__(states, actions, baseline, allowed)

    def fallback(self, state: Any, mask: Flags | None = None) -> Any:
        if self.baseline is not None and self._allows(state, action := self.rule(state), mask):
            return action
        return self.actions.rows[self.permitted(state, mask).argmax()]

    def fallbacks(self, states: Floats) -> Floats:
        """`fallback` for states that may never occur."""
        return np.array(answers(self.fallback, states, self.actions.rows[0]))

    def available(self, states: Any) -> Flags:
        """`(states, A)`: what may be planned."""
        return self.table(states, self.masks.safe(states) if self.masks else None)

    def _allows(self, state: Any, action: Any, mask: Flags | None) -> bool:
        if mask is not None or self.masks:
            mask = self.masks.safe(np.array([state]))[0] if mask is None else mask
            if not mask[self.actions.place(action)]:
                return False
        given = self.states.value(state), self.actions.value(action)
        with users_code("the function allowed"):
            return self.allowed is None or bool(self.allowed(*given))

    def _remember(self, known: dict[int, Any], state: int, answer: Any) -> None:
        """No state comes twice."""

    @cached_property
    def _tables(self) -> dict[str, NDArray[Any]]:
        return {}


def rules_of(setting: Setting) -> MeasuredRules:
    assert isinstance(setting.rules, MeasuredRules)
    return setting.rules
