"""The gain of one policy over another, with its error by the delta method.

Both are valued on the same outcomes, so the noise that they share cancels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.evaluation.reach import Tail
from bayes_ucbvi.evaluation.sample import Floats, Sample
from bayes_ucbvi.evaluation.start import Starts

_PAIRS_OF_HALVES = 12


class Bearing(NamedTuple):
    """An estimate, and how far each thing that is uncertain bears on it. All are linear."""

    value: Floats  # (S,): from each start
    score: Floats  # (atoms,)
    leverage: Floats  # (5, cells): of the four extreme outcomes, and of a typical one
    untried: Floats  # the flow into each untried cell at each step

    def plus(self, other: "Bearing", factor: float) -> "Bearing":
        return Bearing(*(mine + factor * theirs for mine, theirs in zip(self, other, strict=True)))


class Gain(NamedTuple):
    estimate: float
    low: float
    high: float


class Comparison:
    """Policies against one baseline. They take no untried cell but its own and `policy`'s."""

    def __init__(self, sample: Sample, baseline: Floats, starts: Starts, policy: Floats) -> None:
        self.sample, self.baseline, self.starts = sample, baseline, starts
        self._middle = sample.bounds.mean(0)
        self._untried = np.flatnonzero(
            (baseline + policy > 0) & ~sample.spread_out(sample.visits > 0)
        )
        self._untried_rows = self._untried // sample.actions
        usual = (baseline * policy).reshape(-1)[self._untried] > 0
        self._half_ranges = sample.half_ranges(self._untried_rows, usual)
        self.values = sample.values(baseline, self._middle)
        self._base, self.presence = self._bearing(baseline)

    def _bearing(self, policy: Floats) -> tuple[Bearing, Floats]:
        sample = self.sample
        values = low = high = sample.values(policy, self._middle)
        if len(self._untried):
            low, high = (sample.values(policy, bound) for bound in sample.bounds)
        extremes = sample.extreme_worths(
            policy, low, high, sample.familiar(policy, self.starts.shares)
        )
        worths = np.vstack([extremes, sample.typical_worths(values)])
        presence, score, leverage = sample.flows(policy, self.starts.shares, values, worths)
        flow = presence.reshape(-1)[self._untried_rows] * policy.reshape(-1)[self._untried]
        return Bearing(values[0], score, leverage, flow), presence

    def _against_baseline(self, policy: Floats) -> Bearing:
        return self._bearing(policy)[0].plus(self._base, -1)

    def _start_values(self, sample: Sample, policy: Floats) -> Floats:
        return np.asarray(sample.world_values(policy, self._middle, 1)[0, 0])

    def value(self, policy: Floats) -> float:
        return float(self.starts.mean(self._start_values(self.sample, policy)))

    def worth(self, policy: Floats, both_ways: bool = False) -> Floats:
        """`(H, S)`: the parts of the plain gain. Each is the baseline's loss at one step and state,
        where the policy comes, and with the baseline to follow.

        That gives nothing to a change that gets out of a state for good. `both_ways` averages it
        with the loss where the baseline comes, and with the policy to follow. The sum is the same.
        """
        presence = self._bearing(policy)[1]
        advantages = self.q_values - self.values[..., None]
        worth = presence * ((policy - self.baseline) * advantages).sum(2)
        if both_ways:
            values = self.sample.values(policy, self._middle)
            advantages = self.sample.q_values(values, self._middle) - values[..., None]
            worth = (worth + self.presence * ((policy - self.baseline) * advantages).sum(2)) / 2
        return np.asarray(worth)

    @cached_property
    def q_values(self) -> Floats:
        """`(H, S, A)`: the baseline's."""
        return self.sample.q_values(self.values, self._middle)

    def gain(
        self, policy: Floats, tail: Tail, choose: Callable[[Sample], Floats] | None = None
    ) -> Gain:
        """If `choose` made the policy from this sample, it is tested on halves that it never saw.

        That values a choice from half the data, which is seldom the better one, so it serves for
        the low end. The plain estimate flatters, so it serves for the high.
        """
        sample, plain = self.sample, self._against_baseline(policy)
        estimate, visits = float(self.starts.mean(plain.value)), sample.visits
        tested = Bearing(*map(np.zeros_like, plain))
        gains, curvature, halves = [], 0.0, 2 * _PAIRS_OF_HALVES
        for chosen_on, tested_on in sample.halves(_PAIRS_OF_HALVES):
            test = sample.recounted(tested_on)
            base = self._start_values(test, self.baseline)
            on_half = float(self.starts.mean(self._start_values(test, policy) - base))
            curvature += (on_half - estimate) / halves
            if choose is None:
                continue
            rival = choose(sample.recounted(chosen_on))
            bearing = self._against_baseline(rival)
            # A visit bears on this test only if it is in it, and then as one of fewer.
            part = tested_on / sample.count * (visits / test.visits)[sample.cell_of_atom]
            value = self._start_values(test, rival) - base
            tested = tested.plus(
                bearing._replace(value=value, score=bearing.score * part), 1 / halves
            )
            gains.append(float(self.starts.mean(value)))

        # Halving the data doubles the estimate's bias, so `curvature` is about that bias.
        beyond = self._beyond_the_data(policy, plain)
        low = estimate - self._reach(plain, tail, -1) - max(curvature, 0) - beyond
        high = estimate + self._reach(plain, tail, 1) - min(curvature, 0) + beyond
        if choose is None:
            return Gain(estimate, low, high)
        lone = (visits == 1) & sample.contested  # no half can choose on these
        low += np.minimum(plain.leverage[:2, lone].min(0), 0).sum()
        by_pair = np.reshape(gains, (-1, 2)).mean(1)
        # A visit also sways the choices that other visits test, which can double the variance.
        reach = self._reach(tested, tail, -1, 2, by_pair.var(ddof=1) / len(by_pair))
        estimate = float(by_pair.mean())
        return Gain(estimate, min(low, estimate - reach - 2 * max(curvature, 0)), high)

    def _beyond_the_data(self, policy: Floats, plain: Bearing) -> float:
        """Where both policies take an untried cell, its own doubt cancels. But they go on from
        wherever it leads, and may differ there by as much as they do anywhere.
        """
        sample = self.sample
        shared = self._base.untried + np.minimum(plain.untried, 0)
        shared = shared * sample.traps(self._untried_rows)
        if not shared.any():
            return 0
        widest = 2 * (shared * self._half_ranges).sum()
        if shared.sum() > 0.5 or sample.average:
            return float(widest)
        gaps = np.abs(sample.values(policy, self._middle) - self.values)
        return float(min(widest, gaps.max() * shared.sum() / (1 - shared.sum())))

    def _reach(
        self, bearing: Bearing, tail: Tail, sign: int, inflation: float = 1, more: float = 0
    ) -> float:
        sample, starts, visits = self.sample, self.starts, self.sample.visits
        each = sign * bearing.score / visits[sample.cell_of_atom]
        squares = sample.by_cell(sample.count * each * each) * visits / np.maximum(visits - 1, 1)
        # A lone visit has no spread. Its distance from a typical outcome overstates it.
        lone = bearing.leverage[4, visits == 1]
        gaps = sign * (bearing.value - starts.mean(bearing.value))
        variance = inflation * (squares.sum() + (lone * lone).sum()) + more
        variance += starts.mean(gaps * gaps) / (starts.episodes - 1)
        third = 2 * (sample.count * each * each * each).sum()
        shares = tail.unseen_share(visits)
        unseen = max(
            (sign * bearing.leverage[:2] * shares).max(initial=0),
            # An outcome of a strange kind is feared mostly in thin cells.
            (sign * bearing.leverage[2:4] * shares * shares * shares).max(initial=0),
            gaps.max() * tail.unseen_share(starts.episodes),
        )
        untried = (np.abs(bearing.untried) * self._half_ranges).sum()
        # A learner's own visits bias each cell's mean, and biases add up where noise averages out.
        errors = np.sqrt(squares[sample.contested & sample.steered])
        steering = (errors.sum() - np.sqrt((errors * errors).sum())) / 2
        return float(untried + steering + tail.reach(tail.noise(variance, third), unseen))
