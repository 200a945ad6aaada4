"""What each episode is for: exploring, comparing a candidate with the baseline, or testing one.

Episodes come in rounds. With a baseline, a round begins with the baseline and the current
candidates on one fresh seed, and explores in the rest. With an infinite horizon, spells of steps
take the place of episodes.
"""

from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor import optimisers, selection, size_limits, verdict
from bayes_ucbvi.advisor.empirical import EmpiricalModel
from bayes_ucbvi.advisor.learner import Learner, Purpose
from bayes_ucbvi.advisor.optimisers import RULE
from bayes_ucbvi.advisor.trials import LIMITS, Trial, gains
from bayes_ucbvi.core.adjusted_rule import AdjustedRule
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.protocols import PlayedEpisode
from bayes_ucbvi.core.rules import Rule
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.optimise.corrections import correction_scales
from bayes_ucbvi.optimise.planner import DISTINCT_PLANS, reseeded

_BASELINE, _PLAN = "baseline", "plan"
_PLANS_BY_EPISODES = 64 * 128  # it plans 64 times from episode 128 to 256, then 32 up to 512
_FEWEST_PLANS = 8  # while the episodes double


class Assignment(NamedTuple):
    """One episode to play.

    Attributes:
        scores: Where its score goes, if it is one side of a pair: a trial's, or the baseline's.
        adapts: Whether it is the exploring plan, which a long spell may replace as it learns.
    """

    policy: Policy
    seed: int
    pair: int
    scores: dict[int, np.ndarray] | None = None
    adapts: bool = False


def assign(learner: Learner, count: int, until: str | None) -> list[Assignment]:
    """Return the next `count` episodes, to be played at the same time."""
    size, first = learner.settings.round, learner.played
    compares = learner.declared.baseline is not None and learner.equations is None
    waits = (
        compares
        and first > 1
        and not (learner.trials.past or size_limits.can_plan(learner.declared))
    )
    if compares and (-first % size < count or (waits and not learner.declared.tune)):
        _renew_trials(learner, until)
    roles = [
        _role(learner, n, until) if compares else (RULE if learner.declared.tune else _PLAN, 0)
        for n in range(first, first + count)
    ]
    fresh = {
        role: iter(_exploring(learner, role, wanted))
        for role in (_PLAN, RULE)
        if (wanted := sum(other == role for other, _ in roles))
    }
    found = []
    for number, (role, pair) in enumerate(roles, first):
        seed = learner.seed_for(Purpose.PAIRS, pair)
        if isinstance(role, Trial):
            policy = Policy(learner.problem, role.policy.decision, role.policy.seen)
            found.append(Assignment(policy, seed, pair, role.scores))
        elif role == _BASELINE:
            found.append(Assignment(Policy(learner.problem), seed, pair, learner.trials.baseline))
        elif role == RULE:
            if learner.declared.tune is not None:
                seed = optimisers.tuning_seed(learner, number - first)
            found.append(Assignment(next(fresh[RULE]), seed, pair))
        else:
            policy, seed = next(fresh[_PLAN]), learner.seed_for(Purpose.EPISODES, number)
            checks = until == "decided" and first >= learner.settings.test_after and number % 2
            if checks:  # only a visit rules out that a state-action pair is an exception
                policy = EmpiricalModel(learner.problem, learner.data, seed).explore()
            found.append(Assignment(policy, seed, pair, adapts=not checks))
    return found


def score(learner: Learner, assignment: Assignment, data: Transitions | None) -> None:
    """Record how an episode did. `data` is None if it failed."""
    problem, policy = learner.declared, assignment.policy
    row = np.full(LIMITS + len(problem.limits), np.nan)
    if data is not None:
        value, means = episode_score(learner, data)
        is_trial = assignment.scores is not None
        changed = changed_steps(learner, data) if is_trial and policy.decision else 0
        row[:] = value, len(data), changed, *means.values()
        if (parameters := parameters_of(policy)) is not None and problem.baseline is not None:
            seed = None if problem.objective.infinite else assignment.seed
            learner.history.append(PlayedEpisode(parameters, seed, value, means))
    if assignment.scores is not None:
        assignment.scores[assignment.pair] = row
    learner.forget_answers()


def episode_score(learner: Learner, data: Transitions) -> tuple[float, dict[str, float]]:
    """Return the value of an episode or a spell, and its mean of each limited quantity."""
    objective = learner.declared.objective
    if objective.average:  # the first half still bears the mark of the policy before
        data = data.take(slice(len(data) // 2, None))
        value = data.reward.mean()
    elif objective.infinite:  # the reward for each run, where a discount is a chance of ending
        runs = np.sum(1 - objective.discount * ~data.terminated)
        value = data.reward.sum() / (runs if objective.discount < 1 else max(runs, 1))
    else:
        value = data.reward @ objective.discount**data.step
    reported = {name: data.info.get(name, np.empty(0)) for name in learner.declared.limits}
    known = {name: column[~np.isnan(column)] for name, column in reported.items()}
    return float(value), {name: float(c.mean()) if len(c) else 0.0 for name, c in known.items()}


def replayed(rule: Rule, data: Transitions) -> np.ndarray:
    """Return whether a rule would have taken each action of one episode."""
    if rule.takes_step or rule.takes_memory:
        memory: list[dict[object, object]] = [{}]
        steps = zip(data.step.tolist(), data.state, strict=True)
        actions = np.vstack([rule.act(step, state[None], None, memory) for step, state in steps])
    else:
        actions = rule.act(0, data.state)
    return np.asarray(np.isclose(actions, data.action, 1e-6, 1e-12).all(1))


def changed_steps(learner: Learner, data: Transitions) -> int:
    assert learner.declared.baseline is not None
    return int((~replayed(learner.declared.baseline, data)).sum())


def parameters_of(policy: Policy) -> np.ndarray | None:
    """Return the row that the tuner knows a policy by: empty for the baseline, None for a plan."""
    decision, tune = policy.decision, policy.problem.tune
    if isinstance(decision, AdjustedRule):
        return np.array(decision.point)
    if isinstance(decision, Rule) and decision.parameters and tune is not None:
        return np.array(tune.row(decision.parameters))
    return np.empty(0) if decision is None or isinstance(decision, Rule) else None


def _exploring(learner: Learner, role: str, count: int) -> list[Policy]:
    """Plan for each episode at first. Later, a few plans take turns while the data grows by up to
    an eighth, so that time grows in proportion to the episodes.
    """
    episodes, problem = learner.episodes, learner.declared
    size = 1 << episodes.bit_length() >> 1
    stride = min(size**2 // _PLANS_BY_EPISODES, size // _FEWEST_PLANS)
    if role == RULE or stride <= count or learner.equations or problem.objective.infinite:
        optimisers.refit(learner, role == RULE)
        return optimisers.explore(learner, count, role == RULE)
    first = episodes - episodes % stride
    if learner.plans[0] != (first, learner.fitted, problem.masks):
        steps = max(int((learner.data.episode < first).sum()), learner.fitted)
        optimisers.refit(learner, False, steps)
        plans = optimisers.explore(learner, min(stride, DISTINCT_PLANS), False, steps)
        learner.plans = (first, learner.fitted, problem.masks), plans
    plans = learner.plans[1]
    return [reseeded(plans[n % len(plans)], n) for n in range(episodes, episodes + count)]


def _role(learner: Learner, number: int, until: str | None) -> tuple[Trial | str, int]:
    """Return who plays an episode, and the number of the pair whose seed it may share."""
    rounds, place = divmod(number, learner.settings.round)
    pair, tested = 2 * rounds, verdict.open_trial(learner)
    current = {trial.arm == RULE: trial for trial in learner.trials.past}
    if learner.declared.tune is not None:
        compared, explorer = [tested] if tested else [], RULE
    else:
        best = selection.leader(learner)
        # The plan keeps one episode, or it could never learn enough to take the lead.
        corrects = True in current and not (best and best.arm != RULE)
        explorer = RULE if corrects and place + 1 < learner.settings.round else _PLAN
        if not size_limits.can_plan(learner.declared):
            explorer = _BASELINE if learner.scales is None else RULE
        compared = [current[is_rule] for is_rule in (False, True) if is_rule in current]
        if best and rounds % 2:  # an arm that trails is looked at half as often
            compared = [trial for trial in compared if (trial.arm == RULE) == (best.arm == RULE)]
        compared += [tested] if tested and tested not in compared else []
    roles: list[tuple[Trial | str, int]] = []
    if tested and until == "verdict":
        roles = [(_BASELINE, pair), (tested, pair), (_BASELINE, pair + 1), (tested, pair + 1)]
    elif compared or not (rounds or learner.declared.tune):
        roles = [(_BASELINE, pair), *((trial, pair) for trial in compared)]
    role = roles[place] if place < len(roles) else (explorer, pair)
    # A candidate that was made during this round may have learned from its seed.
    is_late = isinstance(role[0], Trial) and role[0].began > number - place
    return (explorer, pair) if is_late else role


def _renew_trials(learner: Learner, until: str | None) -> None:
    """Replace each candidate that the data has outgrown, and start a test of a promising one."""
    problem, settings, trials = learner.problem, learner.settings, learner.trials
    played = learner.played
    if not (learner.steps or learner.sources):
        return

    def begin(arm: str, confirmatory: bool) -> None:
        optimisers.refit(learner, arm == RULE)
        policy = optimisers.propose(learner, arm, scheduled=True, thorough=confirmatory)
        policy = selection.vetted(learner, policy, arm, True) if confirmatory else policy
        trials.past.append(Trial(policy, arm, played, confirmatory))

    best = selection.leader(learner)
    wait = settings.test_after * (2 if problem.tune and until != "verdict" else 1)
    if played >= wait and (best or problem.tune) and _wants_test(learner):
        begin(RULE if problem.tune or not best else best.arm, True)
    if problem.tune is not None:
        return
    plans = size_limits.can_plan(problem)
    adjusts = problem.leaves is None and (played >= settings.adjust_after or not plans)
    if adjusts and learner.scales is None and learner.steps:
        learner.scales = correction_scales(problem, learner.data)
    tested = verdict.open_trial(learner)
    if tested and until == "verdict":
        return
    current = {trial.arm == RULE: trial for trial in trials.past}
    for is_rule in False, True:
        trial = current.get(is_rule)
        growth = settings.growth ** (2 if best and (best.arm == RULE) != is_rule else 1)
        outgrown = trial is None or (trial is not tested and played > growth * trial.began)
        if outgrown and (learner.scales is not None if is_rule else plans):
            begin(RULE if is_rule else optimisers.plan_arm(selection.next_caution(learner)), False)


def _wants_test(learner: Learner) -> bool:
    if not (earlier := learner.trials.confirmatory):
        return True
    last, is_open = earlier[-1], verdict.open_trial(learner) is not None
    values, settings = gains(learner.trials.pairs(last)), learner.settings
    if not is_open and not (len(values) and values.mean() > 0):
        return learner.played >= settings.growth * last.began
    # Lai's bound is passed after about 30 pairs by a mean of half a deviation.
    promising = is_open and len(values) > 1 and values.mean() > values.std() / 2
    return learner.played >= settings.outgrown * last.began + settings.round and not promising
