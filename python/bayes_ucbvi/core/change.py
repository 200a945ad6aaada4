"""A change of policy, and the verdict on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from bayes_ucbvi.base.text import printable

Verdict = Literal["keep", "switch", "undecided"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Change:
    """A policy set against a baseline, as `improve` returns it.

    Attributes:
        policy: From an advisor, a `Policy`. From an agent, `(H, S, A)` shares of actions, without
            the first axis if the horizon is infinite.
        gain: An interval for the policy's expected return minus the baseline's.
        estimate: The point estimate of that gain.
        headroom: How much more than this policy the best one could plausibly earn.
        margin: A gain too small to matter.
        verdict: `"keep"` if no policy plausibly gains more than the margin, else `"switch"` if the
            gain is surely above 0, else `"undecided"`.
        reasons: A sentence for each cause of an `"undecided"`, with its cure.
        unseen_loss: With no `reward_range`, the probability in each changed step of a loss that the
            data could have missed altogether.
        limits: An interval for the policy's mean, over steps, of each limited quantity.
        per: What the gain is for: an episode, a step, or all that follows.
        pairs: The pairs of trial episodes behind the interval. With 0, it is from all the steps.
        request: The fresh episodes that a verdict needs, where the steps so far cannot give one.
        baseline: From an agent, the baseline's shares of actions.
        worth: From an agent, `(H, S)`: the estimated part of the gain due to each step and state.
    """

    policy: Any = field(repr=False)
    gain: tuple[float, float]
    estimate: float
    headroom: float
    margin: float
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    unseen_loss: float | None = None
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    per: str = "an episode"
    pairs: int = 0
    request: str = ""
    baseline: Any = field(default=None, repr=False)
    worth: Any = field(default=None, repr=False)

    @property
    def decided(self) -> bool:
        """Whether more data could find nothing better that matters."""
        return self.headroom <= self.margin

    def __str__(self) -> str:
        low, high = self.gain
        if low == high == 0:
            finding = "no change from the baseline is advised"
        elif math.isinf(high - low):
            finding = "the gain of the change is not yet known"
        else:
            finding = f"the change gains {low:.3g} to {high:.3g} {self.per}"
            finding += f", from {self.pairs} pairs of trial episodes" * bool(self.pairs)
        sentences = [f"{self.verdict}: {finding}", *self.reasons, self.request]
        if self.unseen_loss and self.verdict == "switch":
            sentences.append(
                f"A loss that comes in fewer than 1 in {1 / self.unseen_loss:,.0f} changed steps "
                "cannot be ruled out"
            )
        return printable(". ".join(sentence.rstrip(".") for sentence in sentences if sentence))
