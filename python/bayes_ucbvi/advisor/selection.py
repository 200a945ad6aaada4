"""Which policy to advise: the arm whose real returns bear the model out, or else the baseline."""

import math
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor import optimisers
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.trials import LIMITS, Trial, gains
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.optimise.limits import sure_violation

_FEWEST_PAIRS = 2


class Standing(NamedTuple):
    """What an arm's recent pairs show.

    Attributes:
        low: The gain over the baseline that it exceeds with the settings' `confidence`.
        excess: How much further than the baseline it is beyond the limits. Below 0, it is nearer.
        trial: Its latest.
    """

    arm: str
    mean: float
    error: float
    low: float
    excess: float
    trial: Trial

    @property
    def is_borne_out(self) -> bool:
        return self.excess < 0 or (self.excess == 0 and self.low > 0)


def standings(learner: Learner) -> list[Standing]:
    """Return each arm's standing, best first.

    A model improves with its data, so only the later half of the pairs counts.
    """
    from scipy.stats import t

    problem, trials, first = learner.problem, learner.trials, _first_recent_pair(learner)
    found = []
    for arm, latest in {trial.arm: trial for trial in trials.past}.items():
        pairs = np.concatenate([trials.pairs(x, first) for x in trials.past if x.arm == arm])
        if len(values := gains(pairs)) < _FEWEST_PAIRS:
            continue
        error = float(values.std(ddof=1)) / math.sqrt(len(values))
        low = values.mean() - t.ppf(learner.settings.confidence, len(values) - 1) * error
        new, old = (
            sure_violation(problem.limits, side[:, LIMITS:]) for side in pairs.swapaxes(0, 1)
        )
        found.append(Standing(arm, float(values.mean()), error, float(low), new - old, latest))
    return sorted(found, key=lambda standing: (standing.excess, -standing.low))


def leader(learner: Learner) -> Standing | None:
    """Return the best arm, if real returns have borne it out."""
    return next((standing for standing in standings(learner) if standing.is_borne_out), None)


def proposal(learner: Learner, arm: str | None = None) -> Policy:
    """Return an arm's policy on all the data: by default the leader's, or else the usual arm's."""
    if arm is None:
        best = leader(learner)
        arm = best.arm if best else optimisers.usual_arm(learner.declared)
    return learner.remembered(
        ("proposal", arm), lambda: vetted(learner, optimisers.propose(learner, arm), arm)
    )


def vetted(learner: Learner, plan: Policy, arm: str, scheduled: bool = False) -> Policy:
    """Return a new plan, or the arm's last that was played if the model prefers that.

    Planning is approximate, and the new plan has not been played, so simulation checks it.
    """
    played = [trial.policy for trial in learner.trials.past if trial.arm == arm and trial.scores]
    if arm == optimisers.RULE or not played:
        return plan
    last = Policy(learner.problem, played[-1].decision, played[-1].seen)
    return optimisers.better_in_model(learner, [plan, last], scheduled)


def recommend(learner: Learner) -> Policy:
    """Return the advice, before any verdict is taken into account."""
    problem = learner.problem
    if problem.baseline is None or problem.tune is not None or learner.equations is not None:
        return proposal(learner)
    if leader(learner) is not None:
        return proposal(learner)
    # Steps that were observed by hand come with no pairs, so the model's own caution must do.
    if not learner.played and not standings(learner) and learner.steps:
        return proposal(learner, optimisers.usual_arm(problem, max(learner.settings.cautions)))
    return Policy(problem)


def next_caution(learner: Learner) -> float:
    """Return the next plan's caution, as a trust region's radius is set: by the last real gain."""
    cautions, trials = learner.settings.cautions, learner.trials
    plans = [trial for trial in trials.past if trial.arm.startswith("plan")]
    if not plans or not len(last := gains(trials.pairs(plans[-1]))):
        return cautions[len(cautions) // 2]
    level = int(np.abs(np.array(cautions) - optimisers.caution_of(plans[-1].arm)).argmin())
    wanted = cautions[min(max(level + (1 if last.mean() < 0 else -1), 0), len(cautions) - 1)]
    known = {standing.arm: standing for standing in standings(learner)}
    here, there = known.get(plans[-1].arm), known.get(optimisers.plan_arm(wanted))
    return cautions[level] if here and there and there.mean < here.low else wanted


def _first_recent_pair(learner: Learner) -> int:
    """Two pairs are numbered in each round, so this many is half of them."""
    rounds, forget = learner.played // learner.settings.round, learner.declared.forget
    kept = 0.5 if forget is None else min(0.5, 2 * forget / max(learner.steps, 1))
    return 2 * (rounds - max(math.ceil(kept * rounds), 2 * _FEWEST_PAIRS))
