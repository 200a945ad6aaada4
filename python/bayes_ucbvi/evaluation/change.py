"""A change of policy, and the verdict on it."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bayes_ucbvi.evaluation import verdicts
from bayes_ucbvi.evaluation.gain import Comparison, Gain
from bayes_ucbvi.evaluation.intervals import HIGH, LOW, Ends, draws_of
from bayes_ucbvi.evaluation.reach import Moments, Tail
from bayes_ucbvi.evaluation.sample import Floats, Sample
from bayes_ucbvi.evaluation.shares import Shares
from bayes_ucbvi.evaluation.start import Starts

_LEAST_VISITS = 8  # for an action to take another's share
_MOST_BORROWED = 40  # visits
_NO_GAIN = Gain(0, 0, 0)
_WORK = 5 * 10**8  # outcomes times steps, over the draws for a headroom


@dataclass(frozen=True, eq=False)
class Change:
    """A policy set against a baseline.

    Attributes:
        policy, baseline: `(H, S, A)` shares of actions. With no end, no table has the first axis.
        gain: An interval for the policy's expected return, less the baseline's. For an average,
            it and the other sums are for one step.
        headroom: How much more than this policy the best one could plausibly earn.
        margin: A gain too small to matter.
        verdict: "keep" if no policy plausibly gains more than the margin, else "switch" if the
            gain is surely above 0, else "undecided".
        worth: `(H, S)`: the estimated part of the gain from the change at each step and state.
    """

    policy: Floats = field(repr=False)
    gain: tuple[float, float]
    headroom: float
    verdict: verdicts.Verdict
    margin: float
    baseline: Floats = field(repr=False)
    worth: Floats = field(repr=False)

    @property
    def decided(self) -> bool:
        """Whether more data could find nothing better that matters."""
        return self.headroom <= self.margin


def assess(
    sample: Sample,
    policy: Floats | None,
    baseline: Shares,
    starts: Starts,
    level: float,
    margin: float | None,
    whole: bool = False,
) -> Change:
    """Judge a policy that owes nothing to this sample or, with none, choose one and judge that."""
    tail, base, choose = Tail(verdicts.look_tail(level)), baseline.table, None
    if policy is None:
        choose = partial(_improved, baseline=base, part=0.5, whole=whole)
        policy = _improved(sample.likeliest(), base, 1, whole)
    comparison = Comparison(sample.likeliest(), base, starts, policy)
    margin = _default_margin(comparison) if margin is None else margin / sample.unit
    below, above = baseline.doubt(comparison, tail)
    shortfall = _Shortfall(sample, starts, tail)
    headroom = shortfall.of(base)
    potential = headroom + above

    unchanged, worth = np.array_equal(policy, base), np.zeros(base.shape[:2])
    gain = _NO_GAIN if unchanged else comparison.gain(policy, tail, choose)
    fails_its_test = gain.estimate < (gain.low - gain.estimate) / 3
    if choose and (fails_its_test or (potential <= margin and gain.low <= below)):
        policy, gain, unchanged = base.copy(), _NO_GAIN, True
    if not unchanged:
        worth = comparison.worth(policy, both_ways=whole)
        flattery = max(worth.sum() - gain.estimate, 0) if choose else 0
        if flattery and worth.sum() > 0:
            worth *= max(gain.estimate, 0) / worth.sum()
        headroom = max(min(shortfall.of(policy) + flattery, headroom - gain.low), 0)

    widest = sample.bounds[1, 0] - sample.bounds[0, 0]
    found = np.clip([gain.low - below, gain.high + above, headroom, potential], -widest, widest)
    verdict = verdicts.decide(found[0], found[3], margin, level).verdict
    low, high, headroom = sample.reported(found[:3]).tolist()
    margin *= sample.unit
    return Change(policy, (low, high), headroom, verdict, margin, base, sample.reported(worth))


def _improved(sample: Sample, baseline: Floats, part: float, whole: bool) -> Floats:
    """From a sample that holds this `part` of the data.

    An action must lead by a quarter of a standard error, as many small leads add up to a gain.
    With thousands of visits it needs up to 3, since a lead of less is then worth next to nothing.
    """
    visits = sample.visits / part
    threshold = np.where(visits < _LEAST_VISITS, np.inf, 3 - 2.75 / (1 + visits / 10_000))
    better = sample.improved(baseline, threshold, _MOST_BORROWED)
    if whole:
        takes = better > baseline
        return np.where(takes.any(2, keepdims=True), takes, baseline)
    return better


def _default_margin(comparison: Comparison) -> float:
    sample = comparison.sample
    values = sample.values(comparison.baseline, np.clip(0, *sample.bounds))
    known = float(comparison.starts.mean(values[0]))
    steps = sample.steps(comparison.presence)
    return verdicts.default_margin(known, steps, sample.reward, sample.count, sample.reward_range)


class _Shortfall:
    """Bounds on how far policies fall short of the best, which is found anew in each draw."""

    def __init__(self, sample: Sample, starts: Starts, tail: Tail) -> None:
        self._sample, self._starts, self._tail = sample, starts, tail
        self._draws = 8 * min(max(_WORK // (8 * sample.work + 1), 4), 32)
        self._best = Ends(sample, None, starts)
        self._drawn = self._draw(self._best, HIGH)
        self._thin = self._best.thin_shift(HIGH)
        self._unseen = self._best.unseen_shift(HIGH, tail, self._draws // 4)

    def _draw(self, ends: Ends, end: int) -> Floats:
        return np.concatenate([ends.drawn(end, *d) for d in draws_of(self._sample, self._draws, 1)])

    def of(self, policy: Floats) -> float:
        if (self._sample.allowed.sum(2) == 1).all():
            return 0
        ends, tail = Ends(self._sample, policy, self._starts), self._tail
        plain = self._best.plain[HIGH] - ends.plain[LOW]
        gaps = Moments(plain)
        gaps.add(self._drawn - self._draw(ends, LOW))
        unseen = np.maximum(self._unseen, ends.unseen_shift(LOW, tail, self._draws // 4))
        lean = np.maximum(gaps.bias, 0) + self._thin + ends.thin_shift(LOW)
        return max((plain + lean + tail.reach(gaps.noise(tail, 1), unseen)).item(), 0)
