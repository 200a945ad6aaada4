"""The rules that turn an interval for a gain into a verdict."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.core.change import Verdict

LOOKS = 20  # at growing data, over which a level holds
MARGIN = 0.02  # of the baseline's return
CHANGED_STEPS = 120  # rule out a loss on 1 step in 50, at level 0.9


class Ruling(NamedTuple):
    """A verdict and its limits.

    Attributes:
        reasons: A sentence for each cause of "undecided", with its cure.
        unseen_loss: Where rewards have no stated range, the greatest chance, for each changed step,
            of a loss that the data could have missed altogether. Otherwise None.
    """

    verdict: Verdict
    reasons: tuple[str, ...] = ()
    unseen_loss: float | None = None


def look_tail(level: float) -> float:
    """Return the chance of erring at one end, at one look: Bonferroni's share of `1 - level`."""
    return (1 - level) / LOOKS


def decide(
    low: float, potential: float, margin: float, level: float, changed_steps: float | None = None
) -> Ruling:
    """Rule on a change of policy.

    Args:
        low: The low end of the interval for its gain.
        potential: The most that any policy could plausibly gain over the baseline.
        margin: A gain too small to matter.
        changed_steps: The observed steps that took the new policy's action in place of the
            baseline's. Give it where rewards have no stated range, since an interval then allows
            for no loss greater than those seen.
    """
    if potential <= margin:
        return Ruling("keep")
    if not low > 0:
        reason = (
            "No policy has been shown to gain, and the data cannot rule out one that does: collect "
            "more, above all of the actions that are seldom taken, or give a larger margin."
        )
        return Ruling("undecided", (reason,))
    if changed_steps is None:
        return Ruling("switch")
    # Clopper and Pearson's upper bound, for an event that was never seen.
    unseen = 1 - (1 - level) ** (1 / changed_steps) if changed_steps > 0 else 1.0
    if changed_steps >= CHANGED_STEPS:
        return Ruling("switch", (), unseen)
    reason = (
        f"The change looks better, but only {changed_steps:.0f} steps took its actions, which "
        f"could miss a large loss that comes on {unseen:.1%} of them: collect {CHANGED_STEPS} such "
        "steps, or give reward_range, the lowest and the greatest reward that a step can pay."
    )
    return Ruling("undecided", (reason,), unseen)


def default_margin(
    value: float,
    steps: float,
    rewards: ArrayLike,
    counts: ArrayLike,
    reward_range: tuple[float, float],
) -> float:
    """Return 2% of the size of the baseline's return, `value`, over episodes of `steps` steps.

    Gains and costs can cancel, and a fixed cost can dwarf all that a choice affects. So the size of
    a step's reward is kept between half the mean deviation of the rewards seen and their range.
    """
    rewards, counts = np.broadcast_arrays(np.asarray(rewards, float), counts)
    least, most = 0.0, reward_range[1] - reward_range[0]
    if rewards.size and rewards.max() > rewards.min():
        gaps = rewards - np.average(rewards, weights=counts)
        least, most = np.average(np.maximum(gaps, 0), weights=counts), np.ptp(rewards)
    return MARGIN * float(np.clip(abs(value), steps * least, steps * most) or steps * most)
