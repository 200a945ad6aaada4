"""Small distributions, as lists of (value, probability)."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from bayes_ucbvi.reproduce.advisor_suite.task import Chances


def clip(value: int, high: int) -> int:
    return max(0, min(value, high))


def coin(chance: float) -> Chances:
    return [(1, chance), (0, 1 - chance)]


def poisson(mean: float, most: int) -> Chances:
    """Return the distribution of the lesser of a Poisson count and `most`."""
    head = [math.exp(-mean) * mean**count / math.factorial(count) for count in range(most)]
    return list(enumerate([*head, max(0.0, 1 - sum(head))]))


def binomial(trials: int, chance: float) -> Chances:
    return [
        (count, math.comb(trials, count) * chance**count * (1 - chance) ** (trials - count))
        for count in range(trials + 1)
    ]


def drift(values: Sequence[Any], value: Any, chance: float) -> Chances:
    """Return a random walk that steps with probability `chance`. A step off the end stays put."""
    place, last = values.index(value), len(values) - 1
    below, above = values[clip(place - 1, last)], values[clip(place + 1, last)]
    return [(value, 1 - chance), (below, chance / 2), (above, chance / 2)]


def cycle(values: Sequence[Any], value: Any, chance: float) -> Chances:
    """Return a step to the following value, cyclically, with probability `chance`."""
    return [(value, 1 - chance), (values[(values.index(value) + 1) % len(values)], chance)]


def independent(*parts: Chances) -> Iterator[tuple[tuple[Any, ...], float]]:
    for pairs in itertools.product(*parts):
        values, chances = zip(*pairs, strict=True)
        yield values, math.prod(chances)
