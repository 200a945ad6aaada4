"""The questions that an agent takes about policies, checked, and put to a copy of its data."""

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.agents.judging.change import Change, assess
from bayes_ucbvi.agents.judging.intervals import interval
from bayes_ucbvi.agents.judging.sample import Floats, Sample, Table
from bayes_ucbvi.agents.judging.shares import Estimated, Shares
from bayes_ucbvi.agents.judging.start import Starts
from bayes_ucbvi.agents.practice import Practice
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, checks, limits, policies
from bayes_ucbvi.models.mdp import Start


class Judge:
    def __init__(self, engine: _core.Agent, task: Task, seed: int, steered: bool) -> None:
        self._task, self._seen_starts = task, engine.starts()
        self._sample = Sample.of(engine, task, seed, steered)

    def value_interval(
        self, policy: ArrayLike | None, best: Table, level: float, draws: int, start: Start | None
    ) -> tuple[float, float]:
        low, high = self._interval(policy, best, level, draws, self._starts(start))
        return low.item(), high.item()

    def state_intervals(
        self, policy: ArrayLike | None, best: Table, level: float, draws: int
    ) -> tuple[Floats, Floats]:
        low, high = self._interval(policy, best, level, draws, None)
        return low, high

    def baseline(self, given: ArrayLike | None, practice: Practice) -> Shares:
        task = self._task
        limits.require_memory("judging a change", 100 * task.horizon * task.mask.size)
        if given is not None:
            return Shares(policies.shares(given, task.horizon, task.mask, "baseline"))
        return Estimated(practice.visits(int(self._sample.count.sum())), task.mask)

    def change(
        self,
        policy: Floats | None,
        baseline: Shares,
        level: float,
        margin: float | None,
        start: Start | None,
    ) -> Change:
        level = checks.fraction("level", level)
        margin = None if margin is None else checks.number("margin", margin, 0)
        return assess(self._sample, policy, baseline, self._starts(start), level, margin)

    def _starts(self, given: Start | None) -> Starts:
        return Starts.of(self._task, self._seen_starts, given)

    def _interval(
        self, policy: ArrayLike | None, best: Table, level: float, draws: int, starts: Starts | None
    ) -> Floats:
        """`best` was chosen on this data, whether or not the caller passes it back."""
        level, task = checks.fraction("level", level), self._task
        draws = checks.integer("draws", draws, 2, limits.SAMPLES)
        table = best if policy is None else policies.checked(policy, task.horizon, task.mask)
        if table.ndim == 3 and (table.max(2) == 1).all():
            table = table.argmax(2).astype(np.int32)
        return interval(self._sample, table, starts, level, draws, np.array_equal(table, best))
