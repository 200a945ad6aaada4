"""A baseline's shares of actions: given, or estimated from the visits at each step."""

from dataclasses import dataclass

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.evaluation.gain import Comparison
from bayes_ucbvi.evaluation.tails import Tail

_DIFFERENCE = 3.5  # the standard deviations at which steps are taken to differ


@dataclass(eq=False)
class KnownBaseline:
    """A baseline whose shares of actions, `(H, S, A)`, are given."""

    table: Floats

    def error(self, comparison: Comparison, tail: Tail) -> tuple[float, float]:
        """Return how much more, and how much less, the real baseline may earn than `table`."""
        return 0, 0


class BehaviourPolicy(KnownBaseline):
    """The behaviour policy, estimated from its visits, `(H, S, A)`.

    A state's steps are pooled unless they differ, and then a step with no data takes the nearest
    that has some. A state with none has even shares of what is `allowed`.
    """

    def __init__(self, visits: Floats, allowed: Flags) -> None:
        self._visits, self._pooled = visits, ~_steps_differ(visits)
        at_step, totals = visits.sum(2), visits.sum(0)
        counts = visits[_nearest_steps(at_step > 0), np.arange(len(totals))]
        counts[:, self._pooled] = np.where(totals.any(1)[:, None], totals, allowed)[self._pooled]
        self._sizes = counts.sum(2)
        self.table = counts / self._sizes[..., None]

    def error(self, comparison: Comparison, tail: Tail) -> tuple[float, float]:
        gaps = comparison.q_values - comparison.values[..., None]
        spread = (self.table * gaps * gaps).sum(2) * self._visits.any((0, 2))
        errors = comparison.occupancy * np.sqrt(spread / self._sizes)
        shared, own = errors[:, self._pooled].sum(0), errors[:, ~self._pooled]
        noise = tail.z * np.sqrt((shared * shared).sum() + (own * own).sum())
        # Steps may differ by too little to show in any one state, but not in the return.
        at_step = self._visits.sum(2, keepdims=True)
        unpooled = np.where(at_step > 0, self._visits / np.maximum(at_step, 1), self.table)
        hidden = comparison.value(unpooled) - comparison.value(self.table)
        return float(noise + max(hidden, 0)), float(noise - min(hidden, 0))


def _nearest_steps(seen: Flags) -> Indices:
    horizon = len(seen)
    steps = np.arange(horizon)[:, None]
    before = np.maximum.accumulate(np.where(seen, steps, -horizon), 0)
    after = np.minimum.accumulate(np.where(seen, steps, 2 * horizon)[::-1], 0)[::-1]
    return np.asarray(np.where(steps - before <= after - steps, before, after) % horizon)


def _steps_differ(visits: Floats) -> Flags:
    """Return, for each state, whether a chi-squared test finds a difference or a trend.

    Where the states that pass still fail when taken together, each with an excess fails too.
    """
    at_step, of_action = visits.sum(2), visits.sum(0)
    total = np.maximum(of_action.sum(1), 1)
    per_step, per_action = 1 / np.maximum(at_step, 1), 1 / np.maximum(of_action, 1)
    actions = np.maximum((of_action > 0).sum(1) - 1, 0)
    steps = np.maximum((at_step > 0).sum(0) - 1, 0)
    pearson = ((visits * visits * per_action).sum(2) * per_step).sum(0) - 1

    time = np.arange(len(visits))[:, None] + np.zeros(at_step.shape)
    time -= (time * at_step).sum(0) / total
    sums = (visits * time[..., None]).sum(0)
    trend = (sums * sums * per_action).sum(1) / np.maximum((at_step * time * time).sum(0), 1e-9)

    differ = np.zeros(len(total), np.bool_)
    for share, freedom in (pearson, steps * actions), (trend, actions * (steps > 0)):
        excess = np.where(freedom > 0, (total - 1) * share - freedom, 0)
        alone = excess > _DIFFERENCE * np.sqrt(2 * freedom) + _DIFFERENCE
        together = excess[~alone].sum() > _DIFFERENCE * (np.sqrt(2 * freedom[~alone].sum()) + 1)
        differ |= alone | (together & (excess > 0))
    return differ
