"""Judging a change on the real steps alone: state by state, and by trials against the baseline."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayes_ucbvi.advisor import practice
from bayes_ucbvi.advisor.flat import Flat
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rules import Baseline, Rules
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.evaluation.verdicts import MARGIN

_LEVEL = 0.9
_REQUESTS = {  # by whether the baseline is the advisor's own
    True: "A verdict needs fresh episodes of both policies: call learn(env, episodes, "
    "until='verdict'), or play candidate() and the baseline and call observe_trial",
    False: "A verdict needs fresh episodes of both policies: make an advisor with this baseline, "
    "let it borrow this one, and call learn(env, episodes, until='verdict')",
}


@dataclass(frozen=True)
class Change:
    """What `Advisor.improve` found.

    Attributes:
        gain: An interval for the policy's expected return, less the baseline's.
        headroom: How much more than this the best policy could plausibly earn.
        margin: A gain too small to matter.
        verdict: `"keep"` if no policy plausibly gains more than the margin, else `"switch"` if the
            gain is surely above 0, else `"undecided"`.
        pairs: The pairs of trial episodes behind the interval. With 0, it is from all the steps.
        request: The fresh episodes that a verdict needs, where the steps so far cannot give one.
        per: What the gain is for: an episode, a step, or all that follows.
    """

    policy: Policy
    gain: tuple[float, float]
    headroom: float
    margin: float
    verdict: str
    pairs: int = 0
    request: str = ""
    per: str = "an episode"

    @property
    def decided(self) -> bool:
        return self.headroom <= self.margin

    def __str__(self) -> str:
        source = f", from {self.pairs} pairs of trial episodes" * bool(self.pairs)
        source += f". {self.request}" * bool(self.request)
        low, high = self.gain
        return f"{self.verdict}: the change gains {low:.3g} to {high:.3g} {self.per}{source}"


def require_baseline(rules: Rules) -> None:
    if rules.baseline is None:
        raise InputError("there is no practice to compare with: give baseline=")


def require_trials(setting: Setting) -> None:
    require_baseline(setting.rules)
    if not setting.takes_trials:
        raise InputError(
            "a trial compares whole episodes of a task that stays the same, so it needs a horizon "
            "and no forget: observe some steps of the baseline, and call improve"
        )


def per(objective: Objective) -> str:
    return "a step" if objective.average else "in all" if objective.infinite else "an episode"


def improve(
    learner: Learner, baseline: Baseline | None, level: float, margin: float | None
) -> Change:
    """The steps and the trials each get half of the chance of error, so either may be picked."""
    setting, error = learner.setting, 1 - checks.fraction("level", level)
    rules = setting.rules.snapshot()
    has_trials = baseline is None or baseline is rules.baseline
    rules = rules if has_trials else rules.with_baseline(baseline)
    margin = None if margin is None else checks.number("margin", margin, 0)
    if rules.baseline is None and learner.log is not None:
        flat, found = practice.judged(learner, level, margin)
        policy = flat.policy(found.policy)
        return Change(policy, found.gain, found.headroom, found.margin, found.verdict)
    require_baseline(rules)
    rule = Policy.following(rules, setting.horizon)
    unchanged = Change(rule, (0, 0), math.inf, margin or 0, "undecided")
    if not learner.rows.size:
        return unchanged
    if setting.states.is_measured:  # no state comes twice, so only trials can tell
        small = stake_and_margin(learner)[1] if margin is None else margin
        best = replace(unchanged, margin=small, request=_REQUESTS[has_trials])
    else:
        has_trials &= setting.takes_trials
        error /= 1 + has_trials
        policy, found = Flat(setting, learner.rows, rules).improve(1 - error, margin)
        best = Change(policy, found.gain, found.headroom, found.margin, found.verdict)
    if not has_trials or best.decided or best.verdict == "keep":
        return best
    potential = best.gain[1] + best.headroom
    intervals = learner.trials.intervals(error, stake_and_margin(learner)[0])
    for trial, gain in zip(learner.trials.past, intervals, strict=True):
        if math.isfinite(gain[0]) and _rank(gain) > _rank(best.gain):
            headroom = max(potential, gain[1]) - gain[0]
            verdict = "switch" if gain[0] > 0 else "undecided"
            best = Change(trial.policy, gain, headroom, best.margin, verdict, len(trial.gains))
    return replace(best, request=_REQUESTS[True] if best.verdict == "undecided" else "")


def _rank(gain: tuple[float, float]) -> tuple[float, float]:
    """A sure gain comes first, and then a likely one."""
    return max(gain[0], 0), sum(gain)


def has_reached(learner: Learner, until: str, margin: float | None) -> bool:
    setting = learner.setting
    if setting.rules.baseline is None:
        return Flat(setting, learner.rows, setting.rules).is_near_best(
            learner.recommendation, _LEVEL, margin
        )
    change = improve(learner, None, _LEVEL, margin)
    return change.decided if until == "decided" else change.verdict != "undecided"


def stake_and_margin(learner: Learner) -> tuple[float, float]:
    """What one step may win or lose, and a gain that is not worth more trial episodes."""
    rewards = learner.rows.reward
    stake = float(np.ptp(learner.setting.reward_range or (rewards if len(rewards) else 0)))
    return stake, MARGIN * abs(float(rewards.sum())) / max(learner.episodes, 1)
