"""An advisor's changing state: its rows, its sources, and the plan that it acts on."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.explanation import Explanation, explain
from bayes_ucbvi.advisor.knowledge import Knowledge
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.pooled.knowledge import PooledKnowledge, contest_size, pool_wins
from bayes_ucbvi.advisor.rough import Rough
from bayes_ucbvi.advisor.rows import Flags, Rows
from bayes_ucbvi.advisor.rules import Rules
from bayes_ucbvi.advisor.setting import Setting, Transition
from bayes_ucbvi.advisor.structure.columns import Variables
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.advisor.trials import Trials
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.files.archive import Record, nest, under
from bayes_ucbvi.logs.summary import Summary

_PLANS, _WORLD, _PAIRS, _SOURCES, _TESTS = range(5)  # what a seed is for
_REPLAN = 1.005  # growth of the data that is worth a new plan
_STRETCH, _LEAST_STRETCH = 0.04, 5  # the same with no horizon, and the fewest steps
# A pooled plan draws from each cell's doubt at every step, so it tries much while it lasts.
_REPLAN_POOLED = 1.2


class Learner:
    """Everything here follows from the rows and two counts of them, so a loaded one goes on alike.

    The model that explores is fitted on a schedule. Questions get a model of all the rows, and
    never change what is tried next.
    """

    rules_type: ClassVar[type[Rules]] = Rules
    rough_episodes: ClassVar[int] = 200  # that a cheap simulator is played for

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.sources: tuple[Rough, ...] = ()
        self.trials = Trials()
        self.log: Summary | None = None  # of the logs that it was made from
        self._rows = Rows.of([])
        self._waiting: list[Transition] = []
        self._counted = self._rows, 0  # rows, and the episodes in them
        self._waiting_episodes = 0
        self._pool_wins: dict[int, bool] = {0: False}  # on this many of the first rows
        self._exploring = self._latest = self._knowing(self._rows)
        self._planned = 0  # rows that the plan was made from
        self._plan: TrialPlan | None = None

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.setting.states, self.setting.actions)

    @property
    def rows(self) -> Rows:
        if self._waiting:
            self._rows, self._waiting = self._rows.then(Rows.of(self._waiting)), []
            self._waiting_episodes = 0
        return self._rows

    @property
    def steps(self) -> int:
        return self._rows.size + len(self._waiting)

    @property
    def planned(self) -> int:
        """The steps that the plan was made from."""
        return self._planned

    @property
    def episodes(self) -> int:
        if self._counted[0] is not self._rows:
            self._counted = self._rows, int(np.count_nonzero(self._rows.step == 0))
        return self._counted[1] + self._waiting_episodes

    @property
    def latest(self) -> Knowledge:
        if self._latest.rows is not self.rows:
            self._latest = self._knowing(self.rows)
        return self._latest

    @property
    def recommendation(self) -> Policy:
        return self.latest.recommendation

    def explain(self) -> Explanation:
        return explain(self.latest, self.episodes)

    def seed(self, purpose: int, *parts: int) -> int:
        entropy = [self.setting.seed, purpose, *parts]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0]) or 1

    def world_seed(self, episode: int) -> int:
        return self.seed(_WORLD, episode)

    def pair_seed(self, trial: int, pair: int) -> int:
        return self.seed(_PAIRS, trial, pair)

    def test_seed(self, episode: int) -> int:
        return self.seed(_TESTS, episode)

    def source_seed(self) -> int:
        return self.seed(_SOURCES, len(self.sources))

    def note_mask(self, state: int, mask: Flags | None) -> None:
        if self.setting.rules.masks.note(state, mask):
            vars(self._latest).pop("recommendation", None)

    def observe(self, transition: Transition) -> None:
        self.extend([transition], self._plan)
        if self._plan is not None:
            self._plan.notice(transition)

    def extend(self, transitions: list[Transition], played: TrialPlan | None) -> None:
        """`played` has noticed them."""
        self._waiting += transitions
        self._waiting_episodes += sum(transition[0] == 0 for transition in transitions)
        self._plan = played if played is self._plan else None

    def set_rows(self, rows: Rows, played: TrialPlan | None = None) -> None:
        """`rows` begin with those that the last plan had. `played` has noticed the rest."""
        self._rows, self._waiting, self._waiting_episodes = rows, [], 0
        self._plan = played if played is self._plan else None

    def become(self, later: "Learner") -> None:
        """Take the place of a later self, but keep any sources borrowed since."""
        newer = self.sources[len(later.sources) :]
        vars(self).update(vars(later))
        for source in newer:
            self.borrow(self.source(source.name, source.rows, source.exact))

    def source(self, name: str, rows: Rows, exact: bool) -> Rough:
        return Rough(name, self.variables, rows, exact)

    def borrow(self, source: Rough) -> None:
        self.sources += (source,)
        self._exploring = self._latest = self._knowing(self.rows)
        self._planned, self._plan = self.rows.size, None

    def plan_for(self, step: int) -> TrialPlan:
        """An episode begins by planning on any new rows. With no horizon, any step may."""
        if self._is_due(step):
            self._exploring, self._planned, self._plan = self._refitted(), self.rows.size, None
        if self._plan is None:
            rows = self.rows
            self._plan = self._plans(self._exploring, rows.take(slice(self._planned)), 1)[0]
            later = rows.take(slice(self._planned, None))
            for transition in zip(*(column.tolist() for column in later[:6]), strict=True):
                self._plan.notice(transition)
        return self._plan

    def _is_due(self, step: int) -> bool:
        new, remembered = self.steps - self._planned, self.setting.remembered(self._planned)
        if self.setting.objective.infinite:
            return new >= max(_STRETCH * remembered, _LEAST_STRETCH)
        growth = _REPLAN_POOLED if isinstance(self._exploring, PooledKnowledge) else _REPLAN
        return step == 0 and remembered + new > growth * remembered

    def next_plans(self, count: int) -> list[TrialPlan]:
        """For episodes that are about to be played at the same time."""
        if count == 1:
            return [self.plan_for(0)]
        self._exploring, self._planned, self._plan = self._refitted(), self.rows.size, None
        return self._plans(self._exploring, self.rows, count)

    def suggest(self, count: int) -> list[TrialPlan]:
        return self._plans(self.latest, self.rows, count)

    def _plans(self, knowledge: Knowledge, rows: Rows, count: int) -> list[TrialPlan]:
        setting = self.setting
        seeds = [self.seed(_PLANS, rows.size, place) for place in range(count)]
        if setting.rules.baseline is None or rows.size:
            return knowledge.explore(rows, seeds)
        rule = TrialPlan(Policy.following(setting.rules, setting.horizon))
        return [rule, *(knowledge.explore(rows, seeds[1:]) if count > 1 else [])]

    def _refitted(self) -> Knowledge:
        return self.latest if self._exploring.is_outdated_by(self.rows) else self._exploring

    def _knowing(self, rows: Rows) -> Knowledge:
        knowledge = Knowledge(self.setting, self.variables, rows, self.sources)
        if (size := contest_size(knowledge)) not in self._pool_wins:
            first = PooledKnowledge(self.setting, self.variables, rows.take(slice(size)), ())
            self._pool_wins[size] = pool_wins(first)
        if self._pool_wins[size]:
            return PooledKnowledge(self.setting, self.variables, rows, ())
        return knowledge

    def to_record(self) -> Record:
        arrays = nest("rows", self.rows._asdict())
        for place, source in enumerate(self.sources):
            arrays |= nest(f"source{place}", source.rows._asdict())
        sources = [{"name": source.name, "exact": source.exact} for source in self.sources]
        counts = {"fitted": self._exploring.rows.size, "planned": self._planned}
        trials, tried = self.trials.to_record()
        log = {"log": self.log.to_record()} if self.log else {}
        return counts | log | {"sources": sources, "trials": trials}, arrays | nest("trials", tried)

    @classmethod
    def from_record(cls, setting: Setting, metadata: Any, arrays: Any) -> "Learner":
        learner = cls(setting)
        learner.log = Summary.from_record(metadata["log"]) if "log" in metadata else None
        for place, source in enumerate(metadata["sources"]):
            rows = _checked_rows(setting, under(f"source{place}", arrays))
            if not rows.size:
                raise InputError("it holds a source with no rows")
            learner.borrow(learner.source(str(source["name"]), rows, bool(source["exact"])))
        rows = learner._rows = _checked_rows(setting, under("rows", arrays))
        learner._planned = checks.integer("planned", metadata["planned"], 0, rows.size)
        fitted = checks.integer("fitted", metadata["fitted"], 0, learner._planned)
        learner._exploring = learner._knowing(rows.take(slice(fitted)))
        learner.trials = Trials.from_record(
            setting.rules, metadata["trials"], under("trials", arrays)
        )
        return learner


def _checked_rows(setting: Setting, arrays: Mapping[str, NDArray[Any]]) -> Rows:
    states, actions = setting.states.checked_codes, setting.actions.checked_codes
    states(arrays["state"]), states(arrays["next_state"]), actions(arrays["action"])
    rows = Rows.from_columns(arrays[name] for name in Rows._fields)
    if (
        any(column.shape[:1] != rows.step.shape for column in rows)
        or any(column.ndim != 1 for column in (rows.reward, rows.terminated, rows.weight))
        or not (
            (rows.step >= 0)
            & (rows.step < setting.horizon)
            & (np.abs(rows.reward) <= 1e100)
            & (rows.weight > 0)
            & (rows.weight <= 1e9)
        ).all()
    ):
        raise InputError("it holds an impossible transition")
    return rows
