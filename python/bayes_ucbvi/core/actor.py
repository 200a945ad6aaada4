"""One episode of a policy: its memory, and the steps so far."""

from typing import Any

import numpy as np

from bayes_ucbvi.core.arrays import Flags
from bayes_ucbvi.core.masks import read_mask
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.protocols import DecisionRule, Memory
from bayes_ucbvi.core.rollout import Step, interact
from bayes_ucbvi.core.transitions import Transitions

Row = tuple[float, ...]


class Actor:
    """Stands between a simulator's values and a policy's rows. `interact` calls its `act`.

    Attributes:
        policy: It may be replaced between steps, as in a run with an infinite horizon.
        masks: Each state that came with a mask, and that mask.
        pending: The number, state and action of a step whose outcome is not yet recorded.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.memory: Memory = {}
        self.masks: list[tuple[Row, Flags]] = []
        self._steps: list[tuple[int, Row, Row, float, Row, bool]] = []
        self._info: list[Row] = []
        self.pending: tuple[int, Row, Row] | None = None

    def act(self, step: int, state: Any, mask: Any) -> Any:
        """Return the action for the simulator."""
        problem = self.policy.problem
        row, flags = problem.states.row(state, extend=True), read_mask(mask, problem.actions)
        if flags is not None:
            self.masks.append((row, flags))
        self.pending = step, row, self.policy.choose(step, row, flags, self.memory)
        return problem.actions.value(self.pending[2])

    def record(self, step: Step) -> None:
        """Check and keep the outcome of the last action."""
        problem = self.policy.problem
        assert self.pending is not None
        reward, info = problem.checked_reward(step.reward), problem.checked_info(step.info)
        after = problem.states.row(step.next_state, extend=True)
        terminated = problem.checked_ending(step.step, step.terminated)
        self._steps.append((*self.pending, reward, after, terminated))
        self._info.append(info)
        self.pending = None
        self.notice(*self._steps[-1])

    def notice(self, *transition: Any) -> None:
        """Tell a step's outcome to a decision rule that adapts within the episode."""
        if notice := getattr(self.policy.decision, "notice", None):
            notice(self.memory.setdefault(DecisionRule, {}), *transition)

    def transitions(self) -> Transitions:
        """Return the steps recorded since the last call."""
        problem, steps, info = self.policy.problem, self._steps, self._info
        self._steps, self._info = [], []
        if not steps:
            return Transitions.empty(problem.states, problem.actions)
        reported = dict(zip(problem.limits, np.transpose(info), strict=True))
        step, state, action, reward, after, ended = zip(*steps, strict=True)
        return Transitions.of(step, state, action, reward, after, ended, info=reported)


def rollout(env: Any, actor: Actor, seed: int | None) -> Transitions:
    """Play one episode, and return its steps. If it fails, `actor` holds those before that."""
    for step in interact(env, actor.act, actor.policy.horizon, seed):
        actor.record(step)
    return actor.transitions()
