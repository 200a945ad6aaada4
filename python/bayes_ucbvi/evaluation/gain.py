"""The gain of one policy over another, with its error by the delta method.

Both are valued on the same outcomes, so the noise that they share cancels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.evaluation.sample import SPLITS, Sample
from bayes_ucbvi.evaluation.starts import Starts
from bayes_ucbvi.evaluation.tails import Tail


class Linearisation(NamedTuple):
    """An estimate, and its derivatives in each thing that is uncertain."""

    value: Floats  # (S,): from each start
    score: Floats  # (atoms,)
    leverage: Floats  # (5, pairs): of the four extreme outcomes, and of a typical one
    untried: Floats  # the occupancy of each untried pair at each step

    def plus(self, other: "Linearisation", factor: float) -> "Linearisation":
        pairs = zip(self, other, strict=True)
        return Linearisation._make(mine + factor * theirs for mine, theirs in pairs)


class GainInterval(NamedTuple):
    estimate: float
    low: float
    high: float


class Comparison:
    """Policies against one baseline. They take no untried pair but its own and `policy`'s."""

    def __init__(self, sample: Sample, baseline: Floats, starts: Starts, policy: Floats) -> None:
        self.sample, self.baseline, self.starts = sample, baseline, starts
        self._middle = sample.bounds.mean(0)
        self._untried = np.flatnonzero((baseline + policy > 0) & ~sample.dense(sample.visits > 0))
        self._untried_rows = self._untried // sample.actions
        shared = (baseline * policy).reshape(-1)[self._untried] > 0
        self._half_ranges = sample.half_ranges(self._untried_rows, shared)
        self.values = sample.values(baseline, self._middle)
        self._base, self.occupancy = self._linearised(baseline)

    def _linearised(self, policy: Floats) -> tuple[Linearisation, Floats]:
        sample = self.sample
        values = low = high = sample.values(policy, self._middle)
        if len(self._untried):
            low, high = (sample.values(policy, bound) for bound in sample.bounds)
        familiar = sample.familiar(policy, self.starts.shares)
        extremes = sample.extreme_targets(policy, low, high, familiar)
        targets = np.vstack([extremes, sample.typical_targets(values)])
        occupancy, score, leverage = sample.sensitivity(policy, self.starts.shares, values, targets)
        flow = occupancy.reshape(-1)[self._untried_rows] * policy.reshape(-1)[self._untried]
        return Linearisation(values[0], score, leverage, flow), occupancy

    def _against_baseline(self, policy: Floats) -> Linearisation:
        return self._linearised(policy)[0].plus(self._base, -1)

    def _start_values(self, sample: Sample, policy: Floats) -> Floats:
        return np.asarray(sample.drawn_values(policy, self._middle, 1)[0, 0])

    def value(self, policy: Floats) -> float:
        return float(self.starts.mean(self._start_values(self.sample, policy)))

    def worth(self, policy: Floats, both_ways: bool = False) -> Floats:
        """Split the plug-in gain, `(H, S)`, by the performance difference lemma.

        A part is the baseline's advantage under the policy's occupancy. That gives nothing to a
        change that leaves a state for good, so `both_ways` averages it with the reverse split.
        """
        occupancy = self._linearised(policy)[1]
        advantages = self.q_values - self.values[..., None]
        worth = occupancy * ((policy - self.baseline) * advantages).sum(2)
        if both_ways:
            values = self.sample.values(policy, self._middle)
            advantages = self.sample.q_values(values, self._middle) - values[..., None]
            worth = (worth + self.occupancy * ((policy - self.baseline) * advantages).sum(2)) / 2
        return np.asarray(worth)

    @cached_property
    def q_values(self) -> Floats:
        """The baseline's, `(H, S, A)`."""
        return self.sample.q_values(self.values, self._middle)

    def gain(
        self, policy: Floats, tail: Tail, choose: Callable[[Sample], Floats] | None = None
    ) -> GainInterval:
        """Return the gain. If `choose` made the policy from this sample, split the sample.

        That values a choice from half the data, which is seldom the better one, so it serves for
        the low end. The plug-in estimate is biased upwards, so it serves for the high.
        """
        sample, plain = self.sample, self._against_baseline(policy)
        estimate, visits = float(self.starts.mean(plain.value)), sample.visits
        tested = Linearisation(*map(np.zeros_like, plain))
        gains, bias, halves = [], 0.0, 2 * SPLITS
        for chosen_on, tested_on in sample.splits():
            test = sample.recounted(tested_on)
            base = self._start_values(test, self.baseline)
            on_half = float(self.starts.mean(self._start_values(test, policy) - base))
            bias += (on_half - estimate) / halves
            if choose is None:
                continue
            rival = choose(sample.recounted(chosen_on))
            linear = self._against_baseline(rival)
            # A visit counts in this test only if it is in it, and then as one of fewer.
            part = tested_on / sample.count * (visits / test.visits)[sample.pair_of_atom]
            value = self._start_values(test, rival) - base
            linear = linear._replace(value=value, score=linear.score * part)
            tested = tested.plus(linear, 1 / halves)
            gains.append(float(self.starts.mean(value)))

        # Halving the data doubles the estimate's bias, so the rise is about that bias.
        beyond = self._beyond_the_data(policy, plain)
        low = estimate - self._half_width(plain, tail, -1) - max(bias, 0) - beyond
        high = estimate + self._half_width(plain, tail, 1) - min(bias, 0) + beyond
        if choose is None:
            return GainInterval(estimate, low, high)
        lone = (visits == 1) & sample.contested  # no half can choose on these
        low += np.minimum(plain.leverage[:2, lone].min(0), 0).sum()
        by_split = np.reshape(gains, (-1, 2)).mean(1)
        # A visit also affects the choices that other visits test, which can double the variance.
        reach = self._half_width(tested, tail, -1, 2, by_split.var(ddof=1) / len(by_split))
        estimate = float(by_split.mean())
        return GainInterval(estimate, min(low, estimate - reach - 2 * max(bias, 0)), high)

    def _beyond_the_data(self, policy: Floats, plain: Linearisation) -> float:
        """Return the allowance for untried pairs that both policies take.

        Their own error cancels, but the policies may differ wherever they lead.
        """
        sample = self.sample
        shared = self._base.untried + np.minimum(plain.untried, 0)
        shared = shared * sample.absorbs(self._untried_rows)
        if not shared.any():
            return 0
        widest = 2 * (shared * self._half_ranges).sum()
        if shared.sum() > 0.5 or sample.average:
            return float(widest)
        gaps = np.abs(sample.values(policy, self._middle) - self.values)
        return float(min(widest, gaps.max() * shared.sum() / (1 - shared.sum())))

    def _half_width(
        self, linear: Linearisation, tail: Tail, sign: int, inflation: float = 1, more: float = 0
    ) -> float:
        sample, starts, visits = self.sample, self.starts, self.sample.visits
        each = sign * linear.score / visits[sample.pair_of_atom]
        squares = sample.by_pair(sample.count * each * each) * visits / np.maximum(visits - 1, 1)
        # A lone visit has no spread. Its distance from a typical outcome overstates it.
        lone = linear.leverage[4, visits == 1]
        gaps = sign * (linear.value - starts.mean(linear.value))
        variance = inflation * (squares.sum() + (lone * lone).sum()) + more
        variance += starts.mean(gaps * gaps) / (starts.episodes - 1)
        third = 2 * (sample.count * each * each * each).sum()
        shares = tail.unseen_share(visits)
        unseen = max(
            (sign * linear.leverage[:2] * shares).max(initial=0),
            # A novel outcome is allowed for mostly in pairs with few visits.
            (sign * linear.leverage[2:4] * shares * shares * shares).max(initial=0),
            gaps.max() * tail.unseen_share(starts.episodes),
        )
        untried = (np.abs(linear.untried) * self._half_ranges).sum()
        # Adaptive sampling biases each mean, and biases add up where noise averages out.
        errors = np.sqrt(squares[sample.contested & sample.steered])
        steering = (errors.sum() - np.sqrt((errors * errors).sum())) / 2
        return float(untried + steering + tail.half_width(tail.noise(variance, third), unseen))
