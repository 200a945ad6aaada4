"""The states that a plan covers, and the one that stands in for any other."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.rows import Flags, Floats, places
from bayes_ucbvi.advisor.variables import Codes, Space
from bayes_ucbvi.base.forks import cached_property

_CLOSE_SEARCH = 10**6
_LEAST_WEIGHT = 0.01  # in a distance, of a variable that the return does not depend on


@dataclass(frozen=True, eq=False)
class Table:
    """Sorted codes, in which each variable that is not `kept` has its first value.

    `matters` marks the variables that the return was found to depend on.
    """

    space: Space
    states: Codes
    kept: Flags
    matters: Flags

    @classmethod
    def whole(cls, space: Space, states: Codes) -> "Table":
        everything = np.ones(len(space.sizes), np.bool_)
        return cls(space, states, everything, everything)

    def project(self, codes: Codes) -> Codes:
        if self.kept.all():
            return codes
        return self.space.codes(self.space.digits(codes) * self.kept[:, None])

    def find(self, codes: Codes) -> Codes:
        """Each state's place, or -1."""
        if len(self.states) == self.space.size:
            return codes
        return places(self.states, self.project(codes))

    def place(self, code: int) -> int:
        """`find` for one state, as each step of an episode asks."""
        if (place := self._places.get(code)) is None:
            place = int(self.find(np.array([code]))[0])
            if len(self._places) < len(self.states):
                self._places[code] = place
        return place

    @cached_property
    def _places(self) -> dict[int, int]:
        return {}

    def nearest(self, codes: Codes) -> Codes:
        """Each state's place, or that of a state much like it."""
        found = self.find(codes)
        if (missing := found < 0).any():
            distinct, back = np.unique(self.project(codes[missing]), return_inverse=True)
            # A close search among many variables visits most points, so a long one is loose.
            slack = 1 if len(distinct) * 2 ** int(self.matters.sum()) < _CLOSE_SEARCH else 1000
            found[missing] = self._tree.query(self._points(distinct), eps=slack, p=1)[1][back]
        return found

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._points(self.states))

    def _points(self, codes: Codes) -> Floats:
        scale = np.where(self.matters, 1, _LEAST_WEIGHT) / self.space.sizes
        return np.asarray(self.space.digits(codes).T * scale)
