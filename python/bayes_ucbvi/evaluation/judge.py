"""The questions that an agent takes about policies, checked, and put to a copy of its data."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.agents.practice import Practice
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, checks, limits, policies
from bayes_ucbvi.evaluation.change import Change, assess
from bayes_ucbvi.evaluation.intervals import interval
from bayes_ucbvi.evaluation.reading import sample_of
from bayes_ucbvi.evaluation.sample import Floats, Table
from bayes_ucbvi.evaluation.shares import Estimated, Shares
from bayes_ucbvi.evaluation.start import Starts
from bayes_ucbvi.models.mdp import Start


class Judge:
    def __init__(self, engine: _core.Agent, task: Task, seed: int, steered: bool) -> None:
        self._task, self._seen_starts = task, engine.starts()
        self._sample = sample_of(engine, task, seed, steered)
        self._steps, self._total_visits = task.rows, engine.steps

    def value_interval(
        self, policy: ArrayLike | None, best: Table, level: float, draws: int, start: Start | None
    ) -> tuple[float, float]:
        low, high = self._interval(policy, best, level, draws, self._starts(start))
        return low.item(), high.item()

    def state_intervals(
        self, policy: ArrayLike | None, best: Table, level: float, draws: int
    ) -> tuple[Floats, Floats]:
        low, high = self._interval(policy, best, level, draws, None)
        return self.shown(low), self.shown(high)

    def shown(self, table: Floats) -> Floats:
        """With no end, a table loses its axis of steps."""
        return table[0] if self._task.infinite else table

    def baseline(self, given: ArrayLike | None, practice: Practice) -> Shares:
        task, sample = self._task, self._sample
        limits.require_memory("judging a change", 100 * self._steps * task.mask.size)
        if given is not None:
            return Shares(policies.shares(given, self._steps, task.mask, "baseline"))
        visits = practice.visits(self._total_visits)
        if task.forget is not None:  # each cell's visits fade alike at every step
            seen = visits if task.stage_dependent else visits.sum(0)
            visits *= sample.spread_out(sample.visits) / np.maximum(seen, 1)
        return Estimated(visits, task.mask)

    def change(
        self,
        policy: ArrayLike | None,
        baseline: Shares,
        level: float,
        margin: float | None,
        start: Start | None,
        whole: bool = False,
    ) -> Change:
        table = None if policy is None else policies.shares(policy, self._steps, self._task.mask)
        level, whole = checks.fraction("level", level), checks.flag("whole", whole)
        margin = None if margin is None else checks.number("margin", margin, 0)
        found = assess(self._sample, table, baseline, self._starts(start), level, margin, whole)
        new, old, worth = map(self.shown, (found.policy, found.baseline, found.worth))
        return replace(found, policy=new, baseline=old, worth=worth)

    def _starts(self, given: Start | None) -> Starts:
        return Starts.of(self._task, self._seen_starts, given)

    def _interval(
        self, policy: ArrayLike | None, best: Table, level: float, draws: int, starts: Starts | None
    ) -> Floats:
        """`best` was chosen on this data, whether or not the caller passes it back."""
        level, best = checks.fraction("level", level), best.reshape(self._steps, -1)
        draws = checks.integer("draws", draws, 2, limits.SAMPLES)
        table = best if policy is None else policies.checked(policy, self._steps, self._task.mask)
        if table.ndim == 3 and (table.max(2) == 1).all():
            table = table.argmax(2).astype(np.int32)
        return interval(self._sample, table, starts, level, draws, np.array_equal(table, best))
