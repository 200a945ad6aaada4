"""Sudden gains or losses: whether they keep to a place, and what they add to a step."""

import numpy as np
from scipy.special import betaln, gammaincc, softmax

from bayes_ucbvi.advisor.measured.forest import Forest, held_out_chances
from bayes_ucbvi.advisor.rows import Flags, Floats

_TO_TELL = 3  # shocks, from which a place can be told from luck
_BY_LUCK = 0.02  # the chance that scattered shocks are thought to have a place
_CUTS = 0.25, 0.5, 0.75  # quantiles of each input
_EVEN = 0.2  # the prior chance that no input bears on them


def are_scattered(inputs: Floats, hit: Flags, rng: np.random.Generator) -> bool:
    """By Fisher's test of how high each hit ranks, in chances learned without it."""
    if (count := np.count_nonzero(hit)) < _TO_TELL:
        return False
    chances = held_out_chances(inputs, hit, rng)
    ranks = len(hit) - np.sort(chances).searchsorted(chances[hit])
    return bool(gammaincc(count, -np.log(ranks / len(hit)).sum()) > _BY_LUCK)


class Scattered:
    """What they add on average. They may still favour an action, or one side of a measurement.

    Each cut of each input is a hypothesis, with a Beta prior on the share of the shocks above it.
    It counts by its posterior chance, so a few losses under one action already weigh against that.
    """

    def __init__(self, inputs: Floats, hit: Flags, total: float, _: np.random.Generator) -> None:
        """`total` is the sum of the shocks."""
        cuts = np.quantile(inputs, _CUTS, axis=0, method="nearest")
        cuts = np.where(cuts < inputs.max(0), cuts, np.nextafter(cuts, -np.inf))
        above = inputs[:, None] > cuts
        splits = ~above.all(0)
        self._places, self._cuts = np.nonzero(splits)[1], cuts[splits]
        rows, count = above.mean(0)[splits], np.count_nonzero(hit)
        over = above[hit].sum(0)[splits]
        under = count - over
        odds = betaln(rows + over, 1 - rows + under) - betaln(rows, 1 - rows)
        odds -= over * np.log(rows) + under * np.log1p(-rows)
        odds += np.log((1 - _EVEN) / _EVEN / max(len(rows), 1))
        belief, share = softmax(np.append(odds, 0))[:-1], (rows + over) / (count + 1)
        high, low, mean = share / rows, (1 - share) / (1 - rows), total / len(hit)
        self._level, self._steps = mean * (1 + belief @ (low - 1)), mean * belief * (high - low)

    def __call__(self, inputs: Floats) -> Floats:
        return np.asarray(self._level + (inputs[:, self._places] > self._cuts) @ self._steps)


class Placed:
    """What they add where they keep to a place. Unlike a curve, trees add nothing elsewhere."""

    def __init__(self, inputs: Floats, hit: Flags, total: float, rng: np.random.Generator) -> None:
        self._forest, self._size = Forest(inputs, hit, rng), total / np.count_nonzero(hit)

    def __call__(self, inputs: Floats) -> Floats:
        return self._size * self._forest(inputs)[:, 1]
