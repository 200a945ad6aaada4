"""Intervals for a policy's values.

Each end is the plug-in estimate, with untried state-action pairs at that end's extreme. It moves
outwards for noise, by the Bayesian bootstrap, and for an unseen outcome where that matters most.
"""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.evaluation.sample import PolicyTable, Sample, Unseen
from bayes_ucbvi.evaluation.starts import Starts
from bayes_ucbvi.evaluation.tails import DrawMoments, Tail

LOW, HIGH = 0, 1
_GROUPS = 64
_THIN = 20  # visits


class ValueBounds:
    """A policy's values at both extremes of what is unknown. With no policy, the optimal one's.

    Values are `(H, S)` or, given `starts`, of the one return from those, `(1,)`.
    """

    def __init__(self, sample: Sample, policy: PolicyTable | None, starts: Starts | None) -> None:
        self.sample, self.policy, self.starts = sample, policy, starts
        self.steps = sample.horizon if starts is None else 1
        self._tables = [sample.values(policy, untried) for untried in sample.bounds]
        low, high = self._tables
        self._targets = sample.extreme_targets(policy, low, high)
        if starts is not None and policy is not None:
            occupancy = sample.sensitivity(policy, starts.shares, low, self._targets[:0]).occupancy
            self._targets = sample.extreme_targets(policy, low, high, occupancy.any(0))
        self.plain = [self.summed(table[: self.steps]) for table in self._tables]

    def summed(self, values: Floats) -> Floats:
        return values if self.starts is None else self.starts.mean(values)

    def drawn(self, end: int, draws: range, weights: Floats) -> Floats:
        values = self.sample.drawn_values(self.policy, self.sample.bounds[end], self.steps, weights)
        if self.starts is None:
            return values
        return self.starts.drawn_mean(values, draws, self.sample.seed)

    def shift(self, end: int, shares: Floats, novel: bool = False) -> Floats:
        """Return the most that values move if unseen outcomes take `shares`, `(draws, pairs)`."""
        unseen = Unseen(shares, self._targets[end + 2 * novel], end == HIGH)
        untried = self.sample.bounds[end]
        values = self.sample.drawn_values(self.policy, untried, self.steps, None, unseen)
        return np.asarray(np.abs(self.summed(values) - self.plain[end]).max(0))

    def thin_shift(self, end: int) -> Floats:
        """Return the shift if all pairs with few visits, of unknown variance, lean one way."""
        visits = self.sample.visits
        return self.shift(end, 1 / (visits * (visits * visits + 1))[None])

    def unseen_shift(self, end: int, tail: Tail, groups: int = _GROUPS) -> Floats:
        """Return the shift from an unseen outcome in any one pair, bounded by groups of pairs.

        An outcome that is common to many pairs would have been seen in some, so one is enough.
        """
        shares = tail.unseen_share(self.sample.visits)
        group = np.arange(len(shares)) % groups

        def worst_group(novel: bool) -> Floats:
            most = np.zeros(self.plain[end].shape)
            for draws in self.sample.batches(min(len(shares), groups), self.steps):
                most = np.maximum(most, self.shift(end, shares * (group == np.c_[draws]), novel))
            return most

        most = worst_group(False)
        if not np.array_equal(self._targets[end], self._targets[end + 2]):
            most = np.maximum(most, np.minimum(worst_group(True), self._novel_limit(end, shares)))
        if self.starts is None:
            return most
        low, high = (table[0] for table in self._tables)
        gap = low.max() - self.plain[end] if end == HIGH else self.plain[end] - high.min()
        return np.asarray(np.maximum(most, gap * tail.unseen_share(self.starts.episodes)))

    def steering_shift(self, steered: Flags) -> Floats:
        """Return the bias of adaptive sampling, which adds up over the pairs, unlike noise.

        A learner drops an action after bad luck, so its mean is low by up to a standard error.
        """
        sample = self.sample
        gaps = sample.deviations((self._tables[LOW] + self._tables[HIGH]) / 2)
        errors = np.sqrt(sample.means(gaps * gaps) / np.maximum(sample.visits - 1, 1))
        return self._total(errors * steered)

    def _novel_limit(self, end: int, shares: Floats) -> Floats:
        """Return a cap on the shift from a move to a new state, or from a first termination.

        Either could be worth any return. Past a few visits that would swamp the data, so it then
        counts for no more than one extreme reward.
        """
        sample = self.sample
        one_step = 0.95 * np.abs(sample.reward_range[end] - sample.means(sample.reward))
        any_return = (sample.visits < _THIN) * shares * np.ptp(sample.bounds[:, 0])
        return self._total(shares * np.maximum(one_step, any_return))

    def _total(self, stakes: Floats) -> Floats:
        """Return the expected sum, over the pairs visited, of an entry for each."""
        sample = replace(
            self.sample,
            reward=stakes[self.sample.pair_of_atom],
            final_values=0 * self.sample.final_values,
            continuing=(0, 0),
            terminating=None,
        )
        values = sample.drawn_values(self.policy, np.zeros(sample.horizon), self.steps)
        return self.summed(values[0])


def interval(
    sample: Sample,
    policy: PolicyTable,
    starts: Starts | None,
    level: float,
    draws: int,
    chosen: bool,
) -> Floats:
    """Return the two ends, in the user's units. A `chosen` policy is optimal on this sample."""
    tail, ends = Tail((1 - level) / 2), ValueBounds(sample.used_by(policy), policy, starts)
    distinct = 1 if np.array_equal(ends.plain[LOW], ends.plain[HIGH]) else 2
    moments = [DrawMoments(centre) for centre in ends.plain[:distinct]]
    for batch, weights in ends.sample.bootstrap(draws, ends.steps):
        for end, sums in enumerate(moments):
            sums.add(ends.drawn(end, batch, weights))

    found, unseen = [], [ends.unseen_shift(end, tail) for end in (LOW, HIGH)]
    for end, sign, sums in (LOW, -1, moments[0]), (HIGH, 1, moments[-1]):
        # The draws lean from the estimate as the estimate leans from the truth.
        lean = np.maximum(-sign * sums.bias, 0) + ends.thin_shift(end)
        reach = lean + tail.half_width(sums.noise(tail, sign), unseen[end])
        found.append(ends.plain[end] + sign * reach)
    contested = sample.contested[sample.pair_place.searchsorted(ends.sample.pair_place)]
    steering = ends.steering_shift(contested) if sample.steered else 0
    found[HIGH] += steering
    if chosen and contested.any():
        tested = _low_of_chosen(sample, ends, contested, tail, unseen[LOW])
        found[LOW] = np.minimum(found[LOW], tested) - steering / 2  # it stays after good luck
    bounds = sample.bounds[:, :1] if starts else sample.bounds[:, :, None]
    return sample.reported(np.clip(found, *bounds))


def _low_of_chosen(
    sample: Sample, ends: ValueBounds, contested: Flags, tail: Tail, unseen: Floats
) -> Floats:
    """Return a low end that allows for the winner's curse, by sample splitting.

    More data can choose worse, where a rare prize inflates a poor action, so this reaches as far
    below the tests as the plug-in estimate lies above them. A lone visit cannot be tested at all.
    """
    tests = DrawMoments(ends.plain[LOW])
    for chosen_on, tested_on in sample.splits():
        policy = sample.recounted(chosen_on).best_policy()
        test = sample.recounted(tested_on).likeliest()
        tests.add(ends.summed(test.drawn_values(policy, sample.bounds[LOW], ends.steps)))
    untested = ends.shift(LOW, ((ends.sample.visits == 1) & contested)[None] + 0.0)
    optimism, noise = np.maximum(-tests.bias, 0), tests.noise(tail, -1)
    reach = tail.half_width(np.sqrt(noise * noise + optimism * optimism), unseen)
    return np.asarray(ends.plain[LOW] - np.maximum(optimism + reach, untested + reach - optimism))
