"""Episodes that the user plays: the plan behind `act`, and what `observe` makes of their steps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import optimisers, schedule, selection, verdict
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.trials import BY_HAND, CHANGED, LIMITS, STEPS, VALUE, Trial
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.actor import Actor
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.protocols import PlayedEpisode
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.variables import LARGEST

MAX_SUGGESTIONS = 1024

_FEWEST_NEW_STEPS = 5  # between plans, with an infinite horizon


def is_due(learner: Learner, step: int) -> bool:
    """Return whether to plan again: at an episode's start or, with no horizon, at any step."""
    problem, new = learner.declared, learner.steps - learner.planned
    if not problem.objective.infinite:
        return step == 0 and new > 0
    remembered = learner.planned if problem.forget is None else min(learner.planned, problem.forget)
    least = learner.settings.spell if problem.tune else _FEWEST_NEW_STEPS
    growth = learner.settings.replan * (3 if learner.equations else 1)  # exact plans cost more
    return new >= max(growth * remembered, least)


def replan(learner: Learner) -> Actor:
    optimisers.refit(learner, learner.declared.tune is not None)
    learner.planned, learner.actor = learner.steps, None
    return _actor(learner)


def actor_for(learner: Learner, step: int) -> Actor:
    """Return the actor of the exploring plan, with a fresh memory if an episode begins."""
    if is_due(learner, step):
        if learner.declared.objective.infinite:
            recognise(learner, learner.data.take(slice(learner.planned, None)))
        replan(learner)
    actor = _actor(learner)
    if step == 0:
        actor.memory = {}
    return actor


def _actor(learner: Learner) -> Actor:
    """After a load, the plan is made again, and lives through the steps since it was first."""
    if learner.actor is None:
        data, planned = learner.data, learner.planned
        (policy,) = optimisers.explore(learner, 1, learner.declared.tune is not None, planned)
        learner.actor = Actor(_noted(learner, [policy])[0])
        later = data.take(slice(planned, None))
        columns = later.step, later.state, later.action, later.reward, later.next_state
        for step, state, action, reward, after, ended in zip(
            *columns, later.terminated, strict=True
        ):
            if policy.takes_memory:
                policy.actions(int(step), state[None], [learner.actor.memory])
            rows = tuple(state), tuple(action), float(reward), tuple(after)
            learner.actor.notice(int(step), *rows, bool(ended))
    return learner.actor


def suggest(learner: Learner, count: int) -> list[Policy]:
    count = checks.integer("count", count, 1, MAX_SUGGESTIONS)
    is_rule = learner.declared.tune is not None
    return _noted(learner, optimisers.explore(learner, count, is_rule, scheduled=False))


def _noted(learner: Learner, policies: list[Policy]) -> list[Policy]:
    if learner.declared.tune is not None:
        rows = [
            row for row in map(schedule.parameters_of, policies) if row is not None and len(row)
        ]
        learner.suggested = [*learner.suggested, *rows][-MAX_SUGGESTIONS:]
    return policies


def recognise(learner: Learner, episode: Transitions) -> None:
    """Credit a finished episode to the parameters that give all of its actions, if any do."""
    problem = learner.declared
    if problem.tune is None:
        return
    tested = (schedule.parameters_of(trial.policy) for trial in learner.trials.past)
    for row in [problem.defaults, *learner.suggested, *tested][::-1]:
        if row is not None and len(row) and schedule.replayed(problem.rule(row), episode).all():
            value, means = schedule.episode_score(learner, episode)
            learner.history.append(PlayedEpisode(row, None, value, means))
            learner.forget_answers()
            return


def candidate(learner: Learner) -> Policy:
    """Return the policy under trial. A new trial begins once the data has outgrown the last."""
    verdict.require_baseline(learner.declared)
    if learner.declared.objective.infinite or learner.declared.forget is not None:
        raise InputError(
            "a trial compares whole episodes of a task that stays the same, so it needs a horizon "
            "and no forget: observe some steps of the baseline, and call improve"
        )
    tested, episodes = learner.trials.confirmatory, learner.episodes
    if not tested or episodes > learner.settings.outgrown * tested[-1].began:
        best = selection.leader(learner)
        arm = best.arm if best else optimisers.usual_arm(learner.declared)
        learner.trials.past.append(Trial(selection.proposal(learner, arm), arm, episodes, True))
        learner.forget_answers()
    return learner.trials.confirmatory[-1].policy


def observe_trial(learner: Learner, new: Any, old: Any, limits: Mapping[str, Any]) -> None:
    """Record pairs of returns, and in `limits` each side's mean of each limited quantity."""
    if not (tested := learner.trials.confirmatory):
        raise InputError("no trial is under way: call candidate() for the policy to test")
    problem, trial = learner.problem, tested[-1]
    new, old = checks.floats("candidate", new), checks.floats("baseline", old)
    if new.ndim > 1 or new.shape != old.shape or not (np.abs([new, old]) < LARGEST).all():
        raise InputError("a trial needs as many finite returns of each policy")
    scores = np.zeros((2, new.size, LIMITS + len(problem.limits)))
    scores[..., VALUE] = new.ravel(), old.ravel()
    scores[..., STEPS], scores[..., CHANGED] = 1, np.nan
    for place, name in enumerate(problem.limits, LIMITS):
        given = limits.get(name)
        means = np.empty(0) if given is None else checks.floats(f"limits[{name!r}]", given)
        if means.size != 2 * new.size or not np.isfinite(means).all():
            raise InputError(
                f"give limits={{{name!r}: (candidate's, baseline's)}}, each episode's mean of it"
            )
        scores[..., place] = means.reshape(2, -1)
    first = max([BY_HAND - 1, *learner.trials.baseline]) + 1
    trial.scores.update(enumerate(scores[0], first))
    learner.trials.baseline.update(enumerate(scores[1], first))
    learner.forget_answers()


def observe_log(learner: Learner, table: Any, keywords: dict[str, Any]) -> int:
    """Record a table's new rows, and return how many there were."""
    from bayes_ucbvi.advisor import logged

    if learner.is_log and learner.log is not None:
        before, log = learner.log.summary.used, learner.log.extended(table, **keywords)
        learner.log, learner.declared = log, log.problem
        learner.replace_data(log.transitions)
        return log.summary.used - before
    problem = (
        learner.declared if learner.equations is None else replace(learner.declared, limits={})
    )
    data, learner.keys = logged.read_steps(problem, table, learner.keys, **keywords)
    learner.data, learner.actor = learner.data.then(data), None
    for episode in np.unique(data.episode) if learner.declared.tune else ():
        steps = data.take(data.episode == episode)
        is_whole = steps.terminated[-1] or len(steps) == learner.declared.horizon
        if is_whole or learner.declared.objective.infinite:
            recognise(learner, steps)
    return len(data)
