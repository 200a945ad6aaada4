"""Intervals for a policy's values.

Each end is the plain estimate, with untried cells at that end's extreme, and then allows for noise,
by the Bayesian bootstrap, and for an outcome not yet seen, in the cells where it would matter most.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.evaluation.reach import Moments, Tail
from bayes_ucbvi.evaluation.sample import Floats, Sample, Table, Unseen
from bayes_ucbvi.evaluation.start import Starts

LOW, HIGH = 0, 1
_GROUPS = 64
_THIN = 20  # visits
_PAIRS_OF_HALVES = 12


class Ends:
    """A policy's values at both extremes of what is unknown. With no policy, the best one's.

    Values are `(H, S)` or, given `starts`, of the one return from those, `(1,)`.
    """

    def __init__(self, sample: Sample, policy: Table | None, starts: Starts | None) -> None:
        self.sample, self.policy, self.starts = sample, policy, starts
        self.steps = sample.horizon if starts is None else 1
        self._tables = [sample.values(policy, untried) for untried in sample.bounds]
        low, high = self._tables
        self._worths = sample.extreme_worths(policy, low, high)
        if starts is not None and policy is not None:
            reached = sample.flows(policy, starts.shares, low, self._worths[:0]).presence.any(0)
            self._worths = sample.extreme_worths(policy, low, high, reached)
        self.plain = [self.summed(table[: self.steps]) for table in self._tables]

    def summed(self, values: Floats) -> Floats:
        return values if self.starts is None else self.starts.mean(values)

    def drawn(self, end: int, worlds: range, weights: Floats) -> Floats:
        values = self.sample.world_values(self.policy, self.sample.bounds[end], self.steps, weights)
        if self.starts is None:
            return values
        return self.starts.drawn_mean(values, worlds, self.sample.seed)

    def shift(self, end: int, shares: Floats, strange: bool = False) -> Floats:
        """How far values move if unseen outcomes take `shares`, `(worlds, cells)`, at the most."""
        unseen = Unseen(shares, self._worths[end + 2 * strange], end == HIGH)
        untried = self.sample.bounds[end]
        values = self.sample.world_values(self.policy, untried, self.steps, None, unseen)
        return np.asarray(np.abs(self.summed(values) - self.plain[end]).max(0))

    def thin_shift(self, end: int) -> Floats:
        """A few visits say little of their own spread, so all such cells lean towards this end."""
        visits = self.sample.visits
        return self.shift(end, 1 / (visits * (visits * visits + 1))[None])

    def unseen_shift(self, end: int, tail: Tail, groups: int = _GROUPS) -> Floats:
        """An outcome that is common over many cells would have been seen in some, so it is enough
        to try one cell at a time. Dealing the cells into groups bounds that in a few sweeps.
        """
        shares = tail.unseen_share(self.sample.visits)
        group = np.arange(len(shares)) % groups

        def worst_group(strange: bool) -> Floats:
            most = np.zeros(self.plain[end].shape)
            for worlds in self.sample.batches(min(len(shares), groups), self.steps):
                most = np.maximum(most, self.shift(end, shares * (group == np.c_[worlds]), strange))
            return most

        most = worst_group(False)
        if not np.array_equal(self._worths[end], self._worths[end + 2]):
            most = np.maximum(most, np.minimum(worst_group(True), self._strange_limit(end, shares)))
        if self.starts is None:
            return most
        low, high = (table[0] for table in self._tables)
        gap = low.max() - self.plain[end] if end == HIGH else self.plain[end] - high.min()
        return np.asarray(np.maximum(most, gap * tail.unseen_share(self.starts.episodes)))

    def steering_shift(self, steered: NDArray[np.bool_]) -> Floats:
        """A learner leaves a cell after bad luck, so the means of the cells that it `steered` are
        low, by up to a standard error. Unlike noise, that adds up over the cells.
        """
        errors = self.sample.errors((self._tables[LOW] + self._tables[HIGH]) / 2)
        return self._total(errors * steered)

    def _strange_limit(self, end: int, shares: Floats) -> Floats:
        """A move to a state never reached, or a first termination, could be worth any return. Past
        a few visits that would swamp the data, so it counts for no more than one extreme reward.
        """
        sample = self.sample
        one_step = 0.95 * np.abs(sample.reward_range[end] - sample.means(sample.reward))
        any_return = (sample.visits < _THIN) * shares * np.ptp(sample.bounds[:, 0])
        return self._total(shares * np.maximum(one_step, any_return))

    def _total(self, stakes: Floats) -> Floats:
        """The expected sum, over the cells passed, of an entry for each."""
        sample = replace(
            self.sample,
            reward=stakes[self.sample.cell_of_atom],
            final_values=0 * self.sample.final_values,
            continuing=(0, 0),
            terminating=None,
        )
        values = sample.world_values(self.policy, np.zeros(sample.horizon), self.steps)
        return self.summed(values[0])


def draws_of(sample: Sample, draws: int, steps: int) -> Iterator[tuple[range, Floats]]:
    return ((worlds, sample.drawn_weights(worlds)) for worlds in sample.batches(draws, steps))


def interval(
    sample: Sample, policy: Table, starts: Starts | None, level: float, draws: int, chosen: bool
) -> Floats:
    """The two ends, in the user's units. `chosen`: the policy is the best on this very sample."""
    tail, ends = Tail((1 - level) / 2), Ends(sample.used_by(policy), policy, starts)
    distinct = 1 if np.array_equal(ends.plain[LOW], ends.plain[HIGH]) else 2
    moments = [Moments(centre) for centre in ends.plain[:distinct]]
    for worlds, weights in draws_of(ends.sample, draws, ends.steps):
        for end, sums in enumerate(moments):
            sums.add(ends.drawn(end, worlds, weights))

    found, unseen = [], [ends.unseen_shift(end, tail) for end in (LOW, HIGH)]
    for end, sign, sums in (LOW, -1, moments[0]), (HIGH, 1, moments[-1]):
        # The draws lean from the estimate as the estimate leans from the truth.
        lean = np.maximum(-sign * sums.bias, 0) + ends.thin_shift(end)
        found.append(
            ends.plain[end] + sign * (lean + tail.reach(sums.noise(tail, sign), unseen[end]))
        )
    contested = sample.contested[sample.cell_place.searchsorted(ends.sample.cell_place)]
    steering = ends.steering_shift(contested) if sample.steered else 0
    found[HIGH] += steering
    if chosen and contested.any():
        tested = _low_of_chosen(sample, ends, contested, tail, unseen[LOW])
        found[LOW] = np.minimum(found[LOW], tested) - steering / 2  # it stays after good luck
    bounds = sample.bounds[:, :1] if starts else sample.bounds[:, :, None]
    return sample.reported(np.clip(found, *bounds))


def _low_of_chosen(
    sample: Sample, ends: Ends, contested: NDArray[np.bool_], tail: Tail, unseen: Floats
) -> Floats:
    """Choose on half of each cell's visits, and test on the rest.

    More data can choose worse, where a rare prize flatters a poor action, so this reaches as far
    below the tests as the plain estimate lies above them. A lone visit cannot be tested at all.
    """
    tests = Moments(ends.plain[LOW])
    for chosen_on, tested_on in sample.halves(_PAIRS_OF_HALVES):
        policy = sample.recounted(chosen_on).best_policy()
        test = sample.recounted(tested_on).likeliest()
        tests.add(ends.summed(test.world_values(policy, sample.bounds[LOW], ends.steps)))
    untested = ends.shift(LOW, ((ends.sample.visits == 1) & contested)[None] + 0.0)
    flattery, noise = np.maximum(-tests.bias, 0), tests.noise(tail, -1)
    reach = tail.reach(np.sqrt(noise * noise + flattery * flattery), unseen)
    return np.asarray(ends.plain[LOW] - np.maximum(flattery + reach, untested + reach - flattery))
