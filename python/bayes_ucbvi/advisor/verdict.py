"""Step 5: certifying a gain on real data alone, by paired trials or state by state."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import selection, size_limits
from bayes_ucbvi.advisor.empirical import EmpiricalModel
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.trials import (
    CHANGED,
    LIMITS,
    STEPS,
    VALUE,
    Trial,
    confidence_sequence,
    gain_interval,
    gains,
)
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.blas import one_blas_thread
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.rules import Rule
from bayes_ucbvi.evaluation.verdicts import MARGIN, decide

LEVEL = 0.9

_FUTILE_AFTER = 4  # pairs, from which a mean loss ends a trial
_CORRELATION_TIMES = 4  # that a spell must last, for its pair to count
_REQUEST = (
    "A verdict needs fresh episodes of both policies: call learn(env, episodes, until='verdict'), "
    "or play candidate() and the baseline and call observe_trial"
)
_OTHER_REQUEST = (
    "A verdict needs fresh episodes of both policies: make an advisor with this baseline, let it "
    "borrow this one, and call learn(env, episodes, until='verdict')"
)
_NOTHING_FOUND = (
    "No policy has yet earned more than the baseline on the same seeds. Try more episodes, or "
    "name the rule's constants in tune=, or add to the state what the outcome depends on"
)
_NO_TRIALS = (
    "Only paired trials could judge this policy, and they need a horizon or average=True, and no "
    "forget: make such an advisor, and let it borrow this one"
)


def require_baseline(problem: Problem) -> None:
    if problem.baseline is None:
        raise InputError("there is no practice to compare with: give baseline=")


def check_until(learner: Learner, until: str | None) -> None:
    """Refuse a point to stop at that could never be reached."""
    if until is None:
        return
    if checks.choice("until", until, ("decided", "verdict")) == "verdict":
        require_baseline(learner.declared)
    elif not is_tabular(learner.declared):
        raise InputError(
            "with continuous variables, tune, leaves or limits, no episodes can show that nothing "
            "better is left: give a baseline and until='verdict'"
        )


def takes_trials(problem: Problem) -> bool:
    """Return whether pairs can measure the objective, in a task that stays the same."""
    return problem.forget is None and (problem.objective.average or not problem.objective.infinite)


def is_tabular(problem: Problem) -> bool:
    """Return whether the advice may be judged state by state, on the steps that recur."""
    baseline, plain = problem.baseline, not (problem.tune or problem.leaves or problem.limits)
    by_history = baseline is not None and (baseline.takes_step or baseline.takes_memory)
    continuous = problem.states.is_continuous or problem.actions.is_continuous
    return plain and size_limits.can_plan(problem) and not (by_history or continuous)


@one_blas_thread()
def improve(learner: Learner, baseline: Any, level: float, margin: float | None) -> Change:
    """The steps and the trials each get half of the chance of error, so either may be picked."""
    problem, data = learner.problem, learner.data
    own = baseline is None or (problem.baseline and baseline is problem.baseline.function)
    if not own:
        problem = replace(problem, baseline=Rule(baseline, problem.states, problem.actions))
    require_baseline(problem)
    if learner.equations is not None:
        advice, rule = selection.recommend(learner), Policy(replace(problem, tune=None))
        evidence = problem.evidence(data)
        return learner.equations.improve(problem, evidence, advice, rule, level, margin)
    has_trials = bool(own) and takes_trials(problem)
    error = (1 - level) / (2 if has_trials and is_tabular(problem) else 1)
    if len(data) and is_tabular(problem):
        best = EmpiricalModel(problem, data, learner.seed, learner.threads).improve(
            1 - error, margin
        )
    else:
        best = Change(
            policy=Policy(problem),
            gain=(0, 0),
            estimate=0,
            headroom=math.inf,
            margin=default_margin(learner) if margin is None else margin,
            verdict="undecided",
            reasons=() if takes_trials(problem) or not len(data) else (_NO_TRIALS,),
            per=problem.per,
        )
    if best.decided or best.verdict == "keep":
        return best
    potential = best.gain[1] + best.headroom
    for trial in learner.trials.confirmatory if has_trials else ():
        change = _trial_change(learner, trial, error, potential, best.margin)
        best = max(best, change, key=_rank) if change.pairs else best
    if best.verdict != "undecided" or not takes_trials(problem):
        return best
    return replace(best, request=_REQUEST if own else _OTHER_REQUEST)


def explained(learner: Learner, change: Change) -> Change:
    """Where no change has been judged, name the untested advice, or say that there is none."""
    if change.verdict != "undecided" or change.gain != (0, 0) or change.request != _REQUEST:
        return change
    advice = selection.recommend(learner)
    decision, best = advice.decision, selection.leader(learner)
    defaults = learner.problem.tune and Policy(learner.problem).parameters
    if decision is None or (defaults and advice.parameters == defaults):
        return replace(change, reasons=(_NOTHING_FOUND,), request="")
    reasons = ("The advice differs from the baseline, but has not been through a trial",)
    estimate = best.mean if best else math.nan
    return replace(
        change, policy=advice, gain=(-math.inf, math.inf), estimate=estimate, reasons=reasons
    )


def advice(learner: Learner) -> Policy:
    """Return the recommendation. After a "switch", it is the certified policy, unless later pairs
    show that a newer one is as good.
    """
    problem = learner.problem
    if problem.baseline is None or learner.equations is not None or not learner.steps:
        return selection.recommend(learner)
    best = selection.leader(learner)
    if best is not None and not learner.trials.confirmatory:
        return selection.recommend(learner)
    change = learner.remembered("change", lambda: improve(learner, None, LEVEL, None))
    if change.verdict == "switch":
        proven = next((t for t in learner.trials.past if t.policy is change.policy), None)
        is_newer = best is not None and best.trial is not proven
        if not (best and is_newer and best.mean + best.error >= change.estimate):
            policy: Policy = change.policy
            return policy
    return selection.recommend(learner)


def open_trial(learner: Learner) -> Trial | None:
    """Return the confirmatory trial that still needs pairs, if there is one."""
    if not (trials := learner.trials.confirmatory):
        return None
    values = gains(learner.trials.pairs(trials[-1]))
    if len(values) >= _FUTILE_AFTER and values.mean() <= 0:
        return None
    margin, error = default_margin(learner), (1 - LEVEL) / (1 + is_tabular(learner.declared))
    change = _trial_change(learner, trials[-1], error, math.inf, margin)
    return trials[-1] if change.verdict == "undecided" and change.gain[1] > 0 else None


def has_reached(learner: Learner, until: str, margin: float | None) -> bool:
    if learner.problem.baseline is None:
        counted = EmpiricalModel(learner.problem, learner.data, learner.seed, learner.threads)
        return counted.is_near_best(advice(learner), LEVEL, margin)
    change = improve(learner, None, LEVEL, margin)
    return change.decided if until == "decided" else change.verdict != "undecided"


def default_margin(learner: Learner) -> float:
    count = learner.steps if learner.declared.objective.average else learner.episodes
    return MARGIN * abs(float(learner.data.reward.sum())) / max(count, 1)


def shortest_spell(learner: Learner) -> float:
    """Return the steps after which a policy has left no mark on the state: a few times the longest
    integrated autocorrelation time of a variable, as for batch means.
    """
    data = learner.data
    variance, jumps = data.state.var(0), np.mean((data.next_state - data.state) ** 2, 0)
    return _CORRELATION_TIMES * float(np.max(2 * variance[jumps > 0] / jumps[jumps > 0], initial=1))


def _rank(change: Change) -> tuple[bool, float, float]:
    """A verdict comes first, then a sure gain, and then a likely one."""
    return change.verdict == "switch", max(change.gain[0], 0), change.estimate


def _trial_change(
    learner: Learner, trial: Trial, error: float, potential: float, margin: float
) -> Change:
    problem, share = learner.declared, learner.trials.error(trial, error)
    pairs = learner.trials.pairs(trial)
    failed = np.isnan(pairs[:, :, VALUE])
    pairs = pairs[~failed.any(1)]
    if problem.objective.infinite:
        pairs = pairs[pairs[:, :, STEPS].min(1, initial=np.inf) >= shortest_spell(learner)]
    values = gains(pairs)
    low, high = gain_interval(values, share, _stakes(learner))
    changed = None if problem.reward_range else _changed_steps(learner, trial, pairs[:, 0, CHANGED])
    verdict, reasons, unseen = decide(low, math.inf, margin, LEVEL, changed)
    limits, broken = _limits(problem, pairs, share)
    if (more := failed[:, 0].sum() - failed[:, 1].sum()) > 0:
        broken.append(
            f"The candidate failed in {more} more of its episodes than the baseline did: give "
            "on_failure the reward that a failure is worth"
        )
    return Change(
        policy=trial.policy,
        gain=(low, high),
        estimate=float(values.mean()) if len(values) else math.nan,
        headroom=max(potential, high) - low,
        margin=margin,
        verdict="undecided" if broken else verdict,
        reasons=(*reasons, *broken),
        unseen_loss=unseen,
        limits=limits,
        per=problem.per,
        pairs=len(values) if math.isfinite(low) else 0,
    )


def _changed_steps(learner: Learner, trial: Trial, counts: Floats) -> float:
    """An episode whose steps were not seen is taken to differ as often as those that were would."""
    if (unseen := np.isnan(counts)).any():
        data, baseline, changed = learner.data, Policy(learner.problem), 0
        for step in np.unique(data.step).tolist():
            new, old = (
                p.actions(step, data.state[data.step == step]) for p in (trial.policy, baseline)
            )
            changed += int((~np.isclose(new, old).all(1)).sum())
        counts = np.where(unseen, changed / max(learner.episodes, 1), counts)
    return float(counts.sum())


def _stakes(learner: Learner) -> tuple[float, float]:
    """Return what one rare step may lose and win: the stated range, or the worst and best seen."""
    problem, rewards = learner.declared, learner.data.reward
    if problem.objective.average:  # a spell's value is a mean over half of its steps
        rewards = rewards / max(shortest_spell(learner), learner.settings.spell) * 2
    if problem.reward_range is not None and not problem.objective.average:
        return (float(np.ptp(problem.reward_range)),) * 2
    usual = np.median(rewards) if len(rewards) else 0
    return float(usual - rewards.min(initial=usual)), float(rewards.max(initial=usual) - usual)


def _limits(
    problem: Problem, pairs: Floats, error: float
) -> tuple[dict[str, tuple[float, float]], list[str]]:
    """Return the candidate's interval for each limit, and a reason for each that it may break by
    more than the baseline does.
    """
    intervals, reasons = {}, []
    if not len(pairs):
        return {}, []
    # A mean over steps is a ratio of sums over episodes, so each episode is linearised about it.
    weights = (pairs[:, :, STEPS] / pairs[:, :, STEPS].mean(0))[..., None]
    means = (weights * pairs[:, :, LIMITS:]).mean(0)
    linear = means + weights * (pairs[:, :, LIMITS:] - means)
    for (name, (least, most)), (new, old) in zip(problem.limits.items(), linear.T, strict=True):
        low, high = intervals[name] = confidence_sequence(new, error)
        fall, rise = confidence_sequence(new - old, error)
        if (high > most and rise > 0) or (low < least and fall < 0):
            reasons.append(
                f"The mean of {name} may break its limit: it is from {low:.3g} to {high:.3g}. More "
                "pairs narrow that, and a looser limit leaves room"
            )
    return intervals, reasons
