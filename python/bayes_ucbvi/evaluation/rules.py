"""The rules by which a gain becomes a verdict."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

Verdict = Literal["keep", "switch", "undecided"]

LOOKS = 20
MARGIN = 0.02


def look_tail(level: float) -> float:
    """The chance of erring at one end, at one look. `LOOKS` of them add up to `1 - level`."""
    return (1 - level) / LOOKS


def verdict(low: float, potential: float, margin: float) -> Verdict:
    """`low` is the least that the change plausibly gains; `potential`, the most that any could."""
    return "keep" if potential <= margin else "switch" if low > 0 else "undecided"


def default_margin(
    value: float,
    steps: float,
    rewards: ArrayLike,
    counts: ArrayLike,
    reward_range: tuple[float, float],
) -> float:
    """2% of the size of the baseline's return, `value`, over episodes of so many `steps`.

    Gains and costs can cancel, and a fixed cost can dwarf all that a choice affects. So the size of
    a step's reward is kept between half the mean deviation of the rewards seen and their range.
    """
    rewards, counts = np.broadcast_arrays(np.asarray(rewards, float), counts)
    least, most = 0.0, reward_range[1] - reward_range[0]
    if rewards.size and rewards.max() > rewards.min():
        gaps = rewards - np.average(rewards, weights=counts)
        least, most = np.average(np.maximum(gaps, 0), weights=counts), np.ptp(rewards)
    return MARGIN * float(np.clip(abs(value), steps * least, steps * most) or steps * most)
