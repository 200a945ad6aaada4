"""Where episodes begin."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core
from bayes_ucbvi.evaluation.sample import Floats
from bayes_ucbvi.models import options
from bayes_ucbvi.models.layout import Layout
from bayes_ucbvi.models.mdp import Start


class Starts(NamedTuple):
    shares: Floats  # (S,)
    episodes: float  # that the shares were counted on; infinite where they are known

    @classmethod
    def of(cls, task: Task, seen: Mapping[int, int], given: Start | None) -> Self:
        """Those given, else those seen, else all alike. One start alone is taken as the rule."""
        if given is not None:
            layout = Layout.checked(task.states, task.actions, None, task.state_names, None)
            return cls(np.array(options.start(given, layout), float), np.inf)
        counts = np.full(task.states, 0.0 if seen else 1.0)
        counts[list(seen)] = list(seen.values())
        return cls(counts / counts.sum(), counts.sum() if len(seen) > 1 else np.inf)

    def mean(self, values: Floats) -> Floats:
        """Over the last axis."""
        return np.asarray((values * self.shares).sum(-1))

    def drawn_mean(self, values: Floats, worlds: range, seed: int) -> Floats:
        """The same for `(worlds, ..., S)`, with each world's own draw of the shares."""
        if self.episodes == np.inf:
            return self.mean(values)
        alpha = self.shares * max(self.episodes - 2, 0.5)
        shares = _core.dirichlet_weights(alpha, len(worlds), seed ^ 1, worlds.start)
        return np.asarray((values * shares[:, None]).sum(-1))
