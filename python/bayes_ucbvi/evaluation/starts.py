"""The distribution of the initial state, known or estimated."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from bayes_ucbvi.base import _core
from bayes_ucbvi.core.arrays import Floats


class Starts(NamedTuple):
    """`shares`, `(S,)`, and the `episodes` that they were counted on: infinite if known."""

    shares: Floats
    episodes: float = np.inf

    @classmethod
    def counted(cls, states: int, seen: Mapping[int, int]) -> Self:
        """Return the starts seen or, with none, all states alike. A single start is fixed."""
        counts = np.full(states, 0.0 if seen else 1.0)
        counts[list(seen)] = list(seen.values())
        return cls(counts / counts.sum(), counts.sum() if len(seen) > 1 else np.inf)

    def mean(self, values: Floats) -> Floats:
        """Return the expectation over the last axis."""
        return np.asarray((values * self.shares).sum(-1))

    def drawn_mean(self, values: Floats, draws: range, seed: int) -> Floats:
        """Return the same for `(draws, ..., S)`, with each draw's own bootstrap of the shares."""
        if self.episodes == np.inf:
            return self.mean(values)
        alpha = self.shares * max(self.episodes - 2, 0.5)
        shares = _core.dirichlet_weights(alpha, len(draws), seed ^ 1, draws.start)
        return np.asarray((values * shares[:, None]).sum(-1))
