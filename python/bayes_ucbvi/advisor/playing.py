"""Playing episodes: on one simulator, on a vector of them, or on workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.actor import Actor, Row, rollout
from bayes_ucbvi.core.arrays import Flags
from bayes_ucbvi.core.masks import read_mask
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.rollout import interact_vector
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.workers import Caught, check_place, open_executor, sending_code_of

_USUAL_BATCH = 8

Job = tuple[Policy, int]  # and the simulator's seed


@dataclass(frozen=True)
class Rollout:
    """What one episode gave.

    Attributes:
        failure: The simulator's error, if it failed. `data` then has the steps before that.
        last: The step, state and action at which it failed, if it got that far.
    """

    data: Transitions
    masks: list[tuple[Row, Flags]]
    failure: Caught | None = None
    last: tuple[int, Row, Row] | None = None

    @classmethod
    def of(cls, actor: Actor, failure: Exception | None = None) -> "Rollout":
        masks, actor.masks = actor.masks, []
        caught = None if failure is None else Caught(failure)
        return cls(actor.transitions(), masks, caught, actor.pending)

    def penalised(self, reward: float, ends: bool) -> "Rollout":
        """Return the episode with a last step, the one that failed, which pays `reward`."""
        if self.last is None:
            return self
        step, state, action = self.last
        last = Transitions.of([step], [state], [action], [reward], [state], [ends], episode=[0])
        return replace(self, data=self.data.then(last, renumber=False), failure=None)


class Player(NamedTuple):
    """`play` yields each job's place and its rollout, as they end. It takes `at_once` at most."""

    play: Callable[[Sequence[Job]], Iterator[tuple[int, Rollout]]]
    at_once: int


@contextmanager
def open_player(
    env: Any,
    functions: Sequence[Any] = (),
    workers: int | None = None,
    executor: Any = None,
    scheduler: str | None = None,
) -> Iterator[Player]:
    """`functions` are the user's, whose code may have to travel to the workers."""
    check_place(executor, scheduler, None)
    elsewhere = executor is not None or scheduler is not None
    at_once = _USUAL_BATCH if elsewhere else 1
    if workers is not None:
        at_once = checks.integer("workers", workers, 1, limits.THREADS)
    if elsewhere or at_once > 1:
        if not simulators.is_factory(env):
            raise InputError(
                "workers need a function that makes the simulator, as in "
                "learn(lambda: Shop(), episodes=50, workers=8)"
            )
        place = (executor, scheduler, None) if elsewhere else (None, None, at_once)
        with open_executor(*place, beyond_cores=True) as pool, sending_code_of([env, *functions]):
            yield Player(lambda jobs: pool.map(_play_new, jobs, env), at_once)
        return
    with simulators.opened(env) as simulator:
        if simulators.is_vector(simulator):
            yield Player(partial(_on_vector, simulator), simulator.num_envs)
        else:
            yield Player(lambda jobs: enumerate(_play(job, simulator) for job in jobs), 1)


def _play(job: Job, env: Any) -> Rollout:
    policy, seed = job
    actor = Actor(policy)
    try:
        return Rollout(rollout(env, actor, seed), actor.masks)
    except Exception as error:
        if not simulators.is_failure(error):
            raise
        return Rollout.of(actor, error)


def _play_new(job: Job, factory: Any) -> Rollout:
    with simulators.opened(factory) as env:
        return _play(job, env)


def _on_vector(env: Any, jobs: Sequence[Job]) -> Iterator[tuple[int, Rollout]]:
    """A vector steps as one, so a failure fails each of its episodes that is under way."""
    actors = {place: Actor(policy) for place, (policy, _) in enumerate(jobs)}
    problem = jobs[0][0].problem

    def idle(step: int, state: Any, mask: Any) -> Any:
        """Where an episode has just ended, nothing need be allowed, and the action is not used."""
        flags = read_mask(mask, problem.actions)
        row = np.array([problem.states.row(state, extend=True)])
        if problem.allowed is not None:
            allowed = problem.allowed.table(row)[0]
            flags = allowed if flags is None or not (allowed & flags).any() else allowed & flags
        return problem.actions.value_at(0 if flags is None else int(flags.argmax()))

    acts, seeds = [actor.act for actor in actors.values()], [seed for _, seed in jobs]
    try:
        for place, step in interact_vector(env, acts, idle, problem.horizon, seeds):
            actors[place].record(step)
            if step.terminated or step.truncated:
                yield place, Rollout.of(actors.pop(place))
    except Exception as error:
        if not simulators.is_failure(error):
            raise
        # Which member failed is not known, so none is penalised.
        yield from ((p, replace(Rollout.of(a, error), last=None)) for p, a in actors.items())
