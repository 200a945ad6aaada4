"""Safe policy improvement over a baseline, and the verdict on a change, under the Markov model."""

from functools import partial

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.evaluation import verdicts
from bayes_ucbvi.evaluation.baselines import KnownBaseline
from bayes_ucbvi.evaluation.gain import Comparison, GainInterval
from bayes_ucbvi.evaluation.intervals import HIGH, LOW, ValueBounds
from bayes_ucbvi.evaluation.sample import Sample
from bayes_ucbvi.evaluation.starts import Starts
from bayes_ucbvi.evaluation.tails import DrawMoments, Tail

_LEAST_VISITS = 8  # for an action to take another's share
_MOST_SHRINKAGE = 40  # visits
_NO_GAIN = GainInterval(0, 0, 0)
_WORK = 5 * 10**8  # outcomes times steps, over the draws for a headroom


def assess(
    sample: Sample,
    policy: Floats | None,
    baseline: KnownBaseline,
    starts: Starts,
    level: float,
    margin: float | None,
    whole: bool = False,
    range_is_known: bool = True,
) -> Change:
    """Evaluate a policy that is independent of the sample or, with none, choose and evaluate one.

    Args:
        whole: Where the chosen policy leaves a baseline that mixes actions, it takes one alone.
        range_is_known: False if the sample's range of rewards is only that of those seen.
    """
    tail, base, choose = Tail(verdicts.look_tail(level)), baseline.table, None
    if policy is None:
        choose = partial(_improved, baseline=base, part=0.5, whole=whole)
        policy = _improved(sample.likeliest(), base, 1, whole)
    comparison = Comparison(sample.likeliest(), base, starts, policy)
    margin = _default_margin(comparison) if margin is None else margin / sample.unit
    below, above = baseline.error(comparison, tail)
    suboptimality = _Suboptimality(sample, starts, tail)
    headroom = suboptimality.of(base)
    potential = headroom + above

    unchanged, worth = np.array_equal(policy, base), np.zeros(base.shape[:2])
    gain = _NO_GAIN if unchanged else comparison.gain(policy, tail, choose)
    fails_its_test = gain.estimate < (gain.low - gain.estimate) / 3
    if choose and (fails_its_test or (potential <= margin and gain.low <= below)):
        policy, gain, unchanged = base.copy(), _NO_GAIN, True
    if not unchanged:
        worth = comparison.worth(policy, both_ways=whole)
        optimism = max(worth.sum() - gain.estimate, 0) if choose else 0
        if optimism and worth.sum() > 0:
            worth *= max(gain.estimate, 0) / worth.sum()
        headroom = max(min(suboptimality.of(policy) + optimism, headroom - gain.low), 0)

    widest = sample.bounds[1, 0] - sample.bounds[0, 0]
    found = gain.low - below, gain.high + above, gain.estimate, headroom, potential
    reported = sample.reported(np.clip(found, -widest, widest))
    low, high, estimate, headroom, potential = reported.tolist()
    margin *= sample.unit
    changed = None if range_is_known else _changed_steps(sample, policy, base)
    return Change(
        policy=policy,
        gain=(low, high),
        estimate=min(max(estimate, low), high),
        headroom=headroom,
        margin=margin,
        baseline=base,
        worth=sample.reported(worth),
        **verdicts.decide(low, potential, margin, level, changed)._asdict(),
    )


def _changed_steps(sample: Sample, policy: Floats, baseline: Floats) -> float:
    """Return the visits to the pairs that the policy takes more often than the baseline does."""
    raised = (policy > baseline).reshape(-1, sample.layers, *policy.shape[1:]).any(0)
    return float(sample.visits[raised.take(sample.pair_place)].sum())


def _improved(sample: Sample, baseline: Floats, part: float, whole: bool) -> Floats:
    """Return the improved shares, from a sample that holds this `part` of the data.

    An action must lead by a quarter of a standard error, as many small leads add up to a gain.
    With thousands of visits it needs up to 3, since a lead of less is then worth next to nothing.
    """
    visits = sample.visits / part
    threshold = np.where(visits < _LEAST_VISITS, np.inf, 3 - 2.75 / (1 + visits / 10_000))
    if (threshold == np.inf).all():
        return baseline.copy()
    better = sample.improved(baseline, threshold, _MOST_SHRINKAGE)
    takes = better > baseline
    return np.where(takes.any(2, keepdims=True), takes, baseline) if whole else better


def _default_margin(comparison: Comparison) -> float:
    sample = comparison.sample
    values = sample.values(comparison.baseline, np.clip(0, *sample.bounds))
    known, steps = float(comparison.starts.mean(values[0])), sample.steps(comparison.occupancy)
    return verdicts.default_margin(known, steps, sample.reward, sample.count, sample.reward_range)


class _Suboptimality:
    """Bounds on how far policies fall short of the optimal one, which each draw finds anew."""

    def __init__(self, sample: Sample, starts: Starts, tail: Tail) -> None:
        self._sample, self._starts, self._tail = sample, starts, tail
        self._draws = 8 * min(max(_WORK // (8 * sample.work + 1), 4), 32)
        best, (least, most) = ValueBounds(sample, None, starts), sample.bounds[:, :1]
        self._plain = best.plain[HIGH]
        if most - self._plain < 1e-3 * (most - least):  # untried pairs allow any return
            self._plain = self._drawn = most
            self._thin = self._unseen = 0 * most
        else:
            self._drawn, self._thin = self._draw(best, HIGH), best.thin_shift(HIGH)
            self._unseen = best.unseen_shift(HIGH, tail, self._draws // 4)

    def _draw(self, ends: ValueBounds, end: int) -> Floats:
        return np.concatenate([ends.drawn(end, *d) for d in self._sample.bootstrap(self._draws, 1)])

    def of(self, policy: Floats) -> float:
        if (self._sample.allowed.sum(2) == 1).all():
            return 0
        ends, tail = ValueBounds(self._sample, policy, self._starts), self._tail
        plain = self._plain - ends.plain[LOW]
        gaps = DrawMoments(plain)
        gaps.add(self._drawn - self._draw(ends, LOW))
        unseen = np.maximum(self._unseen, ends.unseen_shift(LOW, tail, self._draws // 4))
        lean = np.maximum(gaps.bias, 0) + self._thin + ends.thin_shift(LOW)
        return max((plain + lean + tail.half_width(gaps.noise(tail, 1), unseen)).item(), 0)
