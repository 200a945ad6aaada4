"""The loops of `Advisor.learn` and `test`: batches of episodes, or one run with no horizon."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import ask_tell, schedule, verdict
from bayes_ucbvi.advisor.learner import Learner, Purpose
from bayes_ucbvi.advisor.playing import Player, Rollout, open_player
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


@dataclass
class Stopping:
    """What ends a run before its length: a verdict that was asked for, or failed episodes."""

    learner: Learner
    until: str | None = None
    margin: float | None = None
    on_failure: OnFailure = "raise"
    _next_look: float = 1.0
    _in_a_row: int = 0

    def has_reached(self, size: int) -> bool:
        """Return whether `until` holds, looking only as the episodes or steps, `size`, grow."""
        if self.until is None or size < self._next_look:
            return False
        self._next_look = _BETWEEN_LOOKS * size
        return verdict.has_reached(self.learner, self.until, self.margin)

    def count(self, failure: Caught | None) -> Caught | None:
        """Count an episode's failure, if it had one, and return it if it must stop the run."""
        self._in_a_row = 0 if failure is None else self._in_a_row + 1
        if failure is None:
            return None
        self.learner.failures += 1
        if self.on_failure == "raise":
            failure.error.add_note(
                "The finished episodes are kept, and the next run takes another seed. To go on "
                "past a failure, give on_failure='skip', or the reward that it is worth."
            )
        elif self._in_a_row >= _MAX_FAILURES_IN_A_ROW:
            failure.error.add_note(f"The simulator failed in {self._in_a_row} episodes in a row.")
        else:
            return None
        return failure

    def settled(self, rollout: Rollout) -> Rollout:
        """Return the rollout with any failure penalised, if that was asked for."""
        if rollout.failure is None or isinstance(self.on_failure, str):
            return rollout
        return rollout.penalised(self.on_failure, self.learner.declared.terminates is not False)


def learn_episodes(learner: Learner, player: Player, total: int, stops: Stopping) -> Iterator[None]:
    """Play until the learner has `total` episodes, and yield after each, when it may be saved."""
    while (left := total - learner.episodes) > 0 and not stops.has_reached(learner.episodes):
        batch = schedule.assign(learner, min(left, player.at_once), stops.until)
        first, history = learner.steps, list(learner.history)
        done: dict[int, Transitions | None] = {}
        errors = []
        for place, rollout in player.play([(job.policy, job.seed) for job in batch]):
            if error := stops.count(rollout.failure):
                errors.append(error)
            rollout = stops.settled(rollout)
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


def learn_steps(learner: Learner, env: Any, total: int, stops: Stopping) -> Iterator[None]:
    """Run until the learner has `total` steps, and yield after each, when it may be saved."""
    actor = Actor(Policy(learner.problem))

    def seed(_: int) -> int:
        found = learner.seed_for(Purpose.EPISODES, learner.steps, learner.failures)
        if learner.origin is not None and "seed" not in learner.origin:
            learner.origin |= {"seed": found, "first": learner.steps}
        return found

    run = _run(env, actor, seed)
    while (left := total - learner.steps) > 0 and not stops.has_reached(learner.steps):
        (job,) = schedule.assign(learner, 1, stops.until)
        actor.policy, first, failure = job.policy, learner.steps, None
        learner.planned, learner.actor = first, None
        learner.played += 1
        try:
            for _ in islice(run, min(left, _spell(learner))):
                stops.count(None)
                _keep(learner, Rollout.of(actor))
                if job.adapts and ask_tell.is_due(learner, 1):
                    actor.policy = ask_tell.replan(learner).policy
                yield
        except Exception as error:
            if not simulators.is_failure(error):
                raise
            stop, rollout = stops.count(Caught(error)), Rollout.of(actor, error)
            failure = (rollout := stops.settled(rollout)).failure
            _keep(learner, rollout)
            run = _run(env, actor, seed)
            yield
            if stop:
                raise
        if failure or 2 * (learner.steps - first) >= learner.settings.spell:
            schedule.score(learner, job, None if failure else learner.data.take(slice(first, None)))


def test(learner: Learner, env: Any, policy: Policy, length: int) -> Floats:
    """Return the returns of fresh episodes or, with an infinite horizon, the rewards of steps."""
    seed, returns = partial(learner.seed_for, Purpose.TESTS), np.empty(length)
    if learner.declared.objective.infinite:
        with simulators.opened(env) as simulator:
            rewards = (step.reward for step in _run(simulator, Actor(policy), seed))
            return np.fromiter(rewards, np.float64, length)
    with open_player(env) as player:
        for first in range(0, length, player.at_once):
            numbers = range(first, min(first + player.at_once, length))
            for place, rollout in player.play([(policy, seed(number)) for number in numbers]):
                if rollout.failure:
                    rollout.failure.throw()
                returns[first + place] = rollout.data.returns(policy.problem.objective.discount)[0]
    return returns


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
