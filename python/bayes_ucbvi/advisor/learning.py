"""The loops of `Advisor.learn` and `test`: batches of episodes, or one run with no horizon."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import ask_tell, schedule, verdict
from bayes_ucbvi.advisor.learner import Learner, Purpose
from bayes_ucbvi.advisor.playing import Player, Rollout
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.actor import Actor
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.rollout import Step, interact
from bayes_ucbvi.core.simulators import OnFailure
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.workers import Caught

_BETWEEN_LOOKS = 1.1  # growth of the data
_MAX_FAILURES_IN_A_ROW = 10
_SPELLS = 20  # a spell lasts for this share of the steps remembered


def learn_episodes(
    learner: Learner,
    player: Player,
    target: int,
    until: str | None,
    margin: float | None,
    on_failure: OnFailure,
) -> Iterator[None]:
    """Play until the learner has `target` episodes, and yield after each, when it may be saved."""
    next_look, failures = 1.0, _Failures(learner, on_failure)
    while (left := target - learner.episodes) > 0:
        if until is not None and learner.episodes >= next_look:
            next_look = _BETWEEN_LOOKS * learner.episodes
            if verdict.has_reached(learner, until, margin):
                return
        batch = schedule.assign(learner, min(left, player.at_once), until)
        first, history = learner.steps, list(learner.history)
        done: dict[int, Transitions | None] = {}
        errors = []
        for place, rollout in player.play([(job.policy, job.seed) for job in batch]):
            if error := failures.count(rollout.failure):
                errors.append(error)
            rollout = _settled(learner, rollout, on_failure)
            learner.played += 1
            learner.note_masks(rollout.masks)
            # The batch's order is kept, so that results do not depend on which worker was faster.
            if done:
                learner.data = learner.data.take(slice(first))
            done[place] = None if rollout.failure else rollout.data
            learner.history, learner.actor = list(history), None
            for i in sorted(done):
                if (data := done[i]) is not None:
                    learner.add_episode(data)
                schedule.score(learner, batch[i], data)
            if learner.origin is not None and "seed" not in learner.origin and done[min(done)]:
                learner.origin |= {"seed": batch[min(done)].seed, "first": first}
            yield
        if errors:
            errors[0].throw()


def learn_steps(
    learner: Learner,
    env: Any,
    target: int,
    until: str | None,
    margin: float | None,
    on_failure: OnFailure,
) -> Iterator[None]:
    """Run until the learner has `target` steps, and yield after each, when it may be saved."""
    next_look, failures = 1.0, _Failures(learner, on_failure)
    actor = Actor(Policy(learner.problem))

    def seed(_: int) -> int:
        found = learner.seed_for(Purpose.EPISODES, learner.steps, learner.failures)
        if learner.origin is not None and "seed" not in learner.origin:
            learner.origin |= {"seed": found, "first": learner.steps}
        return found

    run = _run(env, actor, seed)
    while (left := target - learner.steps) > 0:
        if until is not None and learner.steps >= next_look:
            next_look = _BETWEEN_LOOKS * learner.steps
            if verdict.has_reached(learner, until, margin):
                return
        (job,) = schedule.assign(learner, 1, until)
        actor.policy, first, failure = job.policy, learner.steps, None
        learner.planned, learner.actor = first, None
        learner.played += 1
        try:
            for _ in islice(run, min(left, _spell(learner))):
                failures.count(None)
                _keep(learner, Rollout.of(actor))
                if job.adapts and ask_tell.is_due(learner, 1):
                    actor.policy = ask_tell.replan(learner).policy
                yield
        except Exception as error:
            if not simulators.is_failure(error):
                raise
            stop, rollout = failures.count(Caught(error)), Rollout.of(actor, error)
            failure = (rollout := _settled(learner, rollout, on_failure)).failure
            _keep(learner, rollout)
            run = _run(env, actor, seed)
            yield
            if stop:
                raise
        if failure or 2 * (learner.steps - first) >= learner.settings.spell:
            schedule.score(learner, job, None if failure else learner.data.take(slice(first, None)))


def test_episodes(learner: Learner, player: Player, policy: Policy, episodes: int) -> Floats:
    returns = np.empty(episodes)
    for first in range(0, episodes, player.at_once):
        numbers = range(first, min(first + player.at_once, episodes))
        jobs = [(policy, learner.seed_for(Purpose.TESTS, number)) for number in numbers]
        for place, rollout in player.play(jobs):
            if rollout.failure:
                rollout.failure.throw()
            returns[first + place] = rollout.data.returns(policy.problem.objective.discount)[0]
    return returns


def test_steps(learner: Learner, env: Any, policy: Policy, steps: int) -> Floats:
    run = _run(env, Actor(policy), lambda number: learner.seed_for(Purpose.TESTS, number))
    return np.fromiter((step.reward for step in run), np.float64, steps)


def _run(env: Any, actor: Actor, seed: Callable[[int], int]) -> Iterator[Step]:
    """Yield steps for ever. The simulator is reset only where it stops of itself."""
    if simulators.is_vector(env):
        raise InputError("with no horizon there is one run: give one simulator, not a vector")
    for number in count():
        actor.memory, actor.pending = {}, None
        for step in interact(env, actor.act, np.inf, seed(number)):
            actor.record(step)
            yield step


def _keep(learner: Learner, rollout: Rollout) -> None:
    data = rollout.data
    learner.note_masks(rollout.masks)
    for i, step in enumerate(data.step.tolist()):
        state, action, after = (
            tuple(c[i].tolist()) for c in (data.state, data.action, data.next_state)
        )
        outcome = float(data.reward[i]), after, bool(data.terminated[i])
        info = tuple(data.info[n][i] if n in data.info else np.nan for n in learner.declared.limits)
        learner.observe((step, state, action, *outcome), info)


def _spell(learner: Learner) -> int:
    forget, least = learner.declared.forget, learner.settings.spell
    remembered = learner.steps if forget is None else min(learner.steps, forget)
    mixing = verdict.shortest_spell(learner) if learner.steps and learner.declared.baseline else 0
    return int(max(least, remembered / _SPELLS, min(1.2 * mixing, remembered / 4)))


def _settled(learner: Learner, rollout: Rollout, on_failure: OnFailure) -> Rollout:
    if rollout.failure is None or isinstance(on_failure, str):
        return rollout
    return rollout.penalised(on_failure, learner.declared.terminates is not False)


class _Failures:
    """Counts failed episodes, and says when one must stop the run."""

    def __init__(self, learner: Learner, on_failure: OnFailure) -> None:
        self._learner, self._raises, self._in_a_row = learner, on_failure == "raise", 0

    def count(self, failure: Caught | None) -> Caught | None:
        self._in_a_row = 0 if failure is None else self._in_a_row + 1
        if failure is None:
            return None
        self._learner.failures += 1
        if self._raises:
            failure.error.add_note(
                "The finished episodes are kept, and the next run takes another seed. To go on "
                "past a failure, give on_failure='skip', or the reward that it is worth."
            )
        elif self._in_a_row >= _MAX_FAILURES_IN_A_ROW:
            failure.error.add_note(f"The simulator failed in {self._in_a_row} episodes in a row.")
        else:
            return None
        return failure
